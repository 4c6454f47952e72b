#include "report/json/trace.h"

#include <inttypes.h>

#include "report/bulk.h"
#include "report/chronicle.h"
#include "report/json/value.h"
#include "report/summary.h"
#include "report/times.h"

#define FIRST_SPARE_ID (1 << 22) /* no pid is that high */
/* Ticks can find a thread running between two samples of its clock. The calls in both go on. */
#define BRIDGED_TICKS 10
#define MAX_BYTES (4 * GIB)
#define MAX_STEPS 500000000 /* frames that are compared with those of the sample before */
#define EVENT_BYTES 60      /* without its name, roughly */

struct trace {
    FILE *out; /* NULL while its size is worked out */
    size_t bytes, steps;
    struct labels *labels;
    char **names;     /* of the labels, in JSON, as they are needed */
    size_t *lengths;  /* of those */
    int64_t pid, tid; /* of the thread being written */
    label_path open;  /* its slices that have begun */
    int64_t until_ns; /* how far they reach */
    uint32_t of_state[THREAD_EXITED + 1];
};

/** Ids repeat across hosts and over time, and a viewer would take their owners for one. */
struct id_space {
    struct int_map taken;
    int64_t spare;
};

static void id_space_free(struct id_space *space)
{
    int_map_free(&space->taken);
}

static int64_t claim_id(struct id_space *space, int64_t id)
{
    uint64_t unused;
    if (id <= 0 || id >= FIRST_SPARE_ID || int_map_get(&space->taken, id, &unused))
        return FIRST_SPARE_ID + space->spare++;
    int_map_put(&space->taken, id, 0);
    return id;
}

/** Leaves the event open for more members. */
static void begin_event(const struct trace *trace, char phase, int64_t time_ns)
{
    fprintf(trace->out,
            ",\n{\"ph\":\"%c\",\"pid\":%" PRId64 ",\"tid\":%" PRId64 ",\"ts\":%" PRId64
            ",\"name\":",
            phase, trace->pid, trace->tid, time_ns / NS_PER_US);
}

static void write_name(const struct trace *trace, const char *what, const char *name)
{
    if (!trace->out)
        return;
    AUTO_FREE char *printable = text_printable(name ?: "");
    begin_event(trace, 'M', 0);
    fprintf(trace->out, "\"%s\",\"args\":{\"name\":", what);
    json_write(trace->out, json_string(printable));
    fputs("}}", trace->out);
}

static void write_slice_edge(struct trace *trace, char phase, uint32_t label, int64_t time_ns)
{
    if (!trace->names[label]) {
        json_auto_t *name = json_text(labels_marked_text(trace->labels, label));
        trace->names[label] = json_dumps(name, JSON_DUMP_FLAGS);
        trace->lengths[label] = strlen(trace->names[label]);
    }
    trace->bytes += EVENT_BYTES + trace->lengths[label];
    if (!trace->out)
        return;
    begin_event(trace, phase, time_ns);
    fprintf(trace->out, "%s}", trace->names[label]);
}

static void close_slices(struct trace *trace, size_t kept)
{
    while (trace->open.count > kept)
        write_slice_edge(trace, 'E', trace->open.items[--trace->open.count], trace->until_ns);
}

/** Samples are only so exact, so a call is not broken off for the slack between two of them. */
static void write_turn(struct trace *trace, const struct turn *turn, label_path *path)
{
    const struct profile *profile = trace->labels->profile;
    path->count = 0;
    labels_append_stack(trace->labels, &profile->stacks.items[turn->sample->stack], path);
    trace->steps += path->count;
    if (turn->sample->state != THREAD_RUNNING)
        VEC_PUSH(path, trace->of_state[turn->sample->state]);

    int64_t tick_ns = NS_PER_S / MAX(profile->frequency_hz, 1);
    int64_t slack_ns = MAX(profile->history.resolution_ns, tick_ns);
    int64_t hole_ns = turn->from_ns - trace->until_ns;
    size_t bridged = hole_ns / BRIDGED_TICKS <= slack_ns ? MIN(path->count, trace->open.count) : 0;
    size_t shared = labels_shared_length(path->items, trace->open.items, bridged);
    if (hole_ns <= slack_ns)
        trace->until_ns = turn->from_ns;
    close_slices(trace, shared);
    for (size_t i = shared; i < path->count; i++)
        write_slice_edge(trace, 'B', *VEC_PUSH(&trace->open, path->items[i]), turn->from_ns);
    trace->until_ns = turn->to_ns;
}

