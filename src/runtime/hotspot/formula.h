/* Where a frame's caller is, for a machine on which that takes more than a struct frame_layout. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define HOTSPOT_MAX_LOADS 2

/** A register plus the first offset. Each load reads the word there, and adds the next offset. */
struct hotspot_formula {
    uint16_t base;
    uint16_t loads;
    int32_t offsets[HOTSPOT_MAX_LOADS + 1];
};

struct hotspot_caller {
    struct hotspot_formula pc, sp, fp;
    bool has_sp;     /* an adapter that is called by the interpreter need not keep that */
    bool is_by_jump; /* the code was not seen to return, only to go on elsewhere */
    uint32_t kept;   /* bit N: register N has the value that the caller will see */

    /* Where an entry of the interpreter keeps its return address, and some stubs borrow. */
    bool has_x19;
    struct hotspot_formula x19;
};
