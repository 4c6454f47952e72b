/*
 * unwind/ finds the frames of a snapshot. It sees the process only through a code map, so it needs
 * no live one. For each address, rules.h works out once how a frame there returns: from a runtime's
 * hooks, from CFI, or from the machine code. The walk then only applies those rules.
 */
#pragma once

#include "profile/finding.h"
#include "unwind/code_map.h"

#define UNWIND_MAX_FRAMES 65536

struct walk {
    frame_list frames; /* innermost first */
    enum walk_end end;
    size_t used_bytes;        /* how far into the first range it read */
    uint32_t used_ranges;     /* bit N: it read from range N, which is not the first */
    uint64_t missing_address; /* of the word of the stack for want of which it ended, or 0 */
    bool met_unknown_code;    /* a newer code map might get further */
};

struct unwinder;

struct unwinder *unwinder_new(void);
void unwinder_free(struct unwinder *unwinder);
DEFINE_CLEANUP(struct unwinder *, unwinder_free)

/** The result is valid until the next call. */
const struct walk *unwinder_walk(struct unwinder *unwinder, const struct code_map *map,
                                 const struct snapshot *snapshot);

/** Why a walk ended early, or NULL if it is complete. */
const struct finding *walk_end_reason(enum walk_end end);
