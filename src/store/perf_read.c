#include "store/perf_read.h"

#include "store/perf_events.h"
#include "store/perf_samples.h"

#define KERNEL_START UINT64_C(0xffff000000000000)
#define FAILED_UNWIND UINT64_MAX                 /* the address with which perf ends such a chain */
#define PERF_MAX_STACK 127                       /* its default, and the kernel's */
#define EARLIEST_DATE_NS (1000000000 * NS_PER_S) /* no machine has been up for that long */

struct perf_reader {
    struct profile *profile;
    struct perf_event_choice event;
    struct int_map modules, processes, threads;
    VEC(struct profile_frame) calls; /* of the location being read */
    VEC(uint32_t) stack;
    size_t frames;
};

static void reader_free(struct perf_reader *reader)
{
    int_map_free(&reader->modules);
    int_map_free(&reader->processes);
    int_map_free(&reader->threads);
    VEC_FREE(&reader->calls);
    VEC_FREE(&reader->stack);
}

/** NULL if it is empty. */
static const char *intern(struct profile *profile, struct slice text)
{
    if (!slice_length(text))
        return NULL;
    return string_pool_add_bytes(&profile->catalog->strings, text.start, slice_length(text));
}

static bool is_in_kernel(const struct perf_frame *frame)
{
    return slice_starts_with(frame->module, "[kernel.") ||
           (frame->address >= KERNEL_START && !slice_is(frame->module, "[vsyscall]"));
}

static uint32_t find_module(struct perf_reader *reader, const struct perf_frame *frame,
                            bool in_kernel)
{
    struct catalog *catalog = reader->profile->catalog;
    bool is_core =
        in_kernel && (!slice_length(frame->module) || slice_starts_with(frame->module, "[kernel."));
    const char *path = is_core ? catalog_intern(catalog, CATALOG_KERNEL_PATH)
                               : intern(reader->profile, frame->module);
    uint64_t index = path ? catalog->modules.count : PROFILE_NONE;
    if (path && !int_map_get(&reader->modules, (uintptr_t)path, &index)) {
        int_map_put(&reader->modules, (uintptr_t)path, index);
        catalog_add_module(catalog, &(struct profile_module){.path = path});
    }
    return index;
}

/**
 * The location of reader->calls, whose outermost is @frame. Addresses are kept only where there is
 * nothing else, since perf's version and options decide what they count from.
 */
static uint32_t locate(struct perf_reader *reader, const struct perf_frame *frame, bool in_kernel)
{
    struct catalog *catalog = reader->profile->catalog;
    struct profile_location location = {.module = find_module(reader, frame, in_kernel),
                                        .language = in_kernel ? LANGUAGE_KERNEL : LANGUAGE_UNKNOWN};
    if (!frame->has_symbol && location.module == PROFILE_NONE)
        return catalog_locate(catalog, PROFILE_NONE, frame->address, false);
    return catalog_locate_by_name(catalog, location, reader->calls.items, reader->calls.count);
}

/** Fill reader->stack. Returns how many of its locations are in the kernel. */
static size_t locate_frames(struct perf_reader *reader, const struct perf_frame *frames,
                            size_t count)
{
    size_t kernel_depth = 0;
    reader->stack.count = reader->calls.count = 0;
    for (const struct perf_frame *frame = frames; frame < frames + count; frame++) {
        VEC_PUSH(&reader->calls,
                 (struct profile_frame){intern(reader->profile, frame->function),
                                        intern(reader->profile, frame->file), frame->line, false});
        /* perf marks the outermost too, if its symbol and its debug information differ in name. */
        if (frame->is_inlined && frame + 1 < frames + count && frame[1].address == frame->address)
            continue;
        /* Behind the first frame of the program, a high address is mere garbage. */
        bool in_kernel = kernel_depth == reader->stack.count && is_in_kernel(frame);
        kernel_depth += in_kernel;
        VEC_PUSH(&reader->stack, locate(reader, frame, in_kernel));
        reader->calls.count = 0;
    }
    return kernel_depth;
}

/** Fill reader->stack. Returns why it is incomplete, or FINDING_TEXT if nothing says that it is. */
static enum finding_kind take_stack(struct perf_reader *reader, const struct perf_sample *sample)
{
    const struct perf_frame *frames = sample->frames.items;
    size_t count = sample->frames.count;
    bool has_failed = count && frames[count - 1].address == FAILED_UNWIND;
    size_t kernel_depth = locate_frames(reader, frames, count - has_failed);
    size_t depth = reader->stack.count;
    if (!sample->has_chain)
        return FINDING_STACK_NOT_RECORDED;
    if (sample->is_unended)
        return FINDING_FILE_CUT_SHORT;
    if (depth == PERF_MAX_STACK || depth - kernel_depth == PERF_MAX_STACK)
        return FINDING_STACK_PERF_LIMIT;
    if (has_failed || !count)
        return FINDING_STACK_PERF_FAILED;
    const struct perf_frame *outermost = &frames[count - 1];
    bool is_lost = outermost->is_unmapped && !slice_length(outermost->function);
    return is_lost && kernel_depth < depth ? FINDING_STACK_UNKNOWN_CODE : FINDING_TEXT;
}

static uint32_t find_process(struct perf_reader *reader, int64_t pid)
{
    struct profile *profile = reader->profile;
    uint64_t index = PROFILE_NONE;
    if (profile_known(pid) && !int_map_get(&reader->processes, pid, &index)) {
        index = profile_add_process(profile);
        int_map_put(&reader->processes, pid, index);
        profile->processes.items[index].pid = pid;
        profile->processes.items[index].is_foreign = true;
    }
    return index;
}

