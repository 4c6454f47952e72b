#include "sampler/task_clock.h"

#include <sys/resource.h>

#include "sampler/thread_files.h"
#include "util/random.h"

/* A firing takes up 64 KiB of its ring, however little of the stack there was to copy. */
#define SMALLEST_RING_BYTES (64 * KIB)
#define LARGEST_RING_BYTES (512 * KIB)
#define RING_ALLOWANCE_BYTES (32 * MIB)
#define RING_LIMIT_BYTES (256 * MIB) /* beyond the allowance, the smallest ones up to this */
#define FREE_RING_BYTES                                                                            \
    (512 * KIB) /* what a user may lock for each core besides RLIMIT_MEMLOCK                       \
                 */

#define STOPS_TO_RELY_ON 8
#define SLIGHT_SYSTEM_SHARE 0.05
#define SLOWING 4
#define FAST_PERIOD_NS (800 * NS_PER_US)
#define FIRINGS_TO_KNOW_DEPTH 256
#define STACK_HEADROOM_BYTES (4 * KIB)

/* A fixed period would keep step with a thread whose rounds take as long, or a fraction of it. */
#define FIRINGS_PER_PERIOD 32 /* a change loses half a period on average, so it has to be rare */
#define PERIOD_SPREAD 0.15

#define PROMPT_PERIOD_NS (20 * NS_PER_US)
/* A clock that may not fire in the kernel keeps trying for as long as a call lasts. */
#define PROMPT_USER_PERIOD_NS (200 * NS_PER_US)

static size_t ring_allowance(enum perf_reach reach)
{
    struct rlimit limit;
    if (reach == PERF_REACH_KERNEL || getrlimit(RLIMIT_MEMLOCK, &limit))
        return RING_ALLOWANCE_BYTES;
    size_t free_bytes = FREE_RING_BYTES * sysconf(_SC_NPROCESSORS_ONLN);
    return MIN(MIN(limit.rlim_cur, RING_ALLOWANCE_BYTES) + free_bytes, RING_ALLOWANCE_BYTES);
}

struct task_clocks *task_clocks_new(const struct sampler_options *options, struct outbox *outbox)
{
    struct task_clocks *clocks = MEM_NEW(struct task_clocks);
    enum perf_reach reach = options->perf.reach;
    clocks->outbox = outbox;
    clocks->setting = (struct perf_clock){
        .reach = reach,
        .with_kernel_chain = options->wants_kernel_frames && reach == PERF_REACH_KERNEL,
        .stack_bytes = PERF_STACK_BYTES,
        .period_ns = verdict_clock_period_ns(options->frequency_hz, options->max_overhead),
    };
    clocks->totals.period_ns = clocks->setting.period_ns;
    clocks->fires_once = !options->frequency_hz;
    clocks->serves_all = sampler_method(options) != METHOD_INTERRUPT && !clocks->fires_once;
    clocks->stops_may_stand_in = sampler_method(options) == METHOD_EVENTS;
    clocks->ring_allowance = ring_allowance(reach);
    clocks->random = clock_now_ns();
    return clocks;
}

bool task_clocks_map(struct task_clocks *clocks, struct ring *ring, int fd, size_t size)
{
    errno = ENOMEM;
    if (clocks->ring_bytes >= RING_LIMIT_BYTES)
        return false;
    /* Each takes a small part of what is left, so that there is room for many more. */
    size_t left = clocks->ring_allowance - MIN(clocks->ring_bytes, clocks->ring_allowance);
    while (size > SMALLEST_RING_BYTES && size > left / 16)
        size /= 2;
    while (!ring_map(ring, fd, size)) {
        size /= 2;
        if (size < SMALLEST_RING_BYTES) {
            errno = ENOMEM; /* EPERM would stand for the limit on locked memory */
            return false;
        }
    }
    clocks->ring_bytes += size;
    return true;
}

void task_clocks_unmap(struct task_clocks *clocks, struct ring *ring)
{
    clocks->ring_bytes -= ring->size;
    ring_unmap(ring);
}

/*
 * With a whole first period, threads that each work for less would never be seen. A tick that finds
 * a thread running is a fair moment already; any other thread begins at a random point.
 */
