#include "report/runs.h"

#define INNERMOST_FRAMES 128
#define MAX_STEPS 200000000 /* about a second */
/* A run goes on past an interruption if it then makes up for twice that time. */
#define INTERRUPTION_WEIGHT 2
#define FIRST_MOMENTS_NS (30 * NS_PER_MS)

struct open_run {
    size_t tally;    /* counting from 1; 0 until this thread is seen in the function */
    size_t next;     /* the sample after the last that was in it */
    double until_ns; /* the thread's time up to there */
    double from_ns;  /* and up to the run's beginning */
    double wall_ns;  /* in it, since the run began */
    double lead_ns;  /* that, less the weight of the interruptions */
    double best_ns;  /* the highest lead so far, which is where the run ends */
    struct run run;
};

struct scan {
    struct run_finder *finder;
    struct sample_sequence samples;
    run_tallies *tallies;
    bool knows_longest; /* from the scan before */
};

void run_finder_free(struct run_finder *finder)
{
    free(finder->open);
    VEC_FREE(&finder->path);
}

const label_path *runs_path(struct run_finder *finder, const struct timed_sample *sample)
{
    const struct profile *profile = finder->labels->profile;
    struct profile_stack stack = profile_user_stack(profile, &profile->stacks.items[sample->stack]);
    stack.depth = MIN(stack.depth, INNERMOST_FRAMES);
    stack.incomplete_reason = NULL;
    finder->path.count = 0;
    labels_append_stack(finder->labels, &stack, &finder->path);
    finder->steps += finder->path.count;
    return &finder->path;
}

static void close_run(const struct scan *scan, struct open_run *open)
{
    struct run_tally *tally = &scan->tallies->items[open->tally - 1];
    const struct run *run = &open->run;
    const struct timed_sample *const *samples = scan->samples.items;
    if (scan->knows_longest && run->wall_ns * 4 >= tally->longest.wall_ns) {
        tally->alike++;
        tally->alike_ns += run->wall_ns;
    } else if (!scan->knows_longest && run->wall_ns > tally->longest.wall_ns &&
               samples[run->first]->start_ns - samples[0]->start_ns > FIRST_MOMENTS_NS) {
        tally->longest = *run;
    }
    *open = (struct open_run){.tally = open->tally};
}

/** Sample @index, which begins @now_ns into the thread's time, is in the function @label. */
static void enter(const struct scan *scan, uint32_t label, size_t index, double now_ns)
{
    const struct timed_sample *sample = scan->samples.items[index];
    bool is_waiting = runs_is_waiting(sample);
    struct open_run *open = &scan->finder->open[2 * (size_t)label + is_waiting];
    if (open->next > index) /* it recurses */
        return;
    if (!open->tally) {
        VEC_PUSH(scan->tallies, (struct run_tally){label, .is_waiting = is_waiting});
        open->tally = scan->tallies->count;
    }
    open->lead_ns -= open->next ? INTERRUPTION_WEIGHT * (now_ns - open->until_ns) : 0;
    if (open->next && open->lead_ns <= 0)
        close_run(scan, open);
    if (!open->next) {
        open->run.first = index;
        open->from_ns = now_ns;
    }

    double wall_ns = measure_sample(MEASURE_WALL, sample);
    scan->tallies->items[open->tally - 1].wall_ns += scan->knows_longest ? 0 : wall_ns;
    open->next = index + 1;
    open->until_ns = now_ns + wall_ns;
    open->wall_ns += wall_ns;
    open->lead_ns += wall_ns;
    if (open->lead_ns > open->best_ns) {
        open->best_ns = open->lead_ns;
        open->run.last = index;
        open->run.wall_ns = open->wall_ns;
        open->run.span_ns = open->until_ns - open->from_ns;
    }
}

static struct open_run *open_run_of(const struct run_finder *finder, const struct run_tally *tally)
{
    return &finder->open[2 * (size_t)tally->label + tally->is_waiting];
}

static void scan_samples(const struct scan *scan)
{
    double now_ns = 0;
    for (size_t i = 0; i < scan->samples.count && scan->finder->steps < MAX_STEPS; i++) {
        const label_path *path = runs_path(scan->finder, scan->samples.items[i]);
        VEC_FOREACH (label, path)
            enter(scan, *label, i, now_ns);
        now_ns += measure_sample(MEASURE_WALL, scan->samples.items[i]);
    }
    VEC_FOREACH (tally, scan->tallies)
        close_run(scan, open_run_of(scan->finder, tally));
}

bool runs_tally(struct run_finder *finder, struct sample_sequence samples, run_tallies *tallies)
{
    finder->open = finder->open ?: mem_alloc(2 * finder->labels->all.count, sizeof(*finder->open));
    tallies->count = 0;
    scan_samples(&(struct scan){finder, samples, tallies, false});
    scan_samples(&(struct scan){finder, samples, tallies, true});
    VEC_FOREACH (tally, tallies)
        open_run_of(finder, tally)->tally = 0;
    return finder->steps < MAX_STEPS;
}
