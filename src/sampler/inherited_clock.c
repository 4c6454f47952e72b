#include "sampler/inherited_clock.h"

/* A thread's last part of a period is never sampled, so the period has to be short. */
#define LONGEST_PERIOD_NS NS_PER_MS
#define SHORTEST_PERIOD_NS (200 * NS_PER_US)
#define STACK_BYTES (32 * KIB - 2 * KIB)
#define RING_BYTES MIB
#define BRIEF_LIFE_NS (100 * NS_PER_MS)
#define WORTHWHILE_NS (5 * NS_PER_MS)
#define WORTHWHILE_PART 20 /* of the process's CPU time */

struct core_ring {
    struct ring ring;
    int fd; /* of the event that it belongs to, if it is mapped */
};

struct inherited_clock {
    struct perf_clock setting;
    int64_t start_ns;
    VEC(int) fds;
    int core_count;
    struct core_ring *cores;
};

static bool is_worthwhile(const struct task_clocks *clocks, const struct sampler_process *process)
{
    return clocks->serves_all && process->brief_run_ns > WORTHWHILE_NS &&
           process->brief_run_ns > process->measured_ns / WORTHWHILE_PART;
}

static struct inherited_clock *begin(const struct task_clocks *clocks)
{
    struct inherited_clock *clock = MEM_NEW(struct inherited_clock);
    clock->setting = clocks->setting;
    clock->setting.stack_bytes = STACK_BYTES;
    clock->setting.period_ns =
        MIN(MAX(clock->setting.period_ns / 2, SHORTEST_PERIOD_NS), LONGEST_PERIOD_NS);
    clock->start_ns = clock_now_ns();
    clock->core_count = (int)sysconf(_SC_NPROCESSORS_CONF);
    clock->cores = mem_alloc(clock->core_count, sizeof(*clock->cores));
    return clock;
}

static bool open_on_core(struct task_clocks *clocks, struct inherited_clock *clock, pid_t tid,
                         int cpu)
{
    struct core_ring *core = &clock->cores[cpu];
    AUTO_CLOSE int fd = perf_open_inherited_clock(&clock->setting, tid, cpu);
    if (fd < 0)
        return false;
    if (!core->ring.control)
        core->fd = fd;
    if (core->ring.control ? !perf_share_ring(fd, core->fd)
                           : !task_clocks_map(clocks, &core->ring, fd, RING_BYTES))
        return false;
    VEC_PUSH(&clock->fds, take_fd(&fd));
    return true;
}

void inherited_clock_review(struct task_clocks *clocks, struct sampler_process *process)
{
    if (!process->inherited_clock && !is_worthwhile(clocks, process))
        return;
    if (!process->inherited_clock)
        process->inherited_clock = begin(clocks);
    struct inherited_clock *clock = process->inherited_clock;
    VEC_FOREACH (each, &process->hot) {
        struct sampler_thread *thread = *each;
        /* One that came later may have inherited it, and must not hand down two. */
        if (thread->clock.fd < 0 || thread->clock.is_handed_down || thread->has_exited ||
            thread->found_ns > clock->start_ns)
            continue;
        thread->clock.is_handed_down = true;
        for (int cpu = 0; cpu < clock->core_count && descriptors_take_if_plenty(); cpu++) {
            if (!open_on_core(clocks, clock, thread->tid, cpu))
                descriptors_give_back();
        }
    }
}

bool inherited_clock_covers(const struct sampler_thread *thread, int64_t now_ns)
{
    const struct inherited_clock *clock = thread->owner->inherited_clock;
    return clock && clock->fds.count && thread->found_ns > clock->start_ns &&
           now_ns - thread->found_ns < BRIEF_LIFE_NS;
}

void inherited_clock_drain(struct task_clocks *clocks, struct sampler_process *process,
                           thread_finder *find, void *context)
{
    struct inherited_clock *clock = process->inherited_clock;
    for (int cpu = 0; clock && cpu < clock->core_count; cpu++) {
        struct ring *ring = &clock->cores[cpu].ring;
        size_t size;
        ring_begin(ring);
        for (const void *record; (record = ring_next(ring, clocks->scratch, &size));) {
            struct firing firing;
            enum record_kind kind =
                firing_parse(record, size, clock->setting.with_kernel_chain, &firing);
            clocks->totals.lost_firings += firing.lost;
            process->called_exec |= kind == RECORD_EXEC && firing.pid == process->process.pid;
            if (kind != RECORD_FIRING || firing.pid != process->process.pid || process->called_exec)
                continue;
            struct sampler_thread *thread = find(context, process, firing.tid);
            if (!thread || thread->clock.fd >= 0)
                continue;
            thread->clock.run_ns += clock->setting.period_ns;
            task_clock_send(clocks, thread, &firing, clock->setting.period_ns);
        }
    }
}

void inherited_clock_close(struct task_clocks *clocks, struct sampler_process *process)
{
    struct inherited_clock *clock = TAKE(process->inherited_clock);
    if (!clock)
        return;
    for (int cpu = 0; cpu < clock->core_count; cpu++)
        task_clocks_unmap(clocks, &clock->cores[cpu].ring);
    VEC_FOREACH (fd, &clock->fds)
        descriptors_close(fd);
    VEC_FREE(&clock->fds);
    free(clock->cores);
    free(clock);
}