static int64_t first_period_ns(struct task_clocks *clocks, const struct sampler_thread *thread)
{
    const struct perf_clock *setting = &clocks->setting;
    int64_t prompt_ns =
        setting->reach == PERF_REACH_KERNEL ? PROMPT_PERIOD_NS : PROMPT_USER_PERIOD_NS;
    if (thread->stat.state == 'R')
        return prompt_ns;
    return prompt_ns + (int64_t)random_below(&clocks->random, setting->period_ns);
}

static bool open_clock(struct task_clocks *clocks, struct sampler_thread *thread)
{
    struct perf_clock first = clocks->setting;
    first.period_ns = first_period_ns(clocks, thread);
    struct thread_clock *clock = &thread->clock;
    first.stack_bytes = clock->stack_bytes ?: first.stack_bytes;
    clock->fd = perf_open_clock(&first, thread->tid);
    clock->first_period_ns = first.period_ns;
    clock->period_ns = clock->mean_period_ns = clocks->setting.period_ns;
    clock->run_ns = MAX(clock->run_ns, thread->totals.run_ns);
    return clock->fd >= 0 &&
           task_clocks_map(clocks, &clock->ring, clock->fd,
                           clocks->fires_once ? SMALLEST_RING_BYTES : LARGEST_RING_BYTES) &&
           perf_run_once(clock->fd);
}

static void release(struct task_clocks *clocks, struct sampler_thread *thread)
{
    task_clocks_unmap(clocks, &thread->clock.ring);
    cleanup_close(&thread->clock.fd);
    descriptors_give_back();
}

void task_clock_start(struct task_clocks *clocks, struct sampler_thread *thread)
{
    if (thread->clock.fd >= 0 || thread->clock.was_refused)
        return;
    int errnum = EMFILE;
    if (descriptors_take_if_plenty()) {
        if (open_clock(clocks, thread)) {
            thread_files_read_stat(thread); /* an exec just before it opened leaves no record */
            return;
        }
        errnum = errno;
        release(clocks, thread);
    }
    if (errnum == ESRCH || !thread_files_read_stat(thread))
        return;
    thread->clock.was_refused = true;
    clocks->totals.refused_threads++;
    clocks->totals.errnum = errnum;
}

static enum sample_kind kind_of(const struct task_clocks *clocks,
                                const struct sampler_thread *thread, const struct firing *firing)
{
    if (clocks->fires_once)
        return SAMPLE_RUNNING;
    if (firing->in_kernel)
        return SAMPLE_KERNEL;
    if (clocks->setting.reach != PERF_REACH_KERNEL)
        return SAMPLE_ONLY_USER;
    return thread->stops_stand_in ? SAMPLE_BACKUP : SAMPLE_USER;
}

void task_clock_send(struct task_clocks *clocks, struct sampler_thread *thread,
                     struct firing *firing, int64_t period_ns)
{
    clocks->totals.firings++;
    if (thread->owner->called_exec || (clocks->fires_once && thread->has_snapshot) ||
        (firing->in_kernel && verdict_is_part_of_stop(&thread->last_stop, &firing->snapshot)))
        return;

    firing->snapshot.thread_pointer = thread_files_find_pointer(thread);
    thread->is_deep |= !stack_copy_trim(thread_stack_source(thread), &firing->snapshot);
    thread->clock.deepest_bytes = MAX(thread->clock.deepest_bytes, firing->snapshot.ranges[0].size);
    thread->clock.firings++;

    struct event event = outbox_thread_event(thread);
    event.time_ns = firing->snapshot.time_ns;
    event.thread.kind = kind_of(clocks, thread, firing);
    event.thread.period_ns = period_ns;
    event.thread.snapshot = firing->snapshot;
    if (clocks->fires_once)
        event.thread.state = 'R';
    outbox_send_thread(clocks->outbox, thread, &event);
}

