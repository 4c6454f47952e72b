#include "profile/history.h"

double timed_sample_share(const struct timed_sample *sample, int64_t from_ns, int64_t to_ns)
{
    int64_t end_ns = MIN(timed_sample_end_ns(sample), to_ns);
    int64_t start_ns = MAX(sample->start_ns, from_ns);
    return end_ns > start_ns ? (double)(end_ns - start_ns) / (double)sample->length_ns : 0;
}

static int compare_by_stack(const void *left, const void *right)
{
    const struct timed_sample *a = left, *b = right;
    int order = COMPARE(a->stack, b->stack) ?: COMPARE(a->state, b->state);
    return order ?: COMPARE(a->start_ns, b->start_ns) ?: COMPARE(a->length_ns, b->length_ns);
}

/** Add each sample to the one before it of its stack and state, if it @belongs there. */
static void combine(struct history *history,
                    bool (*belongs)(const struct timed_sample *, const struct timed_sample *))
{
    VEC_SORT(&history->samples, compare_by_stack);
    struct timed_sample *last = NULL;
    size_t kept = 0;
    VEC_FOREACH (sample, &history->samples) {
        if (!last || last->stack != sample->stack || last->state != sample->state ||
            !belongs(last, sample)) {
            last = &history->samples.items[kept++];
            *last = *sample;
            continue;
        }
        last->length_ns = timed_sample_end_ns(sample) - last->start_ns;
        profile_accumulate(&last->count, sample->count);
        profile_accumulate(&last->system_ns, sample->system_ns);
        for (int weight = 0; weight < WEIGHT_COUNT; weight++)
            profile_accumulate(&last->weights[weight], sample->weights[weight]);
    }
    history->samples.count = kept;
}

static bool has_same_time(const struct timed_sample *last, const struct timed_sample *sample)
{
    return sample->start_ns == last->start_ns && sample->length_ns == last->length_ns;
}

static bool continues_wait(const struct timed_sample *last, const struct timed_sample *sample)
{
    return sample->state != THREAD_RUNNING && !sample->count &&
           sample->start_ns == timed_sample_end_ns(last);
}

void history_join_waits(struct history *history)
{
    combine(history, continues_wait);
}

/** Long waits keep their exact times: there can be only few of them. */
static void round_to_grid(struct history *history, int64_t end_ns)
{
    int64_t cell_ns = history->resolution_ns;
    VEC_FOREACH (sample, &history->samples) {
        if (sample->length_ns >= 2 * cell_ns)
            continue;
        sample->start_ns = (sample->start_ns + sample->length_ns / 2) / cell_ns * cell_ns;
        sample->length_ns = MIN(cell_ns, end_ns - sample->start_ns);
    }
    combine(history, has_same_time);
}

static void coarsen(struct history *history, size_t most)
{
    int64_t end_ns = 0;
    VEC_FOREACH (sample, &history->samples)
        end_ns = MAX(end_ns, timed_sample_end_ns(sample));
    round_to_grid(history, end_ns);
    while (history->samples.count > most &&
           history->resolution_ns < MIN(end_ns, HISTORY_COARSEST_NS / 2)) {
        history->resolution_ns *= 2;
        round_to_grid(history, end_ns);
    }
    history->after_coarsening = history->samples.count;
}

void history_add(struct history *history, struct timed_sample sample, size_t stack_count)
{
    size_t most = stack_count + HISTORY_SPARE_SAMPLES;
    if (history->samples.count >= 2 * MAX(most, history->after_coarsening))
        coarsen(history, most);
    VEC_PUSH(&history->samples, sample);
}

void history_clip(struct history *history, int64_t end_ns)
{
    end_ns = MAX(end_ns, 1);
    VEC_FOREACH (sample, &history->samples) {
        sample->start_ns = MIN(sample->start_ns, end_ns - 1);
        sample->length_ns = MIN(sample->length_ns, end_ns - sample->start_ns);
    }
}

void history_renumber(struct history *history, const uint32_t *new_stack)
{
    size_t kept = 0;
    VEC_FOREACH (sample, &history->samples) {
        sample->stack = new_stack[sample->stack];
        if (sample->stack != PROFILE_NONE)
            history->samples.items[kept++] = *sample;
    }
    history->samples.count = kept;
}
