#include "recorder/recorder.h"

#include "proc/limits.h"
#include "recorder/examiner.h"
#include "recorder/goroutines.h"
#include "recorder/memory_margin.h"
#include "recorder/wait_namer.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/shortage.h"

#define STEP_NS (50 * NS_PER_MS)
#define DISCOVERY_NS (5 * NS_PER_MS) /* how soon a new child is noticed */
#define NAMING_NS (40 * NS_PER_MS)
#define BLOCKED_FLOOR_NS (100 * NS_PER_MS)
#define LASTING_STEP_NS (300 * NS_PER_MS)
#define SHORTEST_STEP_NS (5 * NS_PER_MS)
#define SINGLE_PASS_NS NS_PER_S /* how long to try for a stack of every thread */
#define SINGLE_PASS_NS_PER_PROCESS (3 * NS_PER_MS)
/* Looking at hundreds of idle programs ten times a second would leave no time for the samples. */
#define IDLE_STEP_NS_PER_PROCESS NS_PER_MS
#define SHORTEST_IDLE_STEP_NS (100 * NS_PER_MS)
#define LONGEST_IDLE_STEP_NS (400 * NS_PER_MS) /* a lease must be renewed in time */
/* How long a sampler that owes us an answer may be silent, counted in our own waits for it. */
#define SILENCE_NS (15 * NS_PER_S)

struct recorder {
    struct recorder_options options;
    struct recording recording;
    struct tree tree;
    struct wait_namer wait_namer;
    struct sum sum; /* of the present period */
    enum profile_ending ended_by;
    int64_t epoch_offset_ns; /* from our clock to the time of day */
    bool has_started, had_first_tick, is_ending, has_ended, has_followed_blocks;
    struct error *failure;
    struct memory_margin margin;
    pid_t command;
    int command_status;
    int64_t end_ns, named_ns, examined_ns, silent_ns, samples;
    struct sampler_totals totals;
};

struct error *recorder_new(const struct recorder_options *options, struct recorder **recorder_ret)
{
    TRY(limits_check_schedstat());
    TRY(memory_margin_require_room());
    struct sampler_options sampling = options->sampling;
    TRY(sampler_prepare(&sampling));
    struct sampler *sampler;
    TRY(sampler_new(&sampling, &sampler));
    descriptors_start_budget();

    struct recorder *recorder = *recorder_ret = MEM_NEW(struct recorder);
    struct recording *recording = &recorder->recording;
    recorder->options = *options;
    recorder->options.sampling = sampling;
    recorder->margin = memory_margin_open();
    recorder->command_status = -1;
    recorder->tree =
        (struct tree){.recording = recording, .samples_descendants = options->subprocesses};
    recording->sampler = sampler;
    recording->sampling = &recorder->options.sampling;
    recording->start_ns = clock_now_ns();
    recording->stream = (struct stream){catalog_new(), .period_start_ns = recording->start_ns};
    recording->cache = module_cache_new(&recorder->options.debug);
    recording->builder = stack_builder_new(&recording->stream, recording->cache);
    recording->allocation = &recorder->options.allocation;
    recording->frequency_hz = options->sampling.frequency_hz;
    recording->adds_up_waits = options->adds_up_waits;
    recorder->wait_namer =
        (struct wait_namer){&recorder->tree, .is_thorough = options->is_about_waits};
    recorder->sum = sum_open(&recording->stream);
    recorder_add_sink(recorder, &recorder->sum.sink);
    return NULL;
}

void recorder_free(struct recorder *recorder)
{
    struct recording *recording = &recorder->recording;
    memory_margin_close(&recorder->margin);
    sampler_free(recording->sampler);
    tree_free(&recorder->tree);
    open_files_free(&recording->open_files);
    stack_builder_free(recording->builder);
    module_cache_free(recording->cache);
    sum_free(&recorder->sum);
    stream_free(&recording->stream);
    error_free(recorder->failure);
    free(recorder);
}

struct error *recorder_check_access(const struct recorder *recorder, pid_t pid)
{
    return sampler_check_access(&recorder->options.sampling, pid);
}

