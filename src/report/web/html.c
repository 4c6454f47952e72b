/* One offline page: the summary as markup, and the stacks as data for the scripts in web/. */
#include "report/web/html.h"

#include "report/json/value.h"
#include "report/summary.h"
#include "report/web/assets.h"
#include "report/web/svg.h"

static void write_element(FILE *out, const char *tag, const char *class, const char *text)
{
    if (!text)
        return;
    fprintf(out, "<%s class=\"%s\">", tag, class);
    markup_write(out, text);
    fprintf(out, "</%s>\n", tag);
}

static void write_table(FILE *out, const struct table *table)
{
    if (!table_row_count(table))
        return;
    fputs("<table>\n<tr>", out);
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
    static const char *const leads[] = {"Deadlock", "Slowed", "Note"};
    VEC_FOREACH (notice, &notices->all) {
        if (notice->kind != kind)
            continue;
        fprintf(out, "<p class=\"notice%s\"><b>%s</b> ", kind == NOTICE_DEADLOCK ? " deadlock" : "",
                leads[kind]);
        markup_write(out, notice->text);
        fputs("</p>\n", out);
    }
}

static void write_summary(FILE *out, const struct profile *profile, const struct summary *summary,
                          const char *title)
{
    fputs("<header>\n", out);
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
    write_element(out, "p", "", summary->allocation);
    write_notices(out, &summary->notices, NOTICE_DEADLOCK);
    write_notices(out, &summary->notices, NOTICE_SLOWED);
    write_table(out, &summary->processes);
    write_table(out, &summary->threads);
    write_element(out, "p", "notice", summary->no_functions);
    write_element(out, "p", "help", summary->quality);
    write_notices(out, &summary->notices, NOTICE_WARNING);
    fputs("</header>\n", out);
}

/** Inside a script element, "</script" and "<!--" count even within a string. */
static int write_without_markup(const char *text, size_t size, void *out)
{
    for (size_t i = 0; i < size; i++) {
        if (text[i] == '<')
            fputs("\\u003c", out);
        else
            fputc(text[i], out);
    }
    return 0;
}

static json_t *labels_json(const struct labels *labels)
{
    static const char *const kinds[] = {"function", "inlined", "unnamed", "marker"};
    json_t *array = json_array();
    VEC_FOREACH (label, &labels->all) {
        unsigned hue;
        bool has_hue = flame_graph_language_hue(labels, label, &hue);
        json_array_append_new(array,
                              json_pack("{ss ss ss* so* so*}", "name", label->text, "kind",
                                        kinds[label->kind], "module", label->module, "kernel",
                                        label->language == LANGUAGE_KERNEL ? json_true() : NULL,
                                        "hue", has_hue ? json_integer(hue) : NULL));
    }
    return array;
}

/** Null for a series without any amount. Raises *@axis_ns to where its last bucket begins. */
static json_t *series_json(const struct timeline *timeline, enum timeline_series series,
                           int64_t *axis_ns)
{
    const int64_t *amounts = timeline->series[series];
    int count = amounts ? TIMELINE_BUCKETS : 0;
    while (count && !amounts[count - 1])
        count--;
    if (!count)
        return json_null();
    *axis_ns = MAX(*axis_ns, (count - 1) * timeline->bucket_ns + 1);
    json_t *array = json_array();
    for (int i = 0; i < count; i++)
        json_array_append_new(array, json_integer(amounts[i]));
    return array;
}

static json_t *thread_json(const struct labels *labels, uint32_t index, int64_t *axis_ns)
{
    const struct profile_thread *thread = &labels->profile->threads.items[index];
    bool has_root = labels->profile->processes.count > 1 && thread->process != PROFILE_NONE;
    AUTO_FREE char *name = labels_thread_in_process(labels, index);
    json_t *cpu = series_json(&thread->timeline, TIMELINE_CPU_NS, axis_ns);
    json_t *alloc = series_json(&thread->timeline, TIMELINE_ALLOC_BYTES, axis_ns);
    return json_pack("{ss si so sI so so}", "name", name, "label", labels->of_thread[index],
                     "process",
                     has_root ? json_integer(labels->of_process[thread->process]) : json_null(),
                     "bucket", (json_int_t)thread->timeline.bucket_ns, "cpu", cpu, "alloc", alloc);
}

