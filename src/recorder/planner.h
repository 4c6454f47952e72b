/* Works out capture plans from how the walks went. It only decides; the caller sends them. */
#pragma once

#include "recorder/stack_pieces.h"
#include "runtime/table.h"

/** For one program. A zeroed one plans nothing. */
struct planner {
    struct capture_plan plan; /* for the threads that have none of their own */
    uint32_t last_serial;
    bool met_other_stack;
    bool awaits_runtime; /* one could not yet say what it needs */
};

/** For one thread of it. A zeroed one has no plan of its own. */
struct thread_planner {
    uint32_t serial, stack_limit;
    uint32_t awaited_serial; /* of a plan that may make the sampler replace the last snapshot */
    size_t deepest_bytes;
    struct stack_pieces pieces;
    unsigned retries; /* snapshots in a row that have lacked a piece */
    bool asked_for_pointer, other_stack_is_lost, wants_stops, is_chosen;
};

/** A snapshot, and what became of it. */
struct walk_outcome {
    const struct snapshot *snapshot;
    uint32_t plan_serial; /* under which it was taken */
    bool was_stopped;
    bool lacks_thread_pointer; /* which its counters cannot be read without */
    bool lacks_call;           /* which only its registers tell */
    struct built_stack built;
};

/** Plan for these runtimes and @readers, if any. Returns whether the program's plan is new. */
bool planner_set_runtimes(struct planner *planner, const struct runtime_list *runtimes,
                          const struct address_space *space, struct readers *readers);

/** Learn from @outcome what every thread needs. Returns whether the program's plan is new. */
bool planner_revise_program(struct planner *planner, const struct walk_outcome *outcome);

/** Then learn what its own thread needs. Returns whether that takes a new plan. */
bool planner_revise_thread(struct planner *planner, struct thread_planner *thread,
                           const struct walk_outcome *outcome, struct capture_plan *plan_ret);

/** Mark @thread as chosen. Returns whether that takes a new plan. */
bool planner_choose_thread(struct planner *planner, struct thread_planner *thread,
                           struct capture_plan *plan_ret);