struct error *recorder_add(struct recorder *recorder, pid_t pid)
{
    TRY(limits_explain_shortage());
    TRY(recorder_check_access(recorder, pid));
    if (tree_find(&recorder->tree, pid))
        return NULL;
    if (!tree_make_room(&recorder->tree))
        return limits_explain(EMFILE);
    struct recorder_process *target = tree_add_root(&recorder->tree, pid, false);
    sampler_request(recorder->recording.sampler,
                    (struct request){.type = REQUEST_PROCESS, .pid = pid});
    recorder_process_open_files(target);
    return NULL;
}

static void end_with(struct recorder *recorder, struct error *failure, int64_t time_ns)
{
    recorder->has_ended = true;
    if (recorder->failure)
        error_free(failure);
    else
        recorder->failure = failure;
    if (!recorder->end_ns)
        recorder->end_ns = time_ns;
}

static void request_end(struct recorder *recorder, enum profile_ending reason)
{
    if (recorder->is_ending || recorder->has_ended)
        return;
    recorder->is_ending = true;
    recorder->ended_by = reason;
    sampler_request(recorder->recording.sampler, (struct request){.type = REQUEST_FINISH});
}

/** End early, and keep @cause unless there is one already. Accepts NULL. */
static void break_off(struct recorder *recorder, struct error *cause)
{
    if (!cause || recorder->failure) {
        error_free(cause);
        return;
    }
    mem_release_reserve();
    descriptors_close_spares();
    recorder->failure = error_context(cause, "sampling broke off");
    request_end(recorder, ENDING_UNKNOWN);
}

static void handle_started(struct recorder *recorder, const struct event *event)
{
    recorder->has_started = true;
    recorder->recording.start_ns = recorder->recording.stream.period_start_ns = event->time_ns;
    recorder->epoch_offset_ns = clock_read_ns(CLOCK_REALTIME) - clock_now_ns();
    recorder->command = event->pid;
    if (event->pid && tree_make_room(&recorder->tree))
        tree_add_root(&recorder->tree, event->pid, true);
    else if (event->pid)
        shortage_note(EMFILE);
    if (event->code)
        end_with(recorder,
                 error_new(event->code == ENOENT ? ERROR_COMMAND_NOT_FOUND : ERROR_CANNOT_RUN,
                           "cannot run %s: %s", recorder->options.sampling.command[0],
                           strerror(event->code)),
                 event->time_ns);
}

static void handle_end(struct recorder *recorder, const struct event *event)
{
    int64_t duration_ns = recorder->options.sampling.duration_ns;
    /* We may have asked too late, when the time was already up. */
    if (duration_ns && event->time_ns - recorder->recording.start_ns >= duration_ns &&
        (!recorder->is_ending || recorder->tree.members.count))
        recorder->ended_by = ENDED_BY_DURATION;
    recorder->totals = event->totals;
    if (shortage_note(event->code))
        break_off(recorder, limits_explain_shortage());
    errno = event->code;
    end_with(recorder, event->code ? error_errno("cannot sample") : NULL, event->time_ns);
}

static void handle_exit(struct recorder *recorder, const struct event *event)
{
    recorder->tree.left_out += event->code == EMFILE;
    tree_handle_exit(&recorder->tree, event->pid, event->time_ns);
    if (recorder->tree.members.count || recorder->is_ending)
        return;
    recorder->end_ns = event->time_ns;
    request_end(recorder, ENDED_BY_TARGET_EXIT);
}

static void handle(struct recorder *recorder, const struct event *event)
{
    struct recorder_process *target = NULL;
    switch (event->type) {
    case EVENT_STARTED:
        handle_started(recorder, event);
        break;
    case EVENT_PROCESS:
    case EVENT_THREAD:
    case EVENT_THREAD_EXIT:
        target = tree_find(&recorder->tree, event->pid);
        break;
    case EVENT_PROCESS_EXIT:
        handle_exit(recorder, event);
        break;
    case EVENT_FIRST_TICK:
        recorder->had_first_tick = true;
        break;
    case EVENT_TOTALS:
        recorder->totals = event->totals;
        break;
    case EVENT_END:
        handle_end(recorder, event);
        break;
    case EVENT_COMMAND_EXIT:
        recorder->command = 0;
        recorder->command_status = event->code;
        break;
    }
    if (recorder->had_first_tick)
        recorder->recording.reported_ns = MAX(recorder->recording.reported_ns, event->time_ns);
    if (target) {
        recorder_process_handle(target, event);
        recorder->samples += event->type == EVENT_THREAD && event->thread.snapshot.range_count &&
                             event->thread.kind != SAMPLE_BACKUP;
    }
}

