/* How a runtime that reads the live process takes part in a walk, one frame at a time. */
#pragma once

#include "sample/frame.h"
#include "unwind/stack_memory.h"

enum walk_end {
    WALK_COMPLETE,
    WALK_NEEDS_REGISTER,
    WALK_NEEDS_BYTES,
    WALK_LEFT_STACK,
    WALK_UNKNOWN_CODE,
    WALK_NO_RULE,
    WALK_DAMAGED,
    WALK_TOO_DEEP,
    WALK_RUNTIME_UNREADABLE, /* its record of the code is gone or makes no sense */
    WALK_IN_HEAP,            /* the callers have been moved there */
};

enum step_verdict {
    VERDICT_BY_RULES,    /* go on as usual, by CFI, the code or the frame pointer */
    VERDICT_RETURNS,     /* `registers` are the caller's, with a return address for the pc */
    VERDICT_INTERRUPTED, /* likewise, but the pc is where the caller was interrupted */
    VERDICT_ENDS,        /* for the reason in `end` */
};

typedef VEC(uint32_t) step_locations;

struct frame_step {
    struct stack_memory *memory;
    struct frame frame;
    size_t depth; /* how many were offered before. A snapshot may be walked more than once */

    /* The rest is the runtime's to change. */
    struct registers registers; /* those of this frame, as far as they are known */
    step_locations *locations;  /* that take the place of the frame, innermost first */
    bool keeps_frame;           /* they are its callers instead */
    uint64_t function_start;    /* of JIT code that gets no location, if that much is known */
    bool is_guess;              /* the callers count only if the walk goes on to the end */
    bool was_planted;           /* no call need come before the caller's address */
    enum walk_end end;
};

/** The verdict for when the stack could not be read. */
static inline enum step_verdict frame_step_beyond_copy(struct frame_step *step)
{
    step->end = step->memory->wanted_more ? WALK_NEEDS_BYTES : WALK_LEFT_STACK;
    return VERDICT_ENDS;
}
