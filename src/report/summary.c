#include "report/summary.h"

#include <math.h>

#include "report/basis.h"
#include "report/emptiness.h"
#include "report/memory.h"
#include "report/process_table.h"
#include "report/share_table.h"
#include "report/system_time.h"
#include "report/thread_table.h"
#include "report/wait_table.h"
#include "report/wording/wording.h"

typedef VEC(char) sentence;

/** Append a part, behind @separator unless it is the first. */
PRINTF_LIKE(3, 4) static void say(sentence *text, const char *separator, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *part = mem_vprintf(format, arguments);
    va_end(arguments);
    if (text->count)
        VEC_APPEND(text, separator, strlen(separator));
    VEC_APPEND(text, part, strlen(part));
}

static char *finish(sentence *text)
{
    VEC_PUSH(text, '\0');
    char *printable = text_printable(text->items);
    VEC_FREE(text);
    return printable;
}

static size_t count_hosts(const struct profile *profile)
{
    struct int_map hosts = {0};
    VEC_FOREACH (process, &profile->processes)
        int_map_put(&hosts, (uintptr_t)process->host, 0);
    size_t count = hosts.count;
    int_map_free(&hosts);
    return count;
}

char *summary_subject(const struct profile *profile)
{
    size_t count = profile->processes.count, hosts = count_hosts(profile);
    if (!count)
        return mem_strdup("profile");
    sentence text = {0};
    AUTO_FREE char *first = process_title(&profile->processes.items[0], false);
    say(&text, "", "%s", first);
    if (count > 1)
        say(&text, " ", "and %s more process%s", text_count(count - 1).text, count > 2 ? "es" : "");
    if (hosts > 1)
        say(&text, " ", "on %s hosts", text_count(hosts).text);
    return finish(&text);
}

static char *describe_figures(const struct profile *profile, const struct usage *total,
                              enum measure measure)
{
    sentence text = {0};
    if (profile->duration_ns > 0)
        say(&text, "  ", "%s", text_duration(profile->duration_ns).text);
    double weight = measure_total(measure, profile);
    AUTO_FREE char *amount = measure_text_with(measure_foreign_unit(profile), measure, weight);
    bool is_foreign = profile_is_foreign(profile);
    if (!is_foreign)
        say(&text, "  ", "%s thread%s", text_count(total->threads).text,
            text_plural(total->threads));
    else if (measure == MEASURE_SAMPLES)
        say(&text, "  ", "%s", amount);
    else if (profile_has_weight(profile, (enum profile_weight)measure))
        say(&text, "  ", "%s: %s", measure_name(measure), amount);
    AUTO_FREE char *cpu = system_time_cpu_text(total);
    if (!isnan(total->cores) && !is_foreign)
        say(&text, "  ", "%s", cpu);
    AUTO_FREE char *memory = memory_figures(total);
    if (memory)
        say(&text, "  ", "%s", memory);
    return finish(&text);
}

/** The reason for which the most samples were cut short. */
static const struct finding *commonest_reason(const struct profile *profile, enum measure measure)
{
    struct int_map counts = {0};
    const struct finding *commonest = NULL;
    uint64_t most = 0;
    VEC_FOREACH (stack, &profile->stacks) {
        if (!stack->incomplete_reason ||
            (measure_is_bytes(measure) && measure_stack(measure, stack) <= 0))
            continue;
        uint64_t count = 0;
        int_map_get(&counts, (uintptr_t)stack->incomplete_reason, &count);
        count += round_to_int64(measure_stack(measure, stack));
        int_map_put(&counts, (uintptr_t)stack->incomplete_reason, count);
        if (count >= most) {
            most = count;
            commonest = stack->incomplete_reason;
        }
    }
    int_map_free(&counts);
    return commonest;
}

static void say_pauses(sentence *text, const struct profile *profile)
{
    const struct profile_quality *quality = &profile->quality;
    double cpu_ns = 0;
    VEC_FOREACH (thread, &profile->threads)
        cpu_ns += (double)MAX(thread->cpu_ns, 0);
    if (quality->stops == 0)
        say(text, "; ", "no thread was paused");
    else if (profile_known(quality->pause_p50_ns))
        say(text, "; ", "pauses %s median", text_duration(quality->pause_p50_ns).text);
    else if (profile_known(quality->pause_max_ns))
        say(text, "; ", "pauses up to %s", text_duration(quality->pause_max_ns).text);

    /* Against the next to no run time of an idle process, a share says nothing. */
    double paused_ns = (double)quality->pause_total_ns;
    if (paused_ns > 0 && cpu_ns > MAX(paused_ns, (double)profile->duration_ns / 100))
        say(text, ", ", "%s of run time", percent_text(paused_ns, cpu_ns + paused_ns).text);
    if (quality->missed_ticks > 0)
        say(text, "; ", "%s tick%s missed", text_count(quality->missed_ticks).text,
            text_plural(quality->missed_ticks));
}

static char *describe_probes(const struct profile *profile)
{
    int64_t calls = PROFILE_UNKNOWN, cost_ns = PROFILE_UNKNOWN;
    VEC_FOREACH (process, &profile->processes) {
        profile_accumulate(&calls, process->probed_calls);
        profile_accumulate(&cost_ns, process->probe_cost_ns);
    }
    if (!profile_known(calls) || !profile_known(cost_ns))
        return NULL;
    return mem_printf("probes on %s calls cost %s of CPU", text_count(calls).text,
                      text_duration(cost_ns).text);
}