/** Threads without ids are told apart by name. Others go by their latest. */
static uint32_t find_thread(struct perf_reader *reader, const struct perf_heading *heading)
{
    struct profile *profile = reader->profile;
    const char *name = intern(profile, heading->name);
    bool has_tid = profile_known(heading->tid);
    uint32_t process = find_process(reader, has_tid ? heading->pid : PROFILE_UNKNOWN);
    uint64_t key = has_tid ? (uint64_t)process << 32 | (uint64_t)heading->tid << 1 | 1
                           : (uint64_t)(uintptr_t)name << 1;
    uint64_t index;
    if (!int_map_get(&reader->threads, key, &index)) {
        index = profile_add_thread(profile, process);
        int_map_put(&reader->threads, key, index);
        profile->threads.items[index].tid = heading->tid;
    }
    profile->threads.items[index].name = name;
    if (process != PROFILE_NONE && heading->tid == heading->pid)
        profile->processes.items[process].name = name;
    return index;
}

static void add_weight(struct perf_reader *reader, uint32_t index,
                       const struct perf_heading *heading)
{
    struct profile *profile = reader->profile;
    const struct perf_event_choice *event = &reader->event;
    struct timed_sample timed = {.length_ns = 1,
                                 .stack = index,
                                 .state = THREAD_RUNNING,
                                 .count = 1,
                                 .weights = PROFILE_UNKNOWN_WEIGHTS,
                                 .system_ns = PROFILE_UNKNOWN};
    if (event->is_clock)
        timed.weights[WEIGHT_CPU] = heading->period;
    else if (event->has_periods)
        timed.count = heading->period;
    struct profile_stack *stack = &profile->stacks.items[index];
    stack->samples += (double)timed.count;
    profile_accumulate(&stack->weights[WEIGHT_CPU], timed.weights[WEIGHT_CPU]);
    profile_accumulate(&profile->threads.items[stack->thread].cpu_ns, timed.weights[WEIGHT_CPU]);
    if (!event->has_times)
        return;
    int64_t length_ns = event->is_clock ? heading->period : 0;
    timed.start_ns = heading->time_ns - length_ns - event->start_ns;
    timed.length_ns = MAX(length_ns, 1);
    history_add(&profile->history, timed, profile->stacks.count);
}

static struct error *add_sample(struct perf_reader *reader, const struct perf_sample *sample)
{
    struct profile *profile = reader->profile;
    VEC_FOREACH (frame, &sample->frames)
        TRY(read_check_name(slice_length(frame->function) + slice_length(frame->module) +
                            slice_length(frame->file)));
    const struct finding reason = {.kind = take_stack(reader, sample)};
    uint32_t thread = find_thread(reader, &sample->heading);
    size_t known = profile->stacks.count;
    uint32_t stack = profile_find_stack(profile, thread, reader->stack.items, reader->stack.count,
                                        reason.kind == FINDING_TEXT ? NULL : &reason);
    add_weight(reader, stack, &sample->heading);
    if (stack < known)
        return NULL;
    TRY(read_check_limit(profile->threads.count, READ_MAX_THREADS, "threads"));
    TRY(read_check_limit(profile->catalog->frames.count, READ_MAX_ENTRIES, "functions"));
    return read_check_stack(profile, reader->stack.items, reader->stack.count, &reader->frames);
}

static void finish(struct perf_reader *reader, const struct perf_samples *samples)
{
    struct profile *profile = reader->profile;
    const struct perf_event_choice *event = &reader->event;
    const char *host = intern(profile, samples->host);
    int64_t cpu_ns = 0;
    VEC_FOREACH (process, &profile->processes)
        process->host = host;
    VEC_FOREACH (thread, &profile->threads)
        profile_accumulate(&cpu_ns, thread->cpu_ns);
    if (cpu_ns > 0)
        profile->frequency_hz = MAX((event->samples * NS_PER_S + cpu_ns / 2) / cpu_ns, 1);
    if (samples->is_cut)
        profile_note(profile, &(struct finding){.kind = FINDING_FILE_CUT_SHORT});
    if (samples->lost_samples)
        profile_note(profile,
                     &(struct finding){FINDING_PERF_LOST, .values = {samples->lost_samples}});
    if (!event->has_times)
        return;
    profile->duration_ns = event->end_ns - event->start_ns;
    history_clip(&profile->history, profile->duration_ns);
    int64_t start_ns = event->start_ns + (profile_known(samples->epoch_ns) ? samples->epoch_ns : 0);
    if (start_ns >= EARLIEST_DATE_NS)
        profile->start_time_ns = start_ns;
}

struct error *perf_read(struct slice text, const char *event, struct profile *profile)
{
    AUTO(reader_free) struct perf_reader reader = {.profile = profile};
    VEC_RESERVE(&reader.stack, 1);
    TRY(perf_events_choose(text, event, profile, &reader.event));
    if (reader.event.has_times)
        profile->history.resolution_ns = HISTORY_FINEST_NS;
    AUTO(perf_samples_free) struct perf_samples samples = perf_samples_of(text, false);
    struct slice chosen = reader.event.name;
    for (bool found;;) {
        TRY(perf_samples_next(&samples, &found));
        if (!found)
            break;
        struct slice name = samples.sample.heading.event;
        if (slice_length(name) != slice_length(chosen) ||
            memcmp(name.start, chosen.start, slice_length(name)) != 0)
            continue;
        struct error *error = add_sample(&reader, &samples.sample);
        if (error)
            return error_context(error, "line %zu", samples.sample.line);
    }
    finish(&reader, &samples);
    return NULL;
}
