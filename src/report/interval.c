#include "report/interval.h"

void interval_mark_set(struct interval_mark *mark, const struct profile *profile)
{
    mark->duration_ns = profile->duration_ns;
    mark->processes.count = mark->threads.count = mark->stacks.count = 0;
    VEC_APPEND(&mark->processes, profile->processes.items, profile->processes.count);
    VEC_APPEND(&mark->threads, profile->threads.items, profile->threads.count);
    VEC_APPEND(&mark->stacks, profile->stacks.items, profile->stacks.count);
}

void interval_mark_free(struct interval_mark *mark)
{
    VEC_FREE(&mark->processes);
    VEC_FREE(&mark->threads);
    VEC_FREE(&mark->stacks);
}

/** A weight can shrink, when the recorder moves time from one stack to another. */
static void subtract(int64_t *value, int64_t earlier)
{
    if (profile_known(*value) && profile_known(earlier))
        *value = MAX(*value - earlier, 0);
}

static void subtract_thread(struct profile_thread *thread, const struct profile_thread *earlier)
{
    subtract(&thread->cpu_ns, earlier->cpu_ns);
    subtract(&thread->unplaced_cpu_ns, earlier->unplaced_cpu_ns);
    subtract(&thread->run_delay_ns, earlier->run_delay_ns);
    subtract(&thread->minor_faults, earlier->minor_faults);
    subtract(&thread->alloc.bytes, earlier->alloc.bytes);
    subtract(&thread->alloc.freed_bytes, earlier->alloc.freed_bytes);
    subtract(&thread->alloc.count, earlier->alloc.count);
}

void interval_open(struct interval *interval, const struct profile *whole,
                   const struct interval_mark *since)
{
    *interval = (struct interval){.profile = *whole};
    struct profile *part = &interval->profile;
    interval_mark_set(&interval->storage, whole);
    part->processes.items = interval->storage.processes.items;
    part->threads.items = interval->storage.threads.items;
    part->stacks.items = interval->storage.stacks.items;
    part->duration_ns -= since->duration_ns;

    /* A process's own clock is read only now and then, so its threads are the better measure. */
    VEC_FOREACH (process, &part->processes) {
        process->observed_ns = part->duration_ns;
        process->cpu_ns = PROFILE_UNKNOWN;
    }
    for (size_t i = 0; i < since->threads.count; i++)
        subtract_thread(&part->threads.items[i], &since->threads.items[i]);
    for (size_t i = 0; i < since->stacks.count; i++) {
        part->stacks.items[i].samples -= since->stacks.items[i].samples;
        for (size_t weight = 0; weight < WEIGHT_COUNT; weight++)
            subtract(&part->stacks.items[i].weights[weight],
                     since->stacks.items[i].weights[weight]);
    }
}

void interval_close(struct interval *interval)
{
    interval_mark_free(&interval->storage);
}
