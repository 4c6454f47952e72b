/* The unwind codes, stubs and hijacks of .NET are known only for x86-64. */
#include "runtime/dotnet/frames.h"

const struct frame_reader dotnet_frames = {
    .fallback = "on aarch64 it is walked by frame pointers, and named only by a perf map",
};