/** Of @all the samples, a table by CPU time has only those that found a thread running. */
static void say_samples(sentence *text, struct basis basis, double all)
{
    if (basis.measure == MEASURE_CPU && basis.samples > 0 && basis.samples < all)
        say(text, "", "%s of %s on a core", text_count(round_to_int64(basis.samples)).text,
            measure_text(MEASURE_SAMPLES, all).text);
    else
        say(text, "", "%s", measure_text(MEASURE_SAMPLES, all).text);
}

/** Of the samples that the tables rest on, which for bytes are not those of the clock. */
static char *describe_quality(const struct profile *profile, enum measure shown)
{
    int64_t blocks = memory_sampled_blocks(profile, shown);
    enum measure measure = blocks > 0 ? shown : MEASURE_SAMPLES;
    struct sample_totals totals = sample_totals(profile, measure);
    sentence text = {0};
    const char *unit = measure_foreign_unit(profile);
    AUTO_FREE char *counted = measure_text_with(unit, measure, totals.samples);
    if (blocks > 0)
        say(&text, "", "%s sampled block%s", text_count(blocks).text, text_plural(blocks));
    else if (unit)
        say(&text, "", "%s", counted);
    else
        say_samples(&text, basis_of(profile, shown, NULL), totals.samples);
    AUTO_FREE char *reason = wording_of(commonest_reason(profile, measure));
    if (totals.incomplete > 0)
        say(&text, ", ", "%s of stacks truncated (%s)",
            percent_text(totals.incomplete, totals.samples).text, reason);
    else if (profile_is_partly_foreign(profile))
        say(&text, " ", "in %s stack%s", text_count(profile->stacks.count).text,
            text_plural(profile->stacks.count));
    else if (totals.samples > 0 && !reason)
        say(&text, ", ", "all stacks complete");
    if (totals.unnamed_frames > 0)
        say(&text, ", ", "%s of frames unnamed",
            percent_text(totals.unnamed_frames, totals.frames).text);
    say_pauses(&text, profile);
    return finish(&text);
}

static char *explain_no_functions(const struct profile *profile, enum measure measure)
{
    AUTO_ERROR struct error *error = emptiness_check(measure, profile);
    return error ? mem_printf("%s: %s", error->message, error->hint) : NULL;
}

static bool bears_on(const struct notice *notice, enum measure measure)
{
    switch (notice->finding ? notice->finding->kind : FINDING_TEXT) {
    case FINDING_SITES_UNREADABLE: /* it is said of the missing sites, where they are missed */
        return false;
    case FINDING_FOREIGN_UNIT: /* the figures have it, but not how few samples they are from */
        return notice->finding->values[0] > 0;
    case FINDING_SITES_UNCOLLECTED:
    case FINDING_SITES_UNFOLLOWED:
        return measure == MEASURE_LIVE;
    case FINDING_SITES_UNTIMED:
        return measure_is_bytes(measure);
    case FINDING_SHORT_BURSTS:
    case FINDING_LATE_TICKS:
        return !measure_is_bytes(measure);
    default:
        return true;
    }
}

static void keep_relevant(struct notices *notices, enum measure measure)
{
    size_t kept = 0;
    VEC_FOREACH (notice, &notices->all) {
        if (!bears_on(notice, measure))
            free(notice->text);
        else
            notices->all.items[kept++] = *notice;
    }
    notices->all.count = kept;
}

void summary_build(struct summary *summary, const struct labels *labels, enum measure measure)
{
    const struct profile *profile = labels->profile;
    AUTO_FREE struct usage *usages = usage_of_processes(profile);
    AUTO_FREE double *site_bytes = NULL;
    if (measure_is_bytes(measure) && profile_has_weight(profile, (enum profile_weight)measure))
        site_bytes = usage_site_bytes(profile, (enum profile_weight)measure);
    for (size_t i = 0; site_bytes && i < profile->threads.count; i++) {
        struct usage part = usage_none();
        part.site_bytes = site_bytes[i];
        if (profile->threads.items[i].process != PROFILE_NONE)
            usage_add(&usages[profile->threads.items[i].process], &part);
    }
    struct usage total = usage_of_all(profile, usages, NULL);
    AUTO_FREE char *headline = memory_headline(profile, &total, measure);

    *summary = (struct summary){
        .subject = summary_subject(profile),
        .figures = describe_figures(profile, &total, measure),
        .allocation = headline ? text_printable(headline) : NULL,
        .no_functions = explain_no_functions(profile, measure),
        .quality = describe_quality(profile, measure),
        .probes = describe_probes(profile),
    };
    bool is_foreign = profile_is_foreign(profile);
    if (!is_foreign && profile->processes.count > 1 &&
        !thread_table_stands_for_processes(profile, measure))
        process_table_list(&summary->processes, labels, usages, &total, measure);
    if (is_foreign)
        share_table_list(&summary->threads, labels, measure);
    else
        thread_table_list(&summary->threads, labels, &total, site_bytes, measure);
    if (measure == MEASURE_WALL)
        wait_table_list(&summary->waits, labels);
    notices_collect(labels, measure, &summary->notices);
    keep_relevant(&summary->notices, measure);
    memory_add_notices(profile, &total, measure, &summary->notices);
}

void summary_free(struct summary *summary)
{
    free(summary->subject);
    free(summary->figures);
    free(summary->allocation);
    free(summary->no_functions);
    free(summary->quality);
    free(summary->probes);
    table_free(&summary->processes);
    table_free(&summary->threads);
    table_free(&summary->waits);
    notices_free(&summary->notices);
}
