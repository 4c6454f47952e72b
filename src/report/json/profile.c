/* The JSON report. It is written entry by entry, so that it needs little memory at any size. */
#include "report/json/profile.h"

#include "report/bulk.h"
#include "report/json/waits.h"
#include "report/labels.h"
#include "report/measure.h"
#include "report/notices.h"
#include "report/times.h"
#include "report/usage.h"
#include "util/text_stream.h"

static json_t *process_json(const struct profile_process *process)
{
    json_t *object = json_object();
    set(object, "host", json_text(process->host));
    set(object, "pid", json_known(process->pid));
    set(object, "ns_pid", json_known(process->ns_pid));
    set(object, "name", json_text(process->name));
    set(object, "command_line", json_text(process->command_line));
    set(object, "execs", json_known(process->generation));
    set(object, "observed_ns", json_known(process->observed_ns));
    set(object, "cpu_ns", json_known(process->cpu_ns));
    set(object, "unseen_children_cpu_ns", json_known(process->unseen_children_cpu_ns));
    set(object, "rss_bytes",
        json_pack("{so so}", "start", json_known(process->rss_start_bytes), "end",
                  json_known(process->rss_end_bytes)));
    set(object, "peak_rss_bytes", json_known(process->rss_peak_bytes));
    set(object, "heap_bytes",
        json_pack("{so so}", "start", json_known(process->heap_start_bytes), "end",
                  json_known(process->heap_end_bytes)));
    set(object, "throttled_ns", json_known(process->throttled_ns));
    set(object, "alloc_source", json_text(process->alloc_source));
    set(object, "alloc_unavailable", json_finding(process->alloc_unavailable));
    set(object, "alloc_site_samples", json_known(process->alloc_site_samples));
    set(object, "site_source", json_text(process->site_source));
    set(object, "sites_unavailable", json_finding(process->sites_unavailable));
    set(object, "live_samples", json_known(process->live_samples));
    set(object, "probed_calls", json_known(process->probed_calls));
    set(object, "probe_cost_ns", json_known(process->probe_cost_ns));
    set(object, "locks_checked", json_finding(process->locks_checked));
    set(object, "locks_unchecked", json_finding(process->locks_unchecked));
    return object;
}

static json_t *alloc_json(const struct profile_alloc *alloc)
{
    if (!profile_known(alloc->total_bytes) && !profile_known(alloc->bytes))
        return json_null();
    json_t *object = json_object();
    set(object, "bytes", json_known(alloc->bytes));
    set(object, "freed_bytes", json_known(alloc->freed_bytes));
    set(object, "count", json_known(alloc->count));
    set(object, "total_bytes", json_known(alloc->total_bytes));
    set(object, "soh_bytes", json_known(alloc->soh_bytes));
    set(object, "uoh_bytes", json_known(alloc->uoh_bytes));
    return object;
}

static json_t *thread_json(const struct profile *profile, const struct profile_thread *thread,
                           double samples)
{
    json_t *object = owned_object(profile, thread->process);
    set(object, "tid", json_known(thread->tid));
    set(object, "ns_tid", json_known(thread->ns_tid));
    set(object, "name", json_text(thread->name));
    set(object, "runtime_name", json_text(thread->runtime_name));
    set(object, "samples", json_amount(samples));
    set(object, "cpu_ns", json_known(thread->cpu_ns));
    set(object, "system_ns", json_known(thread->system_ns));
    set(object, "minor_faults", json_known(thread->minor_faults));
    set(object, "major_faults", json_known(thread->major_faults));
    set(object, "unplaced_cpu_ns", json_known(thread->unplaced_cpu_ns));
    set(object, "run_delay_ns", json_known(thread->run_delay_ns));
    set(object, "state", json_text(thread_state_name(thread->state)));
    set(object, "wait", wait_json(&thread->wait));
    set(object, "waited_ns", json_known(thread->wait.waited_ns));
    set(object, "blocked_ns", json_known(thread->blocked_ns));
    set(object, "last_stack_index",
        thread->last_stack == PROFILE_NONE ? json_null() : json_integer(thread->last_stack));
    set(object, "holds_gil",
        profile_known(thread->holds_gil) ? json_boolean(thread->holds_gil) : json_null());
    set(object, "alloc", alloc_json(&thread->alloc));
    return object;
}