/** A sampler that is at work reports on each process several times a second. */
static void receive(struct recorder *recorder, int64_t timeout_ns)
{
    struct sampler *sampler = recorder->recording.sampler;
    int64_t before_ns = clock_now_ns();
    bool is_alive = sampler_receive(sampler, timeout_ns);
    int64_t duration_ns = recorder->options.sampling.duration_ns;
    if (recorder->is_ending || (duration_ns && recorder_elapsed_ns(recorder) > duration_ns))
        recorder->silent_ns += MIN(clock_now_ns() - before_ns, timeout_ns);
    for (struct event event; sampler_next(sampler, &event); recorder->silent_ns = 0) {
        if (event.type == EVENT_THREAD && !recorder->failure)
            memory_margin_expect(&recorder->margin, recorder->sum.profile, &event.thread.snapshot);
        /* What the sampler still has queued would use up the memory that is left for writing. */
        if (event.type == EVENT_THREAD && (recorder->failure || shortage_errno()))
            thread_event_drop_snapshot(&event.thread);
        handle(recorder, &event);
    }

    if (!is_alive && recorder->command) {
        recorder->command = 0;
        recorder->command_status = ERROR_FAILURE;
    }
    if (!recorder->has_ended && (!is_alive || recorder->silent_ns > SILENCE_NS))
        end_with(recorder,
                 error_new(ERROR_FAILURE, "sampling broke off: the sampler %s",
                           is_alive ? "does not answer" : "was killed"),
                 clock_now_ns());
}

static bool has_all_stacks(const struct recorder *recorder)
{
    VEC_FOREACH (member, &recorder->tree.members) {
        if (!recorder_process_is_captured(member->target))
            return false;
    }
    return true;
}

/** How long a wait for a lock must last to be timed for certain. */
static int64_t blocked_floor_ns(const struct recorder *recorder)
{
    int64_t wanted_ns = MIN(recorder->options.shortest_block_ns ?: INT64_MAX, BLOCKED_FLOOR_NS);
    int64_t tick_ns = MAX(NS_PER_S / MAX(recorder->recording.frequency_hz, 1),
                          recorder->options.sampling.idle_tick_ns);
    return MAX(wanted_ns, 2 * tick_ns + 2 * SHORTEST_STEP_NS);
}

static int64_t examining_step_ns(const struct recorder *recorder)
{
    return MIN(blocked_floor_ns(recorder) / 2, STEP_NS);
}

/**
 * Reading the lock of each short wait would cost more than its sample. It takes names, too, and the
 * first plans must not wait for debug files to be read.
 */
static void examine_waits(struct recorder *recorder, int64_t now_ns)
{
    int64_t step_ns = examining_step_ns(recorder);
    if (now_ns - recorder->examined_ns < step_ns / 2 || recorder_elapsed_ns(recorder) < NAMING_NS)
        return;
    recorder->examined_ns = now_ns;
    VEC_FOREACH (member, &recorder->tree.members)
        waiters_examine(recorder_process_waiters(member->target), now_ns - step_ns / 4);
}

/** A lasting recording is woken by the sampler, which tells of any work, and so of a fork. */
static int64_t longest_sleep_ns(const struct recorder *recorder, bool discovers)
{
    if (!recorder->options.is_lasting)
        return discovers ? DISCOVERY_NS : examining_step_ns(recorder);
    VEC_FOREACH (member, &recorder->tree.members) {
        const struct waiters *waiters = recorder_process_waiters(member->target);
        if (waiters->has_unexamined && *waiters->program)
            return examining_step_ns(recorder);
    }
    return LASTING_STEP_NS;
}

