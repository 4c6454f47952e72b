#include "report/chronicle.h"

#define MOST_TURNS_EACH 64

static int compare_samples(const void *left, const void *right, void *argument)
{
    const struct timed_sample *a = *(const void *const *)left, *b = *(const void *const *)right;
    const struct profile_stack *stacks = argument;
    int order = COMPARE(stacks[a->stack].thread, stacks[b->stack].thread);
    /* By their middles: a short sample may begin before a long one that comes after it. */
    return order ?: COMPARE(a->start_ns + a->length_ns / 2, b->start_ns + b->length_ns / 2)
                        ?: COMPARE(a, b);
}

bool chronicle_covers(const struct profile *profile, enum measure measure)
{
    if (measure != MEASURE_SAMPLES)
        return profile_is_timed_by(profile, (enum profile_weight)measure);
    return history_is_known(&profile->history) && profile->history.samples.count;
}

struct chronicle chronicle_of(const struct profile *profile, enum measure measure)
{
    struct chronicle chronicle = {mem_alloc(profile->history.samples.count + 1, sizeof(void *)),
                                  mem_alloc(profile->threads.count + 1, sizeof(size_t))};
    size_t count = 0;
    VEC_FOREACH (sample, &profile->history.samples) {
        if (measure_sample(measure, sample) <= 0)
            continue;
        chronicle.samples[count++] = sample;
        chronicle.ends[profile->stacks.items[sample->stack].thread]++;
    }
    qsort_r(chronicle.samples, count, sizeof(void *), compare_samples, profile->stacks.items);
    for (size_t i = 1; i < profile->threads.count; i++)
        chronicle.ends[i] += chronicle.ends[i - 1];
    return chronicle;
}

void chronicle_free(struct chronicle *chronicle)
{
    free(chronicle->samples);
    free(chronicle->ends);
}

struct sample_sequence chronicle_thread(const struct chronicle *chronicle, uint32_t thread)
{
    size_t first = thread ? chronicle->ends[thread - 1] : 0;
    return (struct sample_sequence){chronicle->samples + first, chronicle->ends[thread] - first};
}

typedef VEC(const struct timed_sample *) sample_list;

static int compare_starts(const void *left, const void *right)
{
    const struct timed_sample *a = *(const void *const *)left, *b = *(const void *const *)right;
    return COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a, b);
}

/** Another tool's sample may have no wall time, and then claims all of its own. */
static double density(const struct timed_sample *sample)
{
    if (sample->weights[WEIGHT_WALL] <= 0)
        return 1;
    return measure_sample(MEASURE_WALL, sample) / (double)sample->length_ns;
}

/** Share the time from @from_ns to @to_ns among the @claims, and drop those that end there. */
static void share_out(sample_list *claims, int64_t from_ns, int64_t to_ns, turn_list *turns)
{
    double all = 0, so_far = 0;
    VEC_FOREACH (claim, claims)
        all += density(*claim);
    size_t kept = 0;
    int64_t start_ns = from_ns;
    VEC_FOREACH (claim, claims) {
        so_far += density(*claim);
        int64_t end_ns =
            MIN(from_ns + (int64_t)((double)(to_ns - from_ns) * (so_far / all)), to_ns);
        VEC_PUSH(turns, (struct turn){*claim, start_ns, end_ns});
        start_ns = end_ns;
        if (timed_sample_end_ns(*claim) > to_ns)
            claims->items[kept++] = *claim;
    }
    claims->count = kept;
}

struct error *chronicle_take_turns(struct sample_sequence samples, turn_list *turns)
{
    AUTO_VEC sample_list waiting = {0}, claims = {0};
    VEC_APPEND(&waiting, samples.items, samples.count);
    VEC_SORT(&waiting, compare_starts);
    turns->count = 0;
    int64_t now_ns = 0;
    for (size_t next = 0; next < waiting.count || claims.count;) {
        if (!claims.count)
            now_ns = waiting.items[next]->start_ns;
        while (next < waiting.count && waiting.items[next]->start_ns <= now_ns)
            VEC_PUSH(&claims, waiting.items[next++]);
        int64_t until_ns = next < waiting.count ? waiting.items[next]->start_ns : INT64_MAX;
        VEC_FOREACH (claim, &claims)
            until_ns = MIN(until_ns, timed_sample_end_ns(*claim));
        share_out(&claims, now_ns, until_ns, turns);
        now_ns = until_ns;
        if (turns->count > MOST_TURNS_EACH * samples.count)
            return error_new(ERROR_FAILURE, "a thread's samples overlap more than %d deep",
                             MOST_TURNS_EACH / 2);
    }
    return NULL;
}