static json_t *module_json(const struct profile_module *module)
{
    return json_pack("{so so so}", "path", json_text(module->path), "build_id",
                     json_text(module->build_id), "found_in", json_text(module->found_in));
}

static json_t *stack_fields_json(const struct profile *profile, const struct profile_stack *stack)
{
    const struct profile_thread *thread = &profile->threads.items[stack->thread];
    json_t *object = owned_object(profile, thread->process);
    set(object, "tid", json_known(thread->tid));
    /* A foreign file does not say whether its stacks are whole. */
    bool foreign = profile_thread_is_foreign(profile, thread) && !stack->incomplete_reason;
    set(object, "complete", foreign ? json_null() : json_boolean(!stack->incomplete_reason));
    set(object, "incomplete_reason", json_finding(stack->incomplete_reason));
    set(object, "samples", json_amount(stack->samples));
    set(object, "cpu_ns", json_known(stack->weights[WEIGHT_CPU]));
    set(object, "system_ns", json_known(stack->system_ns));
    set(object, "wall_ns", json_known(stack->weights[WEIGHT_WALL]));
    set(object, "alloc_bytes", json_known(stack->weights[WEIGHT_ALLOC]));
    set(object, "live_bytes", json_known(stack->weights[WEIGHT_LIVE]));
    return object;
}

static json_t *creator_json(const struct profile *profile, uint32_t index, bool no_inline)
{
    if (index == PROFILE_NONE)
        return json_null();
    const struct profile_location *location = &profile->catalog->locations.items[index];
    size_t count;
    const struct profile_frame *frames = location_frames(profile, location, no_inline, &count);
    return frame_json(profile, location, count ? frames : &(struct profile_frame){0});
}

static json_t *goroutine_fields_json(const struct profile *profile,
                                     const struct profile_goroutines *group, bool no_inline)
{
    json_t *object = owned_object(profile, group->process);
    set(object, "count", json_known(group->count));
    set(object, "state", json_text(group->state));
    set(object, "system", json_boolean(group->is_system));
    set(object, "lowest_id", json_known(group->lowest_id));
    set(object, "waited_ns", json_known(group->waited_ns));
    set(object, "complete", json_boolean(!group->incomplete_reason));
    set(object, "incomplete_reason", json_finding(group->incomplete_reason));
    set(object, "created_by", creator_json(profile, group->created_by, no_inline));
    return object;
}

static json_t *quality_json(const struct profile *profile)
{
    const struct profile_quality *quality = &profile->quality;
    struct sample_totals totals = sample_totals(profile, MEASURE_SAMPLES);
    json_t *object = json_object();
    set(object, "samples", json_amount(totals.samples));
    set(object, "incomplete_stacks",
        profile_is_partly_foreign(profile) ? json_null()
                                           : json_integer(round_to_int64(totals.incomplete)));
    set(object, "unnamed_frames", json_integer(round_to_int64(totals.unnamed_frames)));
    set(object, "missed_ticks", json_known(quality->missed_ticks));
    set(object, "stops", json_known(quality->stops));
    set(object, "disturbed_calls", json_known(quality->disturbed_calls));
    set(object, "pause_ns",
        json_pack("{so so so so}", "p50", json_known(quality->pause_p50_ns), "p99",
                  json_known(quality->pause_p99_ns), "max", json_known(quality->pause_max_ns),
                  "total", json_known(quality->pause_total_ns)));
    return object;
}

static void write_field(FILE *out, const char *key, json_t *value)
{
    fprintf(out, ",\n  \"%s\": ", key);
    json_write(out, value);
}

static void write_threads(FILE *out, const struct profile *profile)
{
    AUTO_FREE double *samples = mem_alloc(profile->threads.count, sizeof(double));
    VEC_FOREACH (stack, &profile->stacks)
        samples[stack->thread] += stack->samples;
    struct array array = array_begin(out, "threads");
    for (size_t i = 0; i < profile->threads.count; i++)
        json_write(array_next(&array),
                   thread_json(profile, &profile->threads.items[i], samples[i]));
    array_end(&array);
}

