#include "report/measure.h"

#include <math.h>
#include <stdio.h>

bool profile_has_weight(const struct profile *profile, enum profile_weight weight)
{
    VEC_FOREACH (stack, &profile->stacks) {
        if (profile_known(stack->weights[weight]))
            return true;
    }
    return false;
}

enum measure measure_choose(const struct profile *profile, enum profile_weight wanted)
{
    for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (profile_has_weight(profile, weight))
            return (enum measure)wanted;
    }
    return profile->stacks.count ? MEASURE_SAMPLES : (enum measure)wanted;
}

double measure_total(enum measure measure, const struct profile *profile)
{
    double total = 0;
    VEC_FOREACH (stack, &profile->stacks)
        total += measure_stack(measure, stack);
    return total;
}

const char *measure_name(enum measure measure)
{
    static const char *const names[] = {"CPU time", "wall time", "allocated bytes", "live bytes",
                                        "samples"};
    return names[measure];
}

const char *measure_unit(enum measure measure)
{
    static const char *const units[] = {"nanoseconds", "nanoseconds", "bytes", "bytes", "samples"};
    return units[measure];
}

int64_t round_to_int64(double amount)
{
    if (fabs(amount) < 0x1p63)
        return llround(amount);
    return amount < 0 ? -INT64_MAX : INT64_MAX;
}

struct short_text measure_text(enum measure measure, double amount)
{
    int64_t whole = round_to_int64(amount);
    if (measure_is_bytes(measure))
        return text_bytes(amount);
    if (measure != MEASURE_SAMPLES)
        return text_duration(whole);

    struct short_text out;
    if (amount < 1000 && amount != (double)whole)
        snprintf(out.text, sizeof(out.text), "%.4g samples", amount);
    else if (amount < 1e17)
        snprintf(out.text, sizeof(out.text), "%.22s sample%s", text_count(whole).text,
                 text_plural(whole));
    else
        snprintf(out.text, sizeof(out.text), "%.3g samples", amount);
    return out;
}

const char *measure_foreign_unit(const struct profile *profile)
{
    VEC_FOREACH (warning, &profile->warnings) {
        if ((*warning)->kind == FINDING_FOREIGN_UNIT)
            return (*warning)->subject ?: "counts";
    }
    return NULL;
}

const char *measure_name_in(const struct profile *profile, enum measure measure)
{
    const char *unit = measure == MEASURE_SAMPLES ? measure_foreign_unit(profile) : NULL;
    return unit ?: measure_name(measure);
}

char *measure_text_with(const char *unit, enum measure measure, double amount)
{
    const int most_bytes = 64;
    if (!unit || measure != MEASURE_SAMPLES)
        return mem_strdup(measure_text(measure, amount).text);
    if (amount >= 1e17)
        return mem_printf("%.3g %.*s", amount, most_bytes, unit);
    return mem_printf("%s %.*s", text_count(round_to_int64(amount)).text, most_bytes, unit);
}

bool measure_is_caveat(const struct finding *finding)
{
    return finding->kind == FINDING_EVENTS_LEFT_OUT || finding->kind == FINDING_PERF_LOST ||
           finding->kind == FINDING_FILE_CUT_SHORT || finding->kind == FINDING_SUMS_OVERFLOWED;
}

struct short_text percent_text(double part, double whole)
{
    double percent = whole > 0 ? 100 * part / whole : 0;
    if (percent <= 0)
        return (struct short_text){"0%"};
    if (percent < 0.05)
        return (struct short_text){"<0.1%"};
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%.*f%%", percent < 9.95, percent);
    return out;
}
