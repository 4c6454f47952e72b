/* speedscope's file format: one sampled profile for each thread that has weight. */
#include "report/json/speedscope.h"

#include "report/bulk.h"
#include "report/chronicle.h"
#include "report/emptiness.h"
#include "report/json/value.h"
#include "report/summary.h"

#define MAX_FRAMES 200000000 /* about 1 GB, which is more than the viewer loads */

struct weighed_stack {
    uint32_t stack;
    double weight;
};

struct thread_stacks {
    uint32_t thread;
    double weight;
    VEC(struct weighed_stack) stacks;
};

static int compare_threads(const void *left, const void *right)
{
    const struct thread_stacks *a = left, *b = right;
    return COMPARE(b->weight, a->weight) ?: COMPARE(a->thread, b->thread);
}

static void write_thread(FILE *out, const struct labels *labels, enum measure measure,
                         const struct thread_stacks *thread)
{
    AUTO_FREE char *name = labels_thread_in_process(labels, thread->thread);
    fprintf(out, "{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":",
            measure == MEASURE_SAMPLES ? "none" : measure_unit(measure));
    json_write(out, json_text(name));
    fprintf(out, ",\"startValue\":0,\"endValue\":%.17g,\"weights\":[", thread->weight);
    VEC_FOREACH (entry, &thread->stacks)
        fprintf(out, "%s%.17g", entry == thread->stacks.items ? "" : ",", entry->weight);
    fputs("],\"samples\":[", out);
    AUTO_VEC label_path path = {0};
    VEC_FOREACH (entry, &thread->stacks) {
        path.count = 0;
        labels_append_stack(labels, &labels->profile->stacks.items[entry->stack], &path);
        fputs(entry == thread->stacks.items ? "\n[" : ",\n[", out);
        for (size_t i = 0; i < path.count; i++)
            fprintf(out, "%s%u", i ? "," : "", path.items[i]);
        fputc(']', out);
    }
    fputs("]}", out);
}

static void append(struct thread_stacks *threads, const struct profile *profile, uint32_t stack,
                   double weight)
{
    struct thread_stacks *thread = &threads[profile->stacks.items[stack].thread];
    size_t count = thread->stacks.count;
    thread->thread = profile->stacks.items[stack].thread;
    thread->weight += weight;
    if (count && thread->stacks.items[count - 1].stack == stack)
        thread->stacks.items[count - 1].weight += weight;
    else if (weight > 0)
        VEC_PUSH(&thread->stacks, (struct weighed_stack){stack, weight});
}

/** In order of time, if the profile knows that. */
static void list_stacks(struct thread_stacks *threads, const struct profile *profile,
                        enum measure measure)
{
    if (!chronicle_covers(profile, measure)) {
        for (size_t i = 0; i < profile->stacks.count; i++)
            append(threads, profile, i, measure_stack(measure, &profile->stacks.items[i]));
        return;
    }
    AUTO_CHRONICLE struct chronicle chronicle = chronicle_of(profile, measure);
    for (size_t thread = 0; thread < profile->threads.count; thread++) {
        struct sample_sequence samples = chronicle_thread(&chronicle, thread);
        for (size_t i = 0; i < samples.count; i++)
            append(threads, profile, samples.items[i]->stack,
                   measure_sample(measure, samples.items[i]));
    }
}

/** Each sample spells out its stack. */
static struct error *check_size(const struct labels *labels, const struct thread_stacks *threads)
{
    const struct profile *profile = labels->profile;
    AUTO_FREE size_t *depths = mem_alloc(profile->stacks.count + 1, sizeof(size_t));
    AUTO_VEC label_path path = {0};
    for (size_t i = 0; i < profile->stacks.count; i++) {
        path.count = 0;
        labels_append_stack(labels, &profile->stacks.items[i], &path);
        depths[i] = path.count;
    }
    size_t frames = 0;
    for (size_t i = 0; i < profile->threads.count; i++) {
        VEC_FOREACH (entry, &threads[i].stacks)
            frames += depths[entry->stack];
    }
    return frames > MAX_FRAMES ? bulk_refuse_timeline(text_count(MAX_FRAMES).text, " frames")
                               : NULL;
}

static void write_threads(FILE *out, const struct labels *labels, enum measure measure,
                          struct thread_stacks *threads)
{
    const struct profile *profile = labels->profile;
    qsort(threads, profile->threads.count, sizeof(*threads), compare_threads);
    for (size_t i = 0; i < profile->threads.count && threads[i].stacks.count; i++) {
        fputs(i ? ",\n" : "\n", out);
        write_thread(out, labels, measure, &threads[i]);
    }
}

static void write_start(FILE *out, const struct labels *labels, const char *title)
{
    AUTO_FREE char *subject = summary_subject(labels->profile);
    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"attach-prof\",\"activeProfileIndex\":0,\"name\":",
          out);
    json_write(out, json_text(title ?: subject));
    fputs(",\"shared\":{\"frames\":[", out);
    VEC_FOREACH (label, &labels->all) {
        fputs(label == labels->all.items ? "\n" : ",\n", out);
        json_write(out, json_pack("{ss ss*}", "name", label->text, "file", label->module));
    }
    fputs("]},\"profiles\":[", out);
}

struct error *report_write_speedscope(FILE *out, const struct profile *profile,
                                      const struct report_options *options)
{
    enum measure measure = measure_choose(profile, options->weight);
    TRY(emptiness_check(measure, profile));
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    AUTO_FREE struct thread_stacks *threads = mem_alloc(profile->threads.count, sizeof(*threads));
    list_stacks(threads, profile, measure);
    struct error *error = check_size(labels, threads);
    if (!error) {
        write_start(out, labels, options->title);
        write_threads(out, labels, measure, threads);
        fputs("]}\n", out);
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        VEC_FREE(&threads[i].stacks);
    return error;
}