static void write_stacks(FILE *out, const struct profile *profile, bool no_inline)
{
    AUTO(frame_writer_free)
    struct frame_writer writer = frame_writer_new(profile, no_inline);
    struct array array = array_begin(out, "stacks");
    VEC_FOREACH (stack, &profile->stacks)
        write_with_frames(array_next(&array), &writer, stack_fields_json(profile, stack),
                          profile->stack_locations.items, stack->first_location, stack->depth);
    array_end(&array);
    write_waits(out, &writer);
    array = array_begin(out, "goroutines");
    VEC_FOREACH (group, &profile->goroutines)
        write_with_frames(array_next(&array), &writer,
                          goroutine_fields_json(profile, group, no_inline), group->locations.items,
                          0, group->locations.count);
    array_end(&array);
}

static json_t *finding_json(const struct notice *notice)
{
    bool has_time = notice_has_time(notice);
    json_t *object = json_pack("{ss so}", "kind", notice->word, "text", json_text(notice->text));
    set(object, "pid", json_known(notice->pid ?: PROFILE_UNKNOWN));
    set(object, "tid", json_known(notice->tid ?: PROFILE_UNKNOWN));
    set(object, "from_ns", json_known(has_time ? notice->from_ns : PROFILE_UNKNOWN));
    set(object, "to_ns", json_known(has_time ? notice->to_ns : PROFILE_UNKNOWN));
    return object;
}

static void write_notices(FILE *out, const struct profile *profile,
                          const struct report_options *options)
{
    AUTO_NOTICES struct notices notices = {0};
    notices_collect_of_whole(profile, options, &notices);
    struct array array = array_begin(out, "findings");
    VEC_FOREACH (notice, &notices.all)
        json_write(array_next(&array), finding_json(notice));
    array_end(&array);
    array = array_begin(out, "warnings");
    VEC_FOREACH (notice, &notices.all) {
        if (notice->kind >= NOTICE_SLOWED)
            json_write(array_next(&array), json_text(notice->text));
    }
    array_end(&array);
}

static json_t *trigger_json(const struct profile *profile)
{
    const struct profile_trigger *trigger = &profile->trigger;
    if (!trigger->condition)
        return json_null();
    json_t *time = profile_known(trigger->time_ns)
                       ? json_string(times_utc_text(trigger->time_ns).text)
                       : json_null();
    return json_pack("{so so so so so}", "condition", json_text(trigger->condition), "pid",
                     json_known(trigger->pid), "tid", json_known(trigger->tid), "time", time,
                     "offset_ns", json_integer(profile_trigger_offset(profile)));
}

struct error *report_write_json(FILE *out, const struct profile *profile,
                                const struct report_options *options)
{
    TRY(bulk_check_stacks(profile));
    fprintf(out, "{\n  \"schema_version\": %d", JSON_SCHEMA_VERSION);
    write_field(out, "duration_ns", json_known(profile->duration_ns));
    write_field(out, "start_time", json_time(profile->start_time_ns));
    write_field(out, "ended_by", json_text(profile_ending_name(profile->ended_by)));
    write_field(out, "frequency_hz", json_known(profile->frequency_hz));
    write_field(out, "time_resolution_ns", json_known(profile->history.resolution_ns));
    write_field(out, "trigger", trigger_json(profile));

    struct array array = array_begin(out, "processes");
    VEC_FOREACH (process, &profile->processes)
        json_write(array_next(&array), process_json(process));
    array_end(&array);
    write_threads(out, profile);
    array = array_begin(out, "modules");
    VEC_FOREACH (module, &profile->catalog->modules)
        json_write(array_next(&array), module_json(module));
    array_end(&array);
    write_stacks(out, profile, options->no_inline);
    array = array_begin(out, "deadlocks");
    VEC_FOREACH (deadlock, &profile->deadlocks)
        json_write(array_next(&array), deadlock_json(profile, deadlock));
    array_end(&array);

    write_field(out, "quality", quality_json(profile));
    write_notices(out, profile, options);
    fputs("\n}\n", out);
    return NULL;
}

/* Within a string, a line break is escaped. */
void report_write_json_line(FILE *out, const struct profile *profile,
                            const struct report_options *options)
{
    struct text_stream stream;
    error_free(report_write_json(text_stream_open(&stream), profile, options));
    AUTO_FREE char *document = text_stream_close(&stream);
    for (char *rest = document, *line; (line = strsep(&rest, "\n"));)
        fputs(line + strspn(line, " "), out);
    fputc('\n', out);
}