bool recorder_step(struct recorder *recorder, int64_t timeout_ns)
{
    if (recorder->has_ended)
        return false;
    bool is_single_pass = !recorder->options.sampling.frequency_hz;
    bool discovers = recorder->options.subprocesses && !is_single_pass && !recorder->is_ending;
    receive(recorder, MIN(timeout_ns, longest_sleep_ns(recorder, discovers)));
    if (!recorder->has_started)
        return !recorder->has_ended;

    if (!recorder->failure)
        break_off(recorder, memory_margin_check(&recorder->margin, recorder->sum.profile));
    int64_t now_ns = clock_now_ns();
    if (discovers)
        tree_discover(&recorder->tree);
    int64_t processes = (int64_t)recorder->tree.members.count;
    recorder->recording.idle_step_ns =
        MIN(MAX(processes * IDLE_STEP_NS_PER_PROCESS, SHORTEST_IDLE_STEP_NS), LONGEST_IDLE_STEP_NS);
    VEC_FOREACH (member, &recorder->tree.members) {
        recorder_process_step(member->target, now_ns);
        struct site_status sites = recorder_process_site_status(member->target);
        recorder->has_followed_blocks |= sites.follows_blocks;
        if (sites.is_spent)
            request_end(recorder, ENDED_BY_OVERHEAD);
    }
    if (is_single_pass && recorder->had_first_tick &&
        (has_all_stacks(recorder) ||
         recorder_elapsed_ns(recorder) > SINGLE_PASS_NS + processes * SINGLE_PASS_NS_PER_PROCESS))
        request_end(recorder, ENDING_UNKNOWN);

    /* Read debug files while the recording runs, so that its end does not wait for them. */
    if (!is_single_pass && now_ns - recorder->named_ns > NAMING_NS) {
        stack_builder_name(recorder->recording.builder);
        recorder->named_ns = clock_now_ns();
    }
    if (!is_single_pass)
        examine_waits(recorder, now_ns);
    if (recorder->options.adds_up_waits && recorder_elapsed_ns(recorder) >= NAMING_NS)
        wait_namer_step(&recorder->wait_namer, recorder_elapsed_ns(recorder));
    return !recorder->has_ended;
}

struct error *recorder_start(struct recorder *recorder)
{
    if (!recorder->options.sampling.command &&
        (recorder->options.subprocesses || recorder->options.sampling.frequency_hz))
        tree_discover(&recorder->tree);
    if (shortage_errno())
        return error_context(limits_explain_shortage(), "cannot start");
    if (!recorder->options.sampling.frequency_hz)
        examiner_note_rests(&recorder->tree);
    recorder->named_ns = clock_now_ns();
    sampler_request(recorder->recording.sampler, (struct request){.type = REQUEST_START});
    while (!recorder->had_first_tick && recorder_step(recorder, STEP_NS))
        continue;
    return recorder->had_first_tick ? NULL : TAKE(recorder->failure);
}

int64_t recorder_elapsed_ns(const struct recorder *recorder)
{
    return (recorder->end_ns ? recorder->end_ns : clock_now_ns()) - recorder->recording.start_ns;
}

int64_t recorder_sample_count(const struct recorder *recorder)
{
    return recorder->samples;
}

bool recorder_has_followed_blocks(const struct recorder *recorder)
{
    return recorder->has_followed_blocks;
}

void recorder_add_sink(struct recorder *recorder, struct sink *sink)
{
    VEC_PUSH(&recorder->recording.stream.sinks, sink);
}

struct catalog *recorder_catalog(const struct recorder *recorder)
{
    return recorder->recording.stream.catalog;
}

/** Say in the profile of the present period when that began, and that it ends at @end_ns. */
static void date_period(const struct recorder *recorder, int64_t end_ns)
{
    const struct recording *recording = &recorder->recording;
    struct profile *profile = recorder->sum.profile;
    int64_t start_ns = recording->stream.period_start_ns;
    if (recording->adds_up_waits)
        profile->has_waits = 1;
    if (recorder->has_started)
        profile->start_time_ns = start_ns + recorder->epoch_offset_ns;
    profile->duration_ns = MAX(end_ns - start_ns, 0);
    history_clip(&profile->history, profile->duration_ns);
    if (recording->frequency_hz) {
        profile->frequency_hz = recording->frequency_hz;
        profile->blocked_floor_ns = blocked_floor_ns(recorder);
    } else { /* a single pass is of one moment */
        profile->history.samples.count = 0;
        profile->history.resolution_ns = PROFILE_UNKNOWN;
    }
}

void recorder_search_deadlocks(struct recorder *recorder)
{
    AUTO(sum_free) struct sum scratch = sum_open(&recorder->recording.stream);
    examiner_search_deadlocks(&recorder->tree, &scratch);
}

struct readings recorder_read(struct recorder *recorder, bool with_threads)
{
    struct readings readings = {.time_ns = recorder->recording.reported_ns};
    tree_read(&recorder->tree, with_threads, &readings);
    return readings;
}

struct recorder_mark {
    struct quality quality;
    struct sampler_totals totals;
};

