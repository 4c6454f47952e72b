/* Walks a snapshot's stack. It sees the process only through a code map. */
#pragma once

#include "profile/finding.h"
#include "sample/snapshot.h"
#include "unwind/rules.h"
#include "util/vec.h"

#define UNWIND_MAX_FRAMES 65536

/** The owner of an address that is in no code. */
#define CODE_OWNER_NONE UINT32_MAX

struct code_region {
    uint32_t owner;           /* whatever the map's maker wants to find in each frame */
    struct rule_table *rules; /* NULL outside binaries */
    uint64_t bias;
};

struct code_map {
    /** Not 0. Answers are remembered by it, so it must change when a binary comes or goes. */
    uint64_t version;
    /** False if @address is in no executable mapping. Is passed code.source. */
    bool (*locate)(void *source, uint64_t address, struct code_region *region_ret);
    struct code_reader code; /* used only outside binaries */
    bool jit_may_omit_frame_pointer;
};

struct walked_frame {
    uint64_t address; /* in the process */
    uint32_t owner;
    bool is_return_address;
};

enum walk_end {
    WALK_COMPLETE,
    WALK_NEEDS_REGISTER,
    WALK_NEEDS_BYTES,
    WALK_LEFT_STACK,
    WALK_UNKNOWN_CODE,
    WALK_NO_RULE,
    WALK_DAMAGED,
    WALK_TOO_DEEP,
};

struct walk {
    VEC(struct walked_frame) frames; /* innermost first */
    enum walk_end end;
    size_t used_bytes;     /* how far into the first range it read */
    bool met_unknown_code; /* a newer code map might get further */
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
