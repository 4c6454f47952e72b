#include "watch/window.h"

#include "profile/merge.h"

/* More periods would cost more memory, and fewer would keep more than was asked for. */
#define PERIODS 32
#define SHORTEST_PERIOD_NS (250 * NS_PER_MS)

void window_free(struct window *window)
{
    for (size_t i = 0; i < window->periods.count; i++) {
        profile_free(window->periods.items[i]);
        free(window->marks.items[i]);
    }
    VEC_FREE(&window->periods);
    VEC_FREE(&window->marks);
    free(TAKE(window->start));
}

/** The dump shows where the threads of a chosen process ended, but not all that ever did. */
static void forget_last_stacks(struct profile *period)
{
    VEC_FOREACH (thread, &period->threads) {
        const struct profile_process *process = &period->processes.items[thread->process];
        if (thread->state == THREAD_EXITED && !(process->is_chosen > 0 && process->has_exited > 0))
            thread->last_stack = PROFILE_NONE;
    }
}

static const struct profile *end_period(struct window *window, enum period_detail detail)
{
    struct profile *period = recorder_end_period(window->recorder, detail);
    forget_last_stacks(period);
    window->until_ns += period->duration_ns;
    VEC_PUSH(&window->marks, recorder_mark(window->recorder));
    return *VEC_PUSH(&window->periods, period);
}

static void drop_old_periods(struct window *window)
{
    int64_t kept_ns = 0;
    size_t first = window->periods.count;
    while (first && (kept_ns < window->length_ns || first == window->periods.count))
        kept_ns += window->periods.items[--first]->duration_ns;
    for (size_t i = 0; i < first; i++) {
        profile_free(window->periods.items[i]);
        free(window->start);
        window->start = window->marks.items[i];
    }
    window->marks.count = window->periods.count -= first;
    memmove(window->periods.items, window->periods.items + first,
            window->periods.count * sizeof(void *));
    memmove(window->marks.items, window->marks.items + first, window->marks.count * sizeof(void *));
}

/* After a trigger there is just one more period, whose history keeps to its own bound. */
void window_step(struct window *window)
{
    int64_t period_ns = MAX(window->length_ns / PERIODS, SHORTEST_PERIOD_NS);
    if (window->moment || recorder_elapsed_ns(window->recorder) - window->until_ns < period_ns)
        return;
    end_period(window, PERIOD_PLAIN);
    drop_old_periods(window);
}

int64_t window_freeze(struct window *window)
{
    window->moment = end_period(window, PERIOD_DUMP);
    drop_old_periods(window);
    return window->moment->start_time_ns + window->moment->duration_ns;
}

struct profile *window_capture(struct window *window, const struct profile_trigger *trigger)
{
    end_period(window, PERIOD_PLAIN);
    struct profile *capture =
        profile_merge_around(window->periods.items, window->periods.count, TAKE(window->moment));
    capture->trigger = *trigger;
    capture->trigger.condition = profile_intern(capture, trigger->condition);
    recorder_assess(window->recorder, window->start, window->periods.items, window->periods.count,
                    capture);
    return capture;
}
