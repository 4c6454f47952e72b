#include "recorder/batch.h"

/* A sample that would have to stand for more than this many times its period says too little. */
#define MAX_STRETCH 16

/** For each kind. */
struct batch_sums {
    int64_t counts[SAMPLE_KIND_COUNT], periods_ns[SAMPLE_KIND_COUNT];
    bool has_cut_backup;
};

static bool is_cut(const struct batch_entry *entry)
{
    return !entry->sample.stack || entry->sample.stack->incomplete_reason ||
           entry->sample.stack->has_unknown_frames;
}

static struct batch_sums add_up(const batch_entries *batch)
{
    struct batch_sums sums = {0};
    VEC_FOREACH (entry, batch) {
        sums.counts[entry->kind]++;
        sums.periods_ns[entry->kind] += entry->period_ns;
        sums.has_cut_backup |= entry->kind == SAMPLE_BACKUP && is_cut(entry);
    }
    return sums;
}

/*
 * The clock alone tells how the time divides between the kernel and the thread's own code, since
 * not every stop succeeds. Its samples of the latter make way for the stops, unless those are too
 * few; a stack that is whole is worth more noise.
 */
static void choose_stand_ins(batch_entries *batch)
{
    /* It is from before the sampler knew that the thread needs stops. */
    VEC_FOREACH (entry, batch) {
        if (entry->kind == SAMPLE_USER && is_cut(entry))
            entry->kind = SAMPLE_BACKUP;
    }
    struct batch_sums sums = add_up(batch);
    int64_t stops = sums.counts[SAMPLE_TRIGGERED], backups = sums.counts[SAMPLE_BACKUP];
    if (!stops || !backups)
        return;
    bool uses_stops = stops * (sums.has_cut_backup ? MAX_STRETCH : 2) >= backups;
    VEC_FOREACH (entry, batch) {
        if (entry->kind == (uses_stops ? SAMPLE_BACKUP : SAMPLE_TRIGGERED))
            entry->period_ns = entry->sample.count = 0;
        else if (entry->kind == SAMPLE_TRIGGERED)
            entry->period_ns = sums.periods_ns[SAMPLE_BACKUP] / stops;
    }
}

/** Take the part of *@rest_ns that @period_ns is of @rest_period_ns. */
static int64_t take_part(int64_t *rest_ns, int64_t period_ns, int64_t rest_period_ns)
{
    int64_t part_ns = (int64_t)((__int128_t)*rest_ns * period_ns / rest_period_ns);
    *rest_ns -= part_ns;
    return part_ns;
}

int64_t batch_weigh(batch_entries *batch, int64_t cpu_ns, int64_t wall_ns)
{
    choose_stand_ins(batch);
    struct batch_sums sums = add_up(batch);
    int64_t period_ns = 0;
    for (int kind = 0; kind < SAMPLE_KIND_COUNT; kind++)
        period_ns += sums.periods_ns[kind];
    /* Where a thread waits for a core is biased, so such samples serve only as a last resort. */
    bool uses_queued = period_ns == sums.periods_ns[SAMPLE_QUEUED];
    period_ns -= uses_queued ? 0 : sums.periods_ns[SAMPLE_QUEUED];

    /* What a clock that cannot see the kernel has not counted was spent there. */
    int64_t stretch = sums.counts[SAMPLE_ONLY_USER] ? 1 : MAX_STRETCH;
    int64_t unplaced_ns = cpu_ns, rest_ns = MIN(cpu_ns, period_ns * stretch);
    if (stretch == 1 && cpu_ns)
        wall_ns = take_part(&wall_ns, rest_ns, cpu_ns);
    VEC_FOREACH (entry, batch) {
        struct sample *sample = &entry->sample;
        if (!entry->period_ns || (entry->kind == SAMPLE_QUEUED && !uses_queued))
            continue;
        sample->weights[WEIGHT_CPU] = take_part(&rest_ns, entry->period_ns, period_ns);
        sample->weights[WEIGHT_WALL] += take_part(&wall_ns, entry->period_ns, period_ns);
        period_ns -= entry->period_ns;
        if (sample_kind_is_clocked(entry->kind))
            sample->system_ns = entry->kind == SAMPLE_KERNEL ? sample->weights[WEIGHT_CPU] : 0;
        unplaced_ns -= sample->stack ? sample->weights[WEIGHT_CPU] : 0;
    }
    return unplaced_ns;
}