struct recorder_mark *recorder_mark(const struct recorder *recorder)
{
    struct recorder_mark *mark = MEM_NEW(struct recorder_mark);
    *mark = (struct recorder_mark){recorder->recording.quality, recorder->totals};
    return mark;
}

void recorder_assess(struct recorder *recorder, const struct recorder_mark *start,
                     struct profile *const *periods, size_t count, struct profile *profile)
{
    struct recording *recording = &recorder->recording;
    VEC_FOREACH (member, &recorder->tree.members)
        recorder_process_note_troubles(member->target);
    VEC_FOREACH (warning, &recording->stream.warnings)
        profile_note(profile, *warning);
    VEC_FOREACH (process, &profile->processes) {
        if (profile_known(process->unseen_children_cpu_ns))
            process->unseen_children_cpu_ns = MAX(process->unseen_children_cpu_ns, 0);
    }
    AUTO_FREE struct recorder_mark *since = recorder_mark(recorder);
    if (start) {
        quality_subtract(&since->quality, &start->quality);
        quality_subtract_totals(&since->totals, &start->totals);
    }
    quality_report(&since->quality, &recorder->options.sampling, &since->totals, profile);
    stack_builder_warn(recording->builder, periods, count, profile);
    if (recorder->is_ending || recorder->has_ended)
        profile->ended_by = recorder->ended_by;
}

struct profile *recorder_end_period(struct recorder *recorder, enum period_detail detail)
{
    struct recording *recording = &recorder->recording;
    int64_t end_ns = recording->start_ns + recorder_elapsed_ns(recorder);
    VEC_FOREACH (member, &recorder->tree.members)
        recorder_process_end_period(member->target, end_ns);
    date_period(recorder, end_ns);
    recording->stream.period_start_ns = end_ns;
    stack_builder_end_period(recording->builder, recorder->sum.profile);
    if (detail == PERIOD_DEADLOCKS)
        examiner_search_deadlocks(&recorder->tree, &recorder->sum);
    else if (detail == PERIOD_DUMP)
        examiner_diagnose(&recorder->tree, &recorder->sum, true);
    if (detail == PERIOD_DUMP)
        goroutines_add(&recorder->tree, &recorder->sum);
    if (recorder->options.is_lasting) {
        stream_hand_over_warnings(&recording->stream, recorder->sum.profile);
        tree_end_period(&recorder->tree, &recorder->sum);
    }
    struct profile *profile = sum_take(&recorder->sum);
    /* So that the processes keep their order, whichever has the first sample. */
    VEC_FOREACH (member, &recorder->tree.members)
        recorder_process_begin_period(member->target);
    return profile;
}

struct error *recorder_finish(struct recorder *recorder, struct profile **profile_ret)
{
    struct recording *recording = &recorder->recording;
    request_end(recorder, ENDED_BY_SIGNAL);
    while (recorder_step(recorder, STEP_NS))
        continue;

    struct profile *profile = recorder->sum.profile;
    tree_end(&recorder->tree, &recorder->sum, recorder->end_ns);
    date_period(recorder, recorder->end_ns);
    profile->ended_by = recording->frequency_hz ? recorder->ended_by : ENDING_UNKNOWN;
    VEC_APPEND(&profile->warnings, recording->stream.warnings.items,
               recording->stream.warnings.count);
    quality_report(&recording->quality, &recorder->options.sampling, &recorder->totals, profile);
    if (!recording->frequency_hz && !recorder->failure)
        goroutines_add(&recorder->tree, &recorder->sum);
    stack_builder_finish(recording->builder, profile);
    examiner_diagnose(&recorder->tree, &recorder->sum,
                      recorder->options.is_about_waits || !recording->frequency_hz);
    break_off(recorder, limits_explain_shortage());
    memory_margin_close(&recorder->margin);
    if (recorder->failure)
        profile_note(profile, &(struct finding){FINDING_RECORDING_FAILED,
                                                .detail = recorder->failure->message,
                                                .fix = recorder->failure->hint});
    *profile_ret = profile;
    return TAKE(recorder->failure);
}

pid_t recorder_command(const struct recorder *recorder)
{
    return recorder->command;
}

int recorder_wait_command(struct recorder *recorder, int64_t timeout_ns)
{
    if (recorder->command)
        receive(recorder, timeout_ns);
    return recorder->command_status;
}
