/* One frame of a stack, as a walk finds it. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/vec.h"

enum frame_kind {
    FRAME_UNKNOWN, /* its address is in no code */
    FRAME_NATIVE,  /* in a binary */
    FRAME_JIT,     /* in code that belongs to no binary */
    FRAME_RUNTIME, /* a runtime has named it already */
};

struct frame {
    uint64_t address, sp; /* in the process */
    union {
        uint32_t module;        /* of a native frame: which of the process's loaded modules */
        uint32_t location;      /* of a runtime's frame: in the catalog */
        uint32_t into_function; /* of a JIT frame: 1 + its distance from the start, or 0 */
    };
    uint8_t kind;
    bool is_return_address;
};

typedef VEC(struct frame) frame_list;