/** Where stops sample nearly all of a thread's time, its clock need not cost as much again. */
static int64_t fitting_period_ns(const struct task_clocks *clocks,
                                 const struct sampler_thread *thread)
{
    bool has_little_to_do = thread->stops_stand_in && thread->stops >= STOPS_TO_RELY_ON &&
                            thread->trigger.misses < 2 && habits_is_steady(&thread->habits) &&
                            habits_system_share(&thread->habits) < SLIGHT_SYSTEM_SHARE;
    return clocks->setting.period_ns * (has_little_to_do ? SLOWING : 1);
}

static void draw_period(struct task_clocks *clocks, struct thread_clock *clock, int64_t mean_ns)
{
    double offset = PERIOD_SPREAD * (2 * random_unit(&clocks->random) - 1);
    clock->first_period_ns = 0;
    clock->prior_period_ns = clock->period_ns;
    clock->mean_period_ns = mean_ns;
    clock->period_ns = (int64_t)(mean_ns * (1 + offset));
    clock->redraw_at = clock->firings + FIRINGS_PER_PERIOD;
    clock->earliest_ns = clock_now_ns() + clock->period_ns;
    perf_run(clock->fd, clock->period_ns);
}

static void drain_ring(struct task_clocks *clocks, struct sampler_thread *thread)
{
    struct thread_clock *clock = &thread->clock;
    const struct perf_clock *setting = &clocks->setting;
    bool has_fired = false;
    size_t size;
    ring_begin(&clock->ring);
    for (const void *record; (record = ring_next(&clock->ring, clocks->scratch, &size));) {
        struct firing firing;
        enum record_kind kind = firing_parse(record, size, setting->with_kernel_chain, &firing);
        thread->owner->called_exec |= kind == RECORD_EXEC;
        clocks->totals.lost_firings += firing.lost;
        has_fired = true;
        if (kind == RECORD_FIRING) {
            /* It may have come between the last reading of the ring and a change of period. */
            bool is_prior = firing.snapshot.time_ns < clock->earliest_ns;
            int64_t period_ns = is_prior ? clock->prior_period_ns : clock->period_ns;
            clock->run_ns += clock->first_period_ns ?: period_ns;
            task_clock_send(clocks, thread, &firing, period_ns);
        }
    }
    int64_t mean_ns = fitting_period_ns(clocks, thread);
    bool is_due = clock->first_period_ns
                      ? has_fired
                      : mean_ns != clock->mean_period_ns || clock->firings >= clock->redraw_at;
    if (is_due && !clocks->fires_once)
        draw_period(clocks, clock, mean_ns);
}

/*
 * The kernel copies on past the end of a stack, for as far as memory is mapped, which is a quarter
 * of a firing's cost. At high rates, copy less of a thread that has stayed shallow; if it then goes
 * deeper, one tick's stacks are marked as cut.
 */
static uint32_t fitting_stack_bytes(const struct task_clocks *clocks,
                                    const struct thread_clock *clock)
{
    if (clock->stack_bytes)
        return clock->deepest_bytes < clock->stack_bytes ? clock->stack_bytes : 0;
    size_t bytes = roundup(clock->deepest_bytes, 8) + STACK_HEADROOM_BYTES;
    bool is_worth_it = !clocks->stops_may_stand_in && clocks->setting.period_ns < FAST_PERIOD_NS &&
                       !clock->was_fitted && clock->firings >= FIRINGS_TO_KNOW_DEPTH &&
                       bytes < PERF_STACK_BYTES / 2;
    return is_worth_it ? bytes : 0;
}

void task_clock_drain(struct task_clocks *clocks, struct sampler_thread *thread)
{
    struct thread_clock *clock = &thread->clock;
    if (clock->fd < 0)
        return;
    drain_ring(clocks, thread);
    uint32_t stack_bytes = fitting_stack_bytes(clocks, clock);
    if (stack_bytes == clock->stack_bytes)
        return;
    clock->was_fitted = true;
    clock->stack_bytes = stack_bytes;
    release(clocks, thread);
    task_clock_start(clocks, thread);
}

void task_clock_close(struct task_clocks *clocks, struct sampler_thread *thread)
{
    if (thread->clock.fd < 0)
        return;
    drain_ring(clocks, thread);
    release(clocks, thread);
}
