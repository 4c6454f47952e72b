/* All that a walk knows of the process whose stack it walks. */
#pragma once

#include "unwind/frame_step.h"
#include "unwind/rules.h"

/** A binary, or code that belongs to none. */
struct code_region {
    uint8_t kind;                /* an enum frame_kind, for the frames in it */
    bool may_omit_frame_pointer; /* said of JIT code, which is otherwise trusted to keep it */
    uint32_t module;
    struct rule_table *rules; /* NULL without a file */
    uint64_t bias;
};

struct code_map {
    /** Not 0. Answers are remembered by it, so it must change when a binary comes or goes. */
    uint64_t version;
    /** False if @address is in no executable mapping. Is passed code.source. */
    bool (*locate)(void *source, uint64_t address, struct code_region *region_ret);
    struct code_reader code; /* of the process; a binary's rules read its file */

    /** If not NULL, is offered each frame before the rules are. Is passed `runtimes`. */
    enum step_verdict (*step)(void *runtimes, struct frame_step *step);
    void *runtimes;
};
