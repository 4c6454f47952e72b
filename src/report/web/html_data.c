/* The long lists are printed as they are walked, so that they take no memory. */
#include "report/web/html_data.h"

#include <inttypes.h>

#include "report/activity.h"
#include "report/chronicle.h"
#include "report/json/value.h"
#include "report/usage.h"
#include "report/web/svg.h"

#define WAITING_SHARE 0.05 /* a stack with less of its time on a core is a wait */

bool html_offers(const struct html_measures *measures, const struct profile *profile,
                 enum measure measure)
{
    return measure == measures->shown || measure_total(measure, profile) > 0;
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

static json_t *printable_json(const char *text)
{
    AUTO_FREE char *printable = text ? text_printable(text) : NULL;
    return json_text(printable);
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
    bool needs_cpu = !history_is_known(&labels->profile->history);
    AUTO_FREE char *title = labels_thread_in_process(labels, index);
    json_t *cpu = needs_cpu ? series_json(&thread->timeline, TIMELINE_CPU_NS, axis_ns) : NULL;
    json_t *alloc = series_json(&thread->timeline, TIMELINE_ALLOC_BYTES, axis_ns);
    return json_pack("{ss so so si so sI so* so so*}", "title", title, "name",
                     printable_json(profile_thread_name(thread)), "id", json_known(thread->tid),
                     "label", labels->of_thread[index], "process",
                     has_root ? json_integer(thread->process) : json_null(), "bucket",
                     (json_int_t)thread->timeline.bucket_ns, "cpu", cpu, "alloc", alloc, "counted",
                     profile_known(thread->alloc.bytes) ? json_true() : NULL);
}

/** Empty unless there are several. */
static json_t *processes_json(const struct labels *labels)
{
    const struct profile *profile = labels->profile;
    json_t *array = json_array();
    for (size_t i = 0; profile->processes.count > 1 && i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        AUTO_FREE char *title = usage_process_title(process);
        json_array_append_new(
            array, json_pack("{so so si}", "name", printable_json(*title ? title : NULL), "id",
                             json_known(process->pid), "label", labels->of_process[i]));
    }
    return array;
}

static json_t *deadlocked_json(const struct profile *profile)
{
    json_t *array = json_array();
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        VEC_FOREACH (thread, &deadlock->threads)
            json_array_append_new(array, json_integer(*thread));
    }
    return array;
}

static json_t *measures_json(const struct profile *profile, const struct html_measures *measures)
{
    json_t *array = json_array();
    for (enum measure measure = measures->first; measure <= measures->last; measure++) {
        enum profile_weight weight = (enum profile_weight)measure;
        bool is_weight = measure != MEASURE_SAMPLES;
        bool is_timed = measure_total(measure, profile) > 0 && chronicle_covers(profile, measure);
        const char *unit = is_weight ? NULL : measure_foreign_unit(profile);
        json_array_append_new(
            array,
            json_pack("{so ss so si sb sb}", "name", printable_json(unit ?: measure_name(measure)),
                      "key", is_weight ? profile_mode_name(weight) : "samples", "unit",
                      printable_json(unit ?: measure_unit(measure)), "hue",
                      flame_graph_hue(measure), "isOffered",
                      html_offers(measures, profile, measure), "isTimed", is_timed));
    }
    return array;
}

static json_t *gaps_json(const struct profile *profile)
{
    json_t *array = json_array();
    VEC_FOREACH (gap, &profile->gaps)
        json_array_append_new(array, json_pack("{sI sI}", "at", (json_int_t)gap->at_ns, "length",
                                               (json_int_t)gap->length_ns));
    return array;
}

static json_t *events_json(const struct notices *notices)
{
    json_t *array = json_array();
    VEC_FOREACH (notice, &notices->all) {
        if (notice_has_time(notice))
            json_array_append_new(array, json_pack("{ss sI sI}", "name", notice_lead(notice),
                                                   "from", (json_int_t)notice->from_ns, "to",
                                                   (json_int_t)notice->to_ns));
    }
    return array;
}

/**
 * Functions of one name share a label, which has the module of the first. A frame in any other
 * module is written as a negative number, which counts from -1 into a list of [label, module].
 */
struct elsewhere {
    json_t *list;
    struct int_map by_label_and_module;
};

typedef VEC(int64_t) frame_list;

static int64_t frame_number(const struct labels *labels, uint32_t label, uint32_t module,
                            struct elsewhere *elsewhere)
{
    uint64_t key = (uint64_t)label << 32 | module, number;
    if (int_map_get(&elsewhere->by_label_and_module, key, &number))
        return (int64_t)number;
    const char *raw = module == PROFILE_NONE
                          ? NULL
                          : profile_module_name(&labels->profile->catalog->modules.items[module]);
    AUTO_FREE char *name = raw ? text_printable(raw) : NULL;
    int64_t frame = label;
    if (strcmp(name ?: "", labels->all.items[label].module ?: "") != 0) {
        json_array_append_new(elsewhere->list, json_pack("[i s?]", label, name));
        frame = -(int64_t)json_array_size(elsewhere->list);
    }
    int_map_put(&elsewhere->by_label_and_module, key, (uint64_t)frame);
    return frame;
}

/** Outermost first. */
static void list_frames(const struct labels *labels, const struct profile_stack *whole,
                        struct elsewhere *elsewhere, frame_list *frames)
{
    const struct profile *profile = labels->profile;
    struct profile_stack stack = labels->no_kernel ? profile_user_stack(profile, whole) : *whole;
    AUTO_VEC label_path path = {0};
    labels_append_stack(labels, &stack, &path);
    frames->count = 0;
    VEC_FOREACH (label, &path)
        VEC_PUSH(frames, *label);
    size_t next = frames->count;
    for (size_t level = 0; level < stack.depth; level++) {
        uint32_t location = profile->stack_locations.items[stack.first_location + level];
        uint32_t module = profile->catalog->locations.items[location].module;
        const uint32_t *range = &labels->first_of_location[location];
        for (uint32_t i = range[0]; next && i < range[1]; i++) {
            next--;
            frames->items[next] = frame_number(labels, path.items[next], module, elsewhere);
        }
    }
}

