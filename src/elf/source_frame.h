/* A call as the source code has it. One address has several when calls were inlined. */
#pragma once

#include <stdint.h>

#include "util/vec.h"

/** No more calls than this are reported for one address. */
#define SOURCE_MAX_FRAMES 256

/** The strings belong to whatever gave the frame, and are NULL when unknown. */
struct source_frame {
    const char *function;  /* not demangled */
    const char *directory; /* to which the file is relative */
    const char *file;
    uint64_t line;  /* 0 if unknown */
    bool is_elided; /* its runtime leaves it out of its own tracebacks */
};

typedef VEC(struct source_frame) source_frames;
