#include "recorder/recorder.h"

#include "proc/access.h"
#include "recorder/tree.h"
#include "sampler/tracer.h"
#include "util/clock.h"

#define STEP_NS (50 * NS_PER_MS)
#define DISCOVERY_NS (5 * NS_PER_MS) /* how soon a new child is noticed */
#define NAMING_NS (40 * NS_PER_MS)
#define SINGLE_LOOK_NS (500 * NS_PER_MS) /* how long to try for a stack of every thread */
/* How long a sampler that owes us an answer may be silent, counted in our own waits for it. */
#define SILENCE_NS (15 * NS_PER_S)

struct recorder {
    struct recorder_options options;
    struct recording recording;
    struct tree tree;
    bool has_started, has_swept, is_ending, has_ended;
    struct error *failure;
    pid_t command;
    int command_status;
    int64_t end_ns, named_ns, silent_ns, samples;
    struct sampler_totals totals;
};

struct error *recorder_new(const struct recorder_options *options, struct recorder **recorder_ret)
{
    if (access("/proc/self/schedstat", R_OK))
        return error_hint(error_errno("cannot read /proc/self/schedstat"),
                          "/proc must be mounted, and the kernel built with CONFIG_SCHED_INFO");
    struct sampler *sampler;
    TRY(sampler_new(&options->sampling, &sampler));
    process_raise_descriptor_limit();

    struct recorder *recorder = *recorder_ret = MEM_NEW(struct recorder);
    struct recording *recording = &recorder->recording;
    recorder->options = *options;
    recorder->command_status = -1;
    recorder->tree =
        (struct tree){.recording = recording, .follows_descendants = options->subprocesses};
    recording->sampler = sampler;
    recording->profile = profile_new();
    recording->cache = module_cache_new(&recorder->options.debug);
    recording->builder = stack_builder_new(recording->profile, recording->cache);
    recording->allocation = &recorder->options.allocation;
    recording->start_ns = clock_now_ns();
    if (options->sampling.frequency_hz)
        recording->profile->frequency_hz = options->sampling.frequency_hz;
    return NULL;
}

void recorder_free(struct recorder *recorder)
{
    struct recording *recording = &recorder->recording;
    sampler_free(recording->sampler);
    tree_free(&recorder->tree);
    stack_builder_free(recording->builder);
    module_cache_free(recording->cache);
    profile_free(recording->profile);
    error_free(recorder->failure);
    free(recorder);
}

struct error *recorder_add(struct recorder *recorder, pid_t pid)
{
    TRY(access_check(pid, tracer_is_allowed()));
    struct followed *followed = tree_add_root(&recorder->tree, pid, false);
    if (followed) {
        sampler_request(recorder->recording.sampler,
                        (struct request){.type = REQUEST_WATCH, .id = pid});
        followed_open_files(followed);
    }
    return NULL;
}

static void end_with(struct recorder *recorder, struct error *failure, int64_t time_ns)
{
    recorder->has_ended = true;
    recorder->failure = failure;
    if (!recorder->end_ns)
        recorder->end_ns = time_ns;
}

static void request_end(struct recorder *recorder, enum profile_ending reason)
{
    struct profile *profile = recorder->recording.profile;
    if (recorder->is_ending || recorder->has_ended)
        return;
    recorder->is_ending = true;
    profile->ended_by = reason;
    sampler_request(recorder->recording.sampler, (struct request){.type = REQUEST_FINISH});
}

static void handle_started(struct recorder *recorder, const struct event *event)
{
    recorder->has_started = true;
    recorder->recording.start_ns = event->time_ns;
    recorder->recording.profile->start_time_ns =
        clock_read_ns(CLOCK_REALTIME) - (clock_now_ns() - event->time_ns);
    recorder->command = event->pid;
    if (event->pid)
        tree_add_root(&recorder->tree, event->pid, true);
    if (event->code)
        end_with(recorder,
                 error_new(event->code == ENOENT ? ERROR_COMMAND_NOT_FOUND : ERROR_CANNOT_RUN,
                           "cannot run %s: %s", recorder->options.sampling.command[0],
                           strerror(event->code)),
                 event->time_ns);
}

static void handle_end(struct recorder *recorder, const struct event *event)
{
    struct profile *profile = recorder->recording.profile;
    int64_t duration_ns = recorder->options.sampling.duration_ns;
    /* We may have asked too late, when the time was already up. */
    if (duration_ns && event->time_ns - recorder->recording.start_ns >= duration_ns &&
        (!recorder->is_ending || recorder->tree.members.count))
        profile->ended_by = ENDED_BY_DURATION;
    recorder->totals = event->totals;
    errno = event->code;
    end_with(recorder, event->code ? error_errno("cannot sample") : NULL, event->time_ns);
}

