#include "recorder/planner.h"

/* Copies that are this much larger than the walk needs are worth cutting down. */
#define SPARE_STACK_BYTES (64 * KIB)

/* A running thread may be on other pieces each time, and must not keep a dump waiting. */
#define MAX_RETRIES (5 * PLAN_MAX_PIECES)

bool planner_set_runtimes(struct planner *planner, const struct runtime_list *runtimes,
                          const struct address_space *space, struct readers *readers)
{
    struct capture_plan plan = {.follows_frame_pointer = planner->met_other_stack};
    planner->awaits_runtime = false;
    RUNTIME_FOREACH (runtime, runtimes) {
        if (runtime->plan && !runtime->plan(space, &plan))
            planner->awaits_runtime = true;
    }
    if (readers)
        readers_plan(readers, &plan);
    if (!plan_copies_more(&plan, &planner->plan))
        return false;
    planner->plan = plan;
    planner->plan.serial = ++planner->last_serial;
    return true;
}

static bool misses_other_stack(const struct walk_outcome *outcome)
{
    return outcome->built.needs_other_stack && outcome->snapshot->range_count == 1;
}

bool planner_revise_program(struct planner *planner, const struct walk_outcome *outcome)
{
    planner->met_other_stack |= misses_other_stack(outcome);
    if (!planner->met_other_stack || planner->plan.follows_frame_pointer)
        return false;
    planner->plan.follows_frame_pointer = true;
    planner->plan.serial = ++planner->last_serial;
    return true;
}

/** A coroutine's stack has no end that the sampler could know, so tell it what the walks need. */
static uint32_t fit_stack_limit(const struct planner *planner, struct thread_planner *thread,
                                const struct walk_outcome *outcome)
{
    const struct built_stack *built = &outcome->built;
    size_t copied = outcome->snapshot->ranges[0].size, limit = thread->stack_limit;
    /* A limit that suits a handler's stack would cut the one that it interrupted. */
    if (outcome->snapshot->range_count > 1 && !planner->met_other_stack && !built->needs_bytes)
        return limit;
    thread->deepest_bytes = MAX(thread->deepest_bytes, built->used_bytes);
    size_t ample =
        MIN(MAX(4 * thread->deepest_bytes, SPARE_STACK_BYTES / 2), SNAPSHOT_MAX_STACK_BYTES);
    if (built->needs_bytes)
        return SNAPSHOT_MAX_STACK_BYTES;
    if (!built->needs_registers && (copied > ample + SPARE_STACK_BYTES || (limit && limit < ample)))
        return ample;
    return limit;
}

/** A read without a stop gives neither the frame pointer nor the stack that it leads to. */
static bool wants_registers(const struct planner *planner, struct thread_planner *thread,
                            const struct walk_outcome *outcome)
{
    if (outcome->was_stopped) {
        thread->other_stack_is_lost |=
            outcome->built.needs_other_stack && outcome->plan_serial >= planner->plan.serial;
        return false;
    }
    bool wants_pointer = outcome->lacks_thread_pointer && !thread->asked_for_pointer;
    bool wants = outcome->built.needs_registers || wants_pointer || outcome->lacks_call ||
                 (misses_other_stack(outcome) && !thread->other_stack_is_lost);
    thread->asked_for_pointer |= wants;
    return wants;
}

static bool wants_stops(const struct planner *planner, const struct walk_outcome *outcome)
{
    const struct built_stack *built = &outcome->built;
    return outcome->snapshot->is_from_clock &&
           (built->needs_bytes || built->needs_other_stack || outcome->lacks_thread_pointer ||
            planner->plan.list.from);
}

static struct capture_plan next_plan(struct planner *planner, struct thread_planner *thread)
{
    struct capture_plan plan = planner->plan;
    plan.serial = thread->serial = ++planner->last_serial;
    plan.stack_limit = thread->stack_limit;
    plan.wants_stops = thread->wants_stops;
    plan.is_chosen = thread->is_chosen;
    stack_pieces_plan(&thread->pieces, &plan);
    return plan;
}

bool planner_choose_thread(struct planner *planner, struct thread_planner *thread,
                           struct capture_plan *plan_ret)
{
    if (thread->is_chosen)
        return false;
    thread->is_chosen = true;
    *plan_ret = next_plan(planner, thread);
    thread->awaited_serial = thread->serial;
    return true;
}

bool planner_revise_thread(struct planner *planner, struct thread_planner *thread,
                           const struct walk_outcome *outcome, struct capture_plan *plan_ret)
{
    /* No plan changes what a clock copies. */
    bool is_planned = !outcome->snapshot->is_from_clock;
    /* A runtime that has stacks of its own says in its plan where they are. */
    enum pieces_change pieces =
        is_planned && !planner->plan.stack_count
            ? stack_pieces_revise(&thread->pieces, outcome->snapshot, &outcome->built)
            : PIECES_SAME;
    bool lacks_piece = pieces == PIECES_MORE;
    thread->retries = lacks_piece ? thread->retries + 1 : 0;
    uint32_t limit = is_planned && !lacks_piece ? fit_stack_limit(planner, thread, outcome)
                                                : thread->stack_limit;
    /* Registers that led to the piece have to be fetched again with it. */
    bool wants_stop = lacks_piece ? outcome->was_stopped
                                  : is_planned && wants_registers(planner, thread, outcome);
    bool is_outdated = thread->serial && thread->serial < planner->plan.serial;
    /* The program's new plan would do, but only one of its own is sure to be answered. */
    bool awaits_snapshot =
        is_planned ? misses_other_stack(outcome) && outcome->plan_serial < planner->plan.serial
                   : wants_stops(planner, outcome) && !thread->wants_stops;
    if (limit == thread->stack_limit && pieces == PIECES_SAME && !wants_stop && !is_outdated &&
        !awaits_snapshot)
        return false;

    thread->wants_stops |= wants_stops(planner, outcome);
    thread->stack_limit = limit;
    *plan_ret = next_plan(planner, thread);
    plan_ret->wants_registers = wants_stop;
    if (thread->retries <= MAX_RETRIES && (lacks_piece || wants_stop || awaits_snapshot ||
                                           (is_planned && outcome->built.needs_bytes)))
        thread->awaited_serial = thread->serial;
    return true;
}
