/* How V8 makes and leaves its frames is known only for x86-64. */
#include "runtime/v8/frames.h"

const struct frame_reader v8_frame_reader = {
    .fallback = "on aarch64 it is walked by frame pointers, and named only by a perf map",
};