static void handle_exit(struct recorder *recorder, const struct event *event)
{
    tree_handle_exit(&recorder->tree, event->pid, event->time_ns);
    if (recorder->tree.members.count || recorder->is_ending)
        return;
    recorder->end_ns = event->time_ns;
    request_end(recorder,
                recorder->options.sampling.frequency_hz ? ENDED_BY_TARGET_EXIT : ENDING_UNKNOWN);
}

static void handle(struct recorder *recorder, const struct event *event)
{
    struct followed *followed = NULL;
    switch (event->type) {
    case EVENT_STARTED:
        handle_started(recorder, event);
        break;
    case EVENT_PROCESS:
    case EVENT_THREAD:
    case EVENT_THREAD_EXIT:
        followed = tree_find(&recorder->tree, event->pid);
        break;
    case EVENT_PROCESS_EXIT:
        handle_exit(recorder, event);
        break;
    case EVENT_SWEPT:
        recorder->has_swept = true;
        break;
    case EVENT_END:
        handle_end(recorder, event);
        break;
    case EVENT_COMMAND_EXIT:
        recorder->command = 0;
        recorder->command_status = event->code;
        break;
    }
    if (followed) {
        followed_handle(followed, event);
        recorder->samples += event->type == EVENT_THREAD && event->thread.snapshot.range_count;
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
    for (struct event event; sampler_next(sampler, &event); recorder->silent_ns = 0)
        handle(recorder, &event);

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
        if (!followed_has_all_stacks(member->followed))
            return false;
    }
    return true;
}

bool recorder_step(struct recorder *recorder, int64_t timeout_ns)
{
    if (recorder->has_ended)
        return false;
    bool is_single_look = !recorder->options.sampling.frequency_hz;
    bool discovers = recorder->options.subprocesses && !is_single_look && !recorder->is_ending;
    receive(recorder, MIN(timeout_ns, discovers ? DISCOVERY_NS : STEP_NS));
    if (!recorder->has_started)
        return !recorder->has_ended;

    int64_t now_ns = clock_now_ns();
    if (discovers)
        tree_discover(&recorder->tree);
    VEC_FOREACH (member, &recorder->tree.members)
        followed_step(member->followed, now_ns);
    if (is_single_look && recorder->has_swept &&
        (has_all_stacks(recorder) || recorder_elapsed_ns(recorder) > SINGLE_LOOK_NS))
        request_end(recorder, ENDING_UNKNOWN);

    /* Read debug files while the recording runs, so that its end does not wait for them. */
    if (!is_single_look && now_ns - recorder->named_ns > NAMING_NS) {
        stack_builder_name(recorder->recording.builder);
        recorder->named_ns = clock_now_ns();
    }
    return !recorder->has_ended;
}

struct error *recorder_start(struct recorder *recorder)
{
    if (!recorder->options.sampling.command &&
        (recorder->options.subprocesses || recorder->options.sampling.frequency_hz))
        tree_discover(&recorder->tree);
    recorder->named_ns = clock_now_ns();
    sampler_request(recorder->recording.sampler, (struct request){.type = REQUEST_START});
    while (!recorder->has_swept && recorder_step(recorder, STEP_NS))
        continue;
    return recorder->has_swept ? NULL : TAKE(recorder->failure);
}

int64_t recorder_elapsed_ns(const struct recorder *recorder)
{
    return (recorder->end_ns ? recorder->end_ns : clock_now_ns()) - recorder->recording.start_ns;
}

int64_t recorder_sample_count(const struct recorder *recorder)
{
    return recorder->samples;
}

const struct profile *recorder_peek(struct recorder *recorder)
{
    struct recording *recording = &recorder->recording;
    recording->profile->duration_ns = recorder_elapsed_ns(recorder);
    VEC_FOREACH (member, &recorder->tree.members)
        followed_settle(member->followed, recording->start_ns + recording->profile->duration_ns);
    stack_builder_name(recording->builder);
    return recording->profile;
}

struct error *recorder_finish(struct recorder *recorder, struct profile **profile_ret)
{
    struct recording *recording = &recorder->recording;
    request_end(recorder,
                recorder->options.sampling.frequency_hz ? ENDED_BY_SIGNAL : ENDING_UNKNOWN);
    while (recorder_step(recorder, STEP_NS))
        continue;

    recording->profile->duration_ns = recorder_elapsed_ns(recorder);
    tree_end(&recorder->tree, recorder->end_ns);
    profile_drop_empty_stacks(recording->profile);
    quality_report(&recording->quality, &recorder->totals, recording->profile);
    stack_builder_finish(recording->builder);
    VEC_FOREACH (member, &recorder->tree.members)
        followed_inspect(member->followed);
    VEC_FOREACH (member, &recorder->tree.members)
        followed_confirm(member->followed);
    if (recorder->failure)
        profile_note(recording->profile, &(struct finding){FINDING_RECORDING_FAILED,
                                                           .detail = recorder->failure->message});
    *profile_ret = recording->profile;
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
