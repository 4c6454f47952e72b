/* Finds the Code object of a pc in V8's heap, by the header that precedes its instructions. */
#pragma once

#include "runtime/v8/heap.h"

#define V8_CODE_HINTS 4096

enum v8_code_kind {
    V8_CODE_STUB,
    V8_CODE_REGEXP,
    V8_CODE_BASELINE,
    V8_CODE_MAGLEV,
    V8_CODE_TURBOFAN,
};

struct v8_code {
    uint64_t object;
    uint64_t start; /* of the instructions */
    uint32_t size;
    enum v8_code_kind kind;
};

/** Where earlier searches ended. A zeroed one is empty. */
struct v8_code_hints {
    struct v8_code_hint {
        uint64_t address, header;
    } slots[V8_CODE_HINTS];
};

/** The code that is at @address now. The search goes back no further than @lowest. */
bool v8_code_find(struct v8_code_hints *hints, const struct v8_heap *heap, uint64_t address,
                  uint64_t lowest, struct v8_code *code_ret);
