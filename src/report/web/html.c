/* One offline page: the summary as markup, and the stacks as data for the scripts in web/. */
#include "report/web/html.h"

#include <inttypes.h>

#include "report/bulk.h"
#include "report/json/value.h"
#include "report/summary.h"
#include "report/text/dump.h"
#include "report/web/assets.h"
#include "report/web/html_data.h"
#include "report/web/svg.h"
#include "util/text_stream.h"

#define DEADLOCKED_CORES 0.05 /* beside a deadlock, less CPU time than this is not the news */

static void write_element(FILE *out, const char *tag, const char *class, const char *text)
{
    if (!text)
        return;
    fprintf(out, "<%s class=\"%s\">", tag, class);
    markup_write(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void write_table(FILE *out, const struct table *table, const char *class)
{
    if (!table_row_count(table))
        return;
    fprintf(out, "<table class=\"%s\" style=\"--columns:%zu\">\n<tr>", class, table->columns.count);
    VEC_FOREACH (column, &table->columns)
        write_element(out, "th", column->kind == COLUMN_NUMBER ? "number" : "", column->heading);
    for (size_t i = 0; i < table->cells.count; i++) {
        size_t column = i % table->columns.count;
        if (!column)
            fprintf(out, "</tr><tr class=\"%s\">", table->cells.items[i].dim ? "dim" : "");
        write_element(out, "td", table->columns.items[column].kind == COLUMN_NUMBER ? "number" : "",
                      table->cells.items[i].text);
    }
    fputs("</tr></table>\n", out);
}

static void write_notices(FILE *out, const struct notices *notices, enum notice_kind kind)
{
    bool is_urgent = kind <= NOTICE_EXIT;
    VEC_FOREACH (notice, &notices->all) {
        if (notice->kind != kind)
            continue;
        fprintf(out, "<p class=\"notice%s\"", is_urgent ? " urgent" : "");
        if (notice_has_time(notice) && notice->to_ns > notice->from_ns)
            fprintf(out,
                    " data-word=\"%s\" data-tid=\"%" PRId64 "\" data-from=\"%" PRId64
                    "\" data-to=\"%" PRId64 "\"",
                    notice->word, notice->tid, notice->from_ns, notice->to_ns);
        fprintf(out, "><b>%s</b> ", notice_lead(notice));
        markup_write(out, notice->text);
        fputs("</p>\n", out);
    }
}

static void write_dump(FILE *out, const struct profile *profile,
                       const struct report_options *options)
{
    AUTO_ERROR struct error *excess = bulk_check_dump(profile);
    if (excess) {
        fputs("<p class=\"notice\">Every thread's stack is left out: ", out);
        markup_write(out, excess->message);
        fputs("</p>\n", out);
        return;
    }
    struct report_options plain = *options;
    plain.color = false;
    plain.columns = 0;
    struct text_stream stream;
    AUTO_ERROR struct error *error = report_write_dump(text_stream_open(&stream), profile, &plain);
    AUTO_FREE char *text = text_stream_close(&stream);
    if (error)
        return;
    fprintf(out, "<details id=\"dump\"><summary>Every thread's stack at the %s</summary><pre>",
            profile->trigger.condition ? "trigger" : "end");
    for (char *rest = text; rest && *rest;) {
        markup_write(out, strsep(&rest, "\n"));
        fputc('\n', out);
    }
    fputs("</pre></details>\n", out);
}

static void write_headline(FILE *out, const struct profile *profile, const struct summary *summary,
                           const char *title)
{
    write_element(out, "h1", "", title ?: summary->subject);
    json_auto_t *start = json_time(profile->start_time_ns);
    bool one_host = profile->processes.count && !profile_has_several_hosts(profile);
    const char *parts[] = {title ? summary->subject : NULL, summary->figures,
                           one_host ? profile->processes.items[0].host : NULL,
                           json_string_value(start)};
    fputs("<p class=\"figures\">", out);
    for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
        write_element(out, "span", i > 1 ? "dim" : "", parts[i]);
    fputs("</p>\n", out);
}

/** A summary for each measure that the page offers. The others are zeroed. */
struct summaries {
    struct html_measures measures;
    struct summary by[MEASURE_COUNT];
};

static void summaries_free(struct summaries *summaries)
{
    for (int measure = 0; measure < MEASURE_COUNT; measure++)
        summary_free(&summaries->by[measure]);
}

static void write_allocation(FILE *out, const struct summary *summary)
{
    write_element(out, "p", "", summary->allocation);
}

static void write_tables(FILE *out, const struct summary *summary)
{
    write_notices(out, &summary->notices, NOTICE_SLOWED);
    fputs("<div class=\"tables\"><div class=\"whole\">\n", out);
    write_table(out, &summary->waits, "waits");
    write_table(out, &summary->processes, "processes");
    write_table(out, &summary->threads, "threads");
    fputs("</div></div>\n", out);
    write_element(out, "p", "notice", summary->no_functions);
    write_element(out, "p", "help", summary->quality);
    write_element(out, "p", "help", summary->probes);
    write_notices(out, &summary->notices, NOTICE_WARNING);
}

/** Write a part that depends on the measure once for each. The page shows one at a time. */
static void write_by_measure(FILE *out, const struct summaries *summaries,
                             void (*write_part)(FILE *, const struct summary *))
{
    const struct html_measures *measures = &summaries->measures;
    for (enum measure measure = measures->first; measure <= measures->last; measure++) {
        if (!summaries->by[measure].subject)
            continue;
        fprintf(out, "<div data-measure=\"%d\"%s>\n", (int)(measure - measures->first),
                measure == measures->shown ? "" : " hidden");
        write_part(out, &summaries->by[measure]);
        fputs("</div>\n", out);
    }
}

static void write_summary(FILE *out, const struct profile *profile,
                          const struct summaries *summaries, const struct report_options *options)
{
    const struct summary *shown = &summaries->by[summaries->measures.shown];
    fputs("<header>\n", out);
    write_headline(out, profile, shown, options->title);
    write_by_measure(out, summaries, write_allocation);
    for (enum notice_kind kind = 0; kind < NOTICE_SLOWED; kind++)
        write_notices(out, &shown->notices, kind);
    if (profile->trigger.condition || profile->deadlocks.count)
        write_dump(out, profile, options);
    write_by_measure(out, summaries, write_tables);
    fputs("</header>\n", out);
}

/** Threads that hang or idle are best shown by where they wait. */
static bool has_only_waits(const struct profile *profile)
{
    double least_ns =
        profile->deadlocks.count ? DEADLOCKED_CORES * (double)MAX(profile->duration_ns, 0) : 0;
    return measure_total(MEASURE_CPU, profile) <= least_ns &&
           measure_total(MEASURE_WALL, profile) > 0;
}

static struct html_measures choose_measures(const struct profile *profile,
                                            enum profile_weight wanted)
{
    enum measure shown = measure_choose(profile, wanted);
    if (shown == MEASURE_SAMPLES)
        return (struct html_measures){shown, shown, shown};
    if (shown == MEASURE_CPU && has_only_waits(profile))
        shown = MEASURE_WALL;
    return (struct html_measures){MEASURE_CPU, MEASURE_LIVE, shown};
}

struct error *report_write_html(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    struct report_options with_threads = *options;
    with_threads.per_thread = true;
    AUTO_LABELS struct labels *labels = labels_new(profile, &with_threads);
    struct html_measures measures = choose_measures(profile, options->weight);
    AUTO(summaries_free) struct summaries summaries = {.measures = measures};
    for (enum measure measure = measures.first; measure <= measures.last; measure++) {
        if (html_offers(&measures, profile, measure))
            summary_build(&summaries.by[measure], labels, measure);
    }
    const struct summary *shown = &summaries.by[measures.shown];

    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>",
          out);
    markup_write(out, options->title ?: shown->subject);
    fputs(" - attach-prof</title>\n<style>\n", out);
    asset_write(out, ASSET_PAGE_CSS);
    fputs("</style>\n<body>\n", out);
    write_summary(out, profile, &summaries, options);
    asset_write(out, ASSET_EXPLORER_HTML);
    html_data_write(out, labels, &measures, &shown->notices, options);
    fputs("<script>\n", out);
    asset_write(out, ASSET_PAGE_SCRIPTS);
    fputs("</script>\n</body>\n</html>\n", out);
    return NULL;
}
