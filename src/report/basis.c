#include "report/basis.h"

#include <math.h>
#include <stdio.h>

#include "util/clock.h"

#define MEANINGLESS_SAMPLES 10 /* below this, the normal approximation gives no margin */

static bool is_counted(const struct profile_stack *stack, enum measure measure, const bool *chosen)
{
    return (!chosen || chosen[stack->thread]) && measure_stack(measure, stack) > 0;
}

/** Another tool's file may have no counts, or amounts of something else in their place. */
static double count_in_stacks(const struct profile *profile, enum measure measure,
                              const bool *chosen)
{
    if (measure_foreign_unit(profile))
        return NAN;
    double samples = 0;
    VEC_FOREACH (stack, &profile->stacks) {
        if (!is_counted(stack, measure, chosen))
            continue;
        if (!profile->processes.count &&
            (!stack->samples || stack->samples != floor(stack->samples)))
            return NAN;
        samples += stack->samples;
    }
    return samples;
}

/** A stack that ends in a system call counts both the samples that ran there and those that slept.
 */
static double count_running(const struct profile *profile, const bool *chosen)
{
    double most = count_in_stacks(profile, MEASURE_CPU, chosen), samples = 0;
    if (!profile_is_timed_by(profile, WEIGHT_CPU))
        return most;
    VEC_FOREACH (sample, &profile->history.samples) {
        if (sample->weights[WEIGHT_CPU] > 0 &&
            is_counted(&profile->stacks.items[sample->stack], MEASURE_CPU, chosen))
            samples += (double)MAX(sample->count, 0);
    }
    return samples;
}

/** Blocks are counted by process. They weigh about the same, so a thread's follow its bytes. */
static double count_blocks(const struct profile *profile, enum measure measure, const bool *chosen)
{
    int64_t blocks = PROFILE_UNKNOWN;
    VEC_FOREACH (process, &profile->processes)
        profile_accumulate(&blocks, profile_site_samples(process, (enum profile_weight)measure));
    double bytes = 0;
    VEC_FOREACH (stack, &profile->stacks)
        bytes += is_counted(stack, measure, chosen) ? measure_stack(measure, stack) : 0;
    if (bytes <= 0)
        return 0;
    return blocks > 0 ? ceil((double)blocks * (bytes / measure_total(measure, profile))) : NAN;
}

/**
 * A rest is sampled once however long it is, but each tick confirms it, so only an interval at its
 * edge is in doubt. Equal samples that leave the same doubt would number total^2 / sum of doubt^2.
 */
static double worth_by_wall(const struct profile *profile, const bool *chosen)
{
    double interval_ns = (double)NS_PER_S / (double)profile->frequency_hz;
    double total_ns = 0, squares = 0;
    VEC_FOREACH (stack, &profile->stacks) {
        if (!is_counted(stack, MEASURE_WALL, chosen))
            continue;
        double samples = MAX(stack->samples, 1), wall_ns = measure_stack(MEASURE_WALL, stack);
        double doubt_ns =
            MAX(MIN(wall_ns / samples, interval_ns), measure_stack(MEASURE_CPU, stack) / samples);
        total_ns += wall_ns;
        if (profile->threads.items[stack->thread].cpu_ns != 0)
            squares += samples * doubt_ns * doubt_ns;
    }
    return squares > 0 ? total_ns * total_ns / squares : INFINITY;
}

struct basis basis_of(const struct profile *profile, enum measure measure, const bool *chosen)
{
    double samples = measure_is_bytes(measure) ? count_blocks(profile, measure, chosen)
                     : measure == MEASURE_CPU  ? count_running(profile, chosen)
                                               : count_in_stacks(profile, measure, chosen);
    struct basis basis = {measure, samples, samples};
    if (measure == MEASURE_WALL && profile->processes.count && profile->frequency_hz > 0)
        basis.worth = fmax(samples, worth_by_wall(profile, chosen));
    return basis;
}

struct short_text basis_text(struct basis basis)
{
    if (!measure_is_bytes(basis.measure))
        return measure_text(MEASURE_SAMPLES, basis.samples);
    int64_t blocks = round_to_int64(basis.samples);
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%.15s sampled block%s", text_count(blocks).text,
             text_plural(blocks));
    return out;
}

struct short_text basis_share_text(struct basis basis, double part, double whole)
{
    if (!basis_is_thin(basis) || whole <= 0)
        return percent_text(part, whole);
    struct short_text out;
    double tens = round(10 * part / whole);
    snprintf(out.text, sizeof(out.text), "%c%.0f%% of %.20s", tens ? '~' : '<', 10 * MAX(tens, 1),
             basis_text(basis).text);
    return out;
}

char *basis_warning(struct basis basis)
{
    if (!basis_is_thin(basis))
        return NULL;
    AUTO_FREE char *effect = basis.worth < MEANINGLESS_SAMPLES
                                 ? mem_strdup("mean little")
                                 : mem_printf("may be %.0f points off", 98 / sqrt(basis.worth));
    return mem_printf("shares from only %s %s: record for longer%s", basis_text(basis).text, effect,
                      basis.measure == MEASURE_CPU ? " or raise -F" : "");
}