static struct error *check_size(const struct trace *trace)
{
    if (trace->bytes > MAX_BYTES)
        return bulk_refuse_timeline(text_bytes(MAX_BYTES).text, "");
    if (trace->steps > MAX_STEPS)
        return bulk_refuse_timeline(text_count(MAX_STEPS).text, " frames");
    return NULL;
}

/** Another tool's file has no waits, and may have only counts. */
static enum measure measure_of_turns(const struct profile *profile)
{
    return profile_has_weight(profile, WEIGHT_WALL) ? MEASURE_WALL
                                                    : measure_choose(profile, WEIGHT_CPU);
}

static struct error *write_threads(struct trace *trace)
{
    trace->bytes = trace->steps = 0;
    trace->until_ns = 0;
    const struct profile *profile = trace->labels->profile;
    AUTO(id_space_free) struct id_space pids = {0}, tids = {0};
    AUTO_FREE int64_t *pid_of = mem_alloc(profile->processes.count + 1, sizeof(int64_t));
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        trace->pid = trace->tid = pid_of[i] = claim_id(&pids, process->pid);
        write_name(trace, "process_name",
                   trace->pid == process->pid
                       ? process->name
                       : labels_text(trace->labels, trace->labels->of_process[i]));
    }

    AUTO_CHRONICLE struct chronicle chronicle = chronicle_of(profile, measure_of_turns(profile));
    AUTO_VEC turn_list turns = {0};
    AUTO_VEC label_path path = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        TRY(chronicle_take_turns(chronicle_thread(&chronicle, i), &turns));
        if (!turns.count)
            continue;
        trace->pid = thread->process == PROFILE_NONE ? 0 : pid_of[thread->process];
        trace->tid = claim_id(&tids, thread->tid);
        AUTO_FREE char *title = thread_title(thread);
        write_name(trace, "thread_name",
                   trace->tid == thread->tid ? profile_thread_name(thread) : title);
        VEC_FOREACH (turn, &turns) {
            write_turn(trace, turn, &path);
            TRY(check_size(trace));
        }
        close_slices(trace, 0);
        TRY(check_size(trace));
    }
    return NULL;
}

/** The trigger and a burst or stall, as marks across all threads. */
static void write_marks(struct trace *trace)
{
    AUTO_NOTICES struct notices notices = {0};
    notices_collect(trace->labels, MEASURE_WALL, &notices);
    trace->pid = trace->tid = 0;
    VEC_FOREACH (notice, &notices.all) {
        if (!notice_has_time(notice))
            continue;
        begin_event(trace, 'i', notice->from_ns);
        fprintf(trace->out, "\"%s\",\"s\":\"g\",\"args\":{\"text\":", notice_lead(notice));
        json_write(trace->out, json_text(notice->text));
        fputs("}}", trace->out);
    }
}

static struct error *write_document(struct trace *trace, const char *title)
{
    const struct profile *profile = trace->labels->profile;
    AUTO_FREE char *subject = summary_subject(profile);
    fputs("{\"displayTimeUnit\":\"ms\",\"traceEvents\":[\n"
          "{\"ph\":\"M\",\"pid\":0,\"tid\":0,\"ts\":0,\"name\":\"attach-prof\",\"args\":",
          trace->out);
    json_write(trace->out, json_pack("{so ss}", "title", json_text(title ?: subject), "start_time",
                                     times_utc_text(profile->start_time_ns).text));
    fputc('}', trace->out);
    TRY(write_threads(trace));
    write_marks(trace);
    fputs("\n]}\n", trace->out);
    return NULL;
}

struct error *report_write_trace(FILE *out, const struct profile *profile,
                                 const struct report_options *options)
{
    TRY(times_require(profile, ERROR_EMPTY));
    if (!profile->history.samples.count)
        return error_hint(error_new(ERROR_EMPTY, "there are no samples"), "record for longer");
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    struct trace trace = {.labels = labels};
    for (enum thread_state state = 0; state <= THREAD_EXITED; state++) {
        AUTO_FREE char *marker = mem_printf("[%s]", thread_state_name(state) ?: "waiting");
        trace.of_state[state] = labels_add_marker(labels, marker);
    }
    AUTO_FREE char **names = trace.names = mem_alloc(labels->all.count, sizeof(char *));
    AUTO_FREE size_t *lengths = mem_alloc(labels->all.count, sizeof(size_t));
    trace.lengths = lengths;

    struct error *error = write_threads(&trace);
    trace.out = out;
    error = error ?: write_document(&trace, options->title);
    for (size_t i = 0; i < labels->all.count; i++)
        free(names[i]);
    VEC_FREE(&trace.open);
    return error;
}
