#include "report/memory.h"

#include <math.h>

#include "report/emptiness.h"
#include "report/labels.h"
#include "report/wording/wording.h"
#include "util/clock.h"

#define NOTABLE_GROWTH_BYTES MIB

static struct short_text signed_bytes(double bytes)
{
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%s%.20s", bytes >= 0.5 ? "+" : "",
             fabs(bytes) < 0.5 ? "0 B" : text_bytes(round(bytes)).text);
    return out;
}

static struct short_text amount_text(double bytes)
{
    return bytes < 0.5 ? (struct short_text){"0 B"} : text_bytes(round(bytes));
}

char *memory_figures(const struct usage *total)
{
    if (isnan(total->rss_bytes))
        return NULL;
    bool rss_moved = fabs(total->rss_growth_bytes) > 0;
    bool heap_moved = fabs(total->heap_growth_bytes) > 0;
    if (!rss_moved && !heap_moved)
        return mem_printf("RSS %s", text_bytes(total->rss_bytes).text);
    return mem_printf("RSS %s (%s%s%s%s)", text_bytes(total->rss_bytes).text,
                      rss_moved ? signed_bytes(total->rss_growth_bytes).text : "",
                      rss_moved && heap_moved ? ", " : "", heap_moved ? "heap " : "",
                      heap_moved ? signed_bytes(total->heap_growth_bytes).text : "");
}

/** " (jemalloc, in 2 of 3 processes)" for the name at @offset in each process, or "". */
static char *name_sources(const struct profile *profile, size_t offset)
{
    const char *source = NULL;
    size_t count = 0;
    VEC_FOREACH (process, &profile->processes) {
        const char *own = *(const char *const *)((const char *)process + offset);
        if (own)
            source = !count++ || source == own ? own : "mixed";
    }
    if (source && count < profile->processes.count)
        return mem_printf(" (%s, in %zu of %zu processes)", source, count,
                          profile->processes.count);
    return source ? mem_printf(" (%s)", source) : mem_strdup("");
}

static char *describe_counters(const struct profile *profile, const struct usage *total,
                               bool with_net)
{
    AUTO_FREE char *source = name_sources(profile, offsetof(struct profile_process, alloc_source));
    with_net &= !isnan(total->net_rate);
    return mem_printf("allocating %s/s%s%s%s%s", amount_text(total->alloc_rate).text,
                      with_net ? ", net " : "", with_net ? signed_bytes(total->net_rate).text : "",
                      with_net ? "/s" : "", source);
}

/** A fault is always told, but advice only to someone who has asked about allocation. */
static char *explain_no_counters(const struct profile *profile, enum measure measure)
{
    VEC_FOREACH (process, &profile->processes) {
        const struct finding *why = process->alloc_unavailable;
        if (!why)
            continue;
        bool is_fault = why->kind == FINDING_COUNTERS_NO_SYMBOL ||
                        why->kind == FINDING_COUNTERS_NO_SOURCE ||
                        why->kind == FINDING_COUNTERS_UNREADABLE;
        /* The advice on sites covers these, and knows what has been tried. */
        bool is_covered =
            process->sites_unavailable && (why->kind == FINDING_COUNTERS_NEED_PRELOAD ||
                                           why->kind == FINDING_COUNTERS_MANAGED_HEAP);
        if (is_fault || (measure == MEASURE_ALLOC && !is_covered)) {
            AUTO_FREE char *reason = wording_of(why);
            return mem_printf("allocation unavailable: %s", reason);
        }
    }
    return NULL;
}

char *memory_headline(const struct profile *profile, const struct usage *total,
                      enum measure measure)
{
    bool has_sites =
        measure_is_bytes(measure) && profile_has_weight(profile, (enum profile_weight)measure);
    AUTO_FREE char *source = name_sources(profile, offsetof(struct profile_process, site_source));
    double allocated = measure_total(MEASURE_ALLOC, profile);
    if (has_sites && measure == MEASURE_LIVE && profile->processes.count)
        return mem_printf("still live: %s of the %s allocated, by sampling%s",
                          amount_text(measure_total(MEASURE_LIVE, profile)).text,
                          amount_text(allocated).text, source);
    /* Beside the sites that allocate most, the net growth would read as their doing. */
    if (!isnan(total->alloc_rate))
        return describe_counters(profile, total, !has_sites);
    if (has_sites && *source && profile->duration_ns > 0)
        return mem_printf("allocating %s/s, by sampling%s",
                          amount_text(allocated * NS_PER_S / (double)profile->duration_ns).text,
                          source);
    return explain_no_counters(profile, measure);
}

int64_t memory_sampled_blocks(const struct profile *profile, enum measure measure)
{
    int64_t samples = PROFILE_UNKNOWN;
    VEC_FOREACH (process, &profile->processes) {
        if (measure_is_bytes(measure))
            profile_accumulate(&samples,
                               profile_site_samples(process, (enum profile_weight)measure));
    }
    return samples;
}

static void point_to_leak(const struct profile *profile, const struct usage *total,
                          struct notices *notices)
{
    double growth = isnan(total->net_bytes) ? total->heap_growth_bytes : total->net_bytes;
    if (profile_has_weight(profile, WEIGHT_LIVE))
        growth = fmin(growth, measure_total(MEASURE_LIVE, profile));
    if (growth >= NOTABLE_GROWTH_BYTES)
        notices_add(
            notices, NOTICE_WARNING, "growth",
            mem_printf("memory in use grew by %s, but the code that allocates most is rarely "
                       "what keeps it: see -m leak",
                       text_bytes(growth).text));
}

static void name_processes_without_sites(const struct profile *profile, enum measure measure,
                                         struct notices *notices)
{
    size_t count = 0;
    const struct profile_process *first = NULL;
    VEC_FOREACH (process, &profile->processes) {
        AUTO_FREE char *why = emptiness_of_sites(process, measure);
        if (why && !count++)
            first = process;
    }
    if (!first)
        return;
    AUTO_FREE char *title = process_title(first, false);
    AUTO_FREE char *others = mem_printf(" and %zu more", count - 1);
    AUTO_FREE char *advice = emptiness_of_sites(first, measure);
    notices_add(notices, NOTICE_WARNING, "sites_left_out",
                mem_printf("the sites leave out %s%s: %s", title, count > 1 ? others : "", advice));
}

void memory_add_notices(const struct profile *profile, const struct usage *total,
                        enum measure measure, struct notices *notices)
{
    if (!measure_is_bytes(measure) || measure_total(measure, profile) <= 0)
        return;
    name_processes_without_sites(profile, measure, notices);
    if (measure == MEASURE_ALLOC)
        point_to_leak(profile, total, notices);
}