/** The page offers the measures from @first to @last. */
struct measures {
    enum measure first, last;
};

static json_t *measures_json(const struct profile *profile, struct measures measures)
{
    json_t *array = json_array();
    for (enum measure measure = measures.first; measure <= measures.last; measure++)
        json_array_append_new(array,
                              json_pack("{ss ss si sb}", "name", measure_name(measure), "unit",
                                        measure_unit(measure), "hue", flame_graph_hue(measure),
                                        "empty", measure_total(measure, profile) <= 0));
    return array;
}

/** Each is [thread, weights, frames shared with the stack before, further frames]. */
static void write_stacks(FILE *out, const struct labels *labels, struct measures measures)
{
    AUTO_VEC label_path previous = {0}, path = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        fprintf(out, "%s[%u,", previous.count ? ",\n" : "\n", stack->thread);
        for (enum measure measure = measures.first; measure <= measures.last; measure++)
            fprintf(out, "%c%.15g", measure == measures.first ? '[' : ',',
                    measure_stack(measure, stack));
        path.count = 0;
        labels_append_stack(labels, stack, &path);
        size_t shared = 0;
        while (shared < MIN(path.count, previous.count) &&
               path.items[shared] == previous.items[shared])
            shared++;
        fprintf(out, "],%zu,[", shared);
        for (size_t i = shared; i < path.count; i++)
            fprintf(out, "%s%u", i > shared ? "," : "", path.items[i]);
        fputs("]]", out);
        previous.count = 0;
        VEC_APPEND(&previous, path.items, path.count);
    }
}

static void write_data(FILE *out, const struct labels *labels, enum measure shown,
                       const struct report_options *options)
{
    const struct profile *profile = labels->profile;
    struct measures measures = {MEASURE_CPU, MEASURE_LIVE};
    if (shown == MEASURE_SAMPLES)
        measures.first = measures.last = shown;
    int64_t axis_ns = MAX(profile->duration_ns, 1);
    json_t *threads = json_array();
    for (size_t i = 0; i < profile->threads.count; i++)
        json_array_append_new(threads, thread_json(labels, i, &axis_ns));
    json_auto_t *data =
        json_pack("{so si sb sb sb sI so so}", "measures", measures_json(profile, measures),
                  "measure", shown - measures.first, "reverse", options->reverse, "inverted",
                  options->inverted, "byThread", options->per_thread, "span", (json_int_t)axis_ns,
                  "threads", threads, "labels", labels_json(labels));

    fputs("<script id=\"profile\" type=\"application/json\">{", out);
    json_dump_callback(data, write_without_markup, out, JSON_COMPACT | JSON_EMBED);
    fputs(",\"stacks\":[", out);
    write_stacks(out, labels, measures);
    fputs("]}</script>\n", out);
}

struct error *report_write_html(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    struct report_options with_threads = *options;
    with_threads.per_thread = true;
    AUTO_LABELS struct labels *labels = labels_new(profile, &with_threads);
    enum measure measure = measure_choose(profile, options->weight);
    AUTO_SUMMARY struct summary summary;
    summary_build(&summary, labels, measure);

    fputs("<!DOCTYPE html>\n<html lang=\"en\">\n<meta charset=\"utf-8\">\n"
          "<meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n"
          "<meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; "
          "script-src 'unsafe-inline'; style-src 'unsafe-inline'\">\n<title>",
          out);
    markup_write(out, options->title ?: summary.subject);
    fprintf(out, " - attach-prof</title>\n<style>\n%s</style>\n<body>\n", asset_page_css);
    write_summary(out, profile, &summary, options->title);
    fputs(asset_explorer_html, out);
    write_data(out, labels, measure, options);
    fprintf(out, "<script>\n%s%s%s%s%s</script>\n</body>\n</html>\n", asset_search_js,
            asset_model_js, asset_graph_js, asset_timeline_js, asset_page_js);
    return NULL;
}
