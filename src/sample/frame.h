/* One physical frame of a stack, before it has a name. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum frame_kind {
    FRAME_UNKNOWN, /* its address is in no code */
    FRAME_NATIVE,  /* in a binary */
    FRAME_JIT,     /* in code that belongs to no binary */
};

struct frame {
    uint64_t address, sp; /* in the process */
    uint32_t module;      /* of a native frame: which of the process's loaded modules */
    uint8_t kind;
    bool is_return_address;
};