/** What the table of threads says of a stack: where it runs, where it waits and who allocates. */
static void write_places(FILE *out, struct labels *labels, const struct profile_stack *stack)
{
    double cpu_ns = measure_stack(MEASURE_CPU, stack), wall_ns = measure_stack(MEASURE_WALL, stack);
    uint32_t leaf = labels_user_leaf(labels, stack), wait = leaf, allocator = leaf;
    if (profile_known(stack->weights[WEIGHT_CPU]) && cpu_ns < wall_ns * WAITING_SHARE) {
        AUTO_FREE char *site = activity_call_site(labels, stack);
        AUTO_FREE char *text = mem_printf("waiting in %s", site);
        wait = labels_add_marker(labels, text);
    }
    if (stack->weights[WEIGHT_ALLOC] > 0 || stack->weights[WEIGHT_LIVE] > 0)
        allocator = activity_allocating_label(labels, stack);
    fprintf(out, ",[%u,%u,%u]", leaf, wait, allocator);
}

/** Each is [thread, weights, frames shared with the stack before, further frames, any places]. */
static void write_stacks(FILE *out, struct labels *labels, const struct html_measures *measures,
                         struct elsewhere *elsewhere)
{
    AUTO_VEC frame_list previous = {0}, frames = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        fprintf(out, "%s[%u,", previous.count ? ",\n" : "\n", stack->thread);
        for (enum measure measure = measures->first; measure <= measures->last; measure++)
            fprintf(out, "%c%.15g", measure == measures->first ? '[' : ',',
                    measure_stack(measure, stack));
        list_frames(labels, stack, elsewhere, &frames);
        size_t shared = 0;
        while (shared < MIN(frames.count, previous.count) &&
               frames.items[shared] == previous.items[shared])
            shared++;
        fprintf(out, "],%zu,[", shared);
        for (size_t i = shared; i < frames.count; i++)
            fprintf(out, "%s%" PRId64, i > shared ? "," : "", frames.items[i]);
        fputc(']', out);
        if (history_is_known(&labels->profile->history))
            write_places(out, labels, stack);
        fputc(']', out);
        previous.count = 0;
        VEC_APPEND(&previous, frames.items, frames.count);
    }
}

/** Each is [start and length in microseconds, stack, state, count, weights up to the last]. */
static void write_samples(FILE *out, const struct history *history)
{
    VEC_FOREACH (sample, &history->samples) {
        fprintf(out, "%s[%" PRId64 ",%" PRId64 ",%u,%d,%" PRId64,
                sample == history->samples.items ? "\n" : ",\n",
                (int64_t)(sample->start_ns / NS_PER_US),
                (int64_t)MAX(sample->length_ns / NS_PER_US, 1), sample->stack, (int)sample->state,
                MAX(sample->count, 0));
        int count = WEIGHT_COUNT;
        while (count && sample->weights[count - 1] <= 0)
            count--;
        for (int weight = 0; weight < count; weight++)
            fprintf(out, ",%" PRId64, MAX(sample->weights[weight], 0));
        fputc(']', out);
    }
}

static json_t *states_json(void)
{
    json_t *array = json_array();
    for (enum thread_state state = THREAD_STATE_UNKNOWN; state <= THREAD_EXITED; state++)
        json_array_append_new(array, json_text(thread_state_name(state)));
    return array;
}

static json_t *time_json(const struct profile *profile, const struct notices *notices,
                         int64_t axis_ns)
{
    bool is_timed = history_is_known(&profile->history);
    if (is_timed && profile->duration_ns > 0)
        axis_ns = profile->duration_ns;
    return json_pack("{sI so so so so so}", "length", (json_int_t)axis_ns, "start",
                     json_known(profile_time_of_day(profile, 0)), "resolution",
                     is_timed ? json_integer(profile->history.resolution_ns) : json_null(), "gaps",
                     gaps_json(profile), "events", events_json(notices), "states", states_json());
}

void html_data_write(FILE *out, struct labels *labels, const struct html_measures *measures,
                     const struct notices *notices, const struct report_options *options)
{
    const struct profile *profile = labels->profile;
    struct elsewhere elsewhere = {.list = json_array()};
    fputs("<script id=\"profile\" type=\"application/json\">{\"stacks\":[", out);
    write_stacks(out, labels, measures, &elsewhere);
    int_map_free(&elsewhere.by_label_and_module);
    fputs("],\"samples\":[", out);
    write_samples(out, &profile->history);
    fputs("],\n", out);

    int64_t axis_ns = MAX(profile->duration_ns, 1);
    json_t *threads = json_array();
    for (size_t i = 0; i < profile->threads.count; i++)
        json_array_append_new(threads, thread_json(labels, i, &axis_ns));
    json_auto_t *data = json_pack(
        "{so si sb sb sb sb so so so so so so}", "measures", measures_json(profile, measures),
        "measure", measures->shown - measures->first, "reverse", options->reverse, "inverted",
        options->inverted, "byThread", options->per_thread, "isForeign",
        profile_is_foreign(profile), "time", time_json(profile, notices, axis_ns), "processes",
        processes_json(labels), "threads", threads, "deadlocked", deadlocked_json(profile),
        "labels", labels_json(labels), "elsewhere", elsewhere.list);
    json_dump_callback(data, write_without_markup, out, JSON_COMPACT | JSON_EMBED);
    fputs("}</script>\n", out);
}
