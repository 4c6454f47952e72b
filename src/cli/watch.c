/* attach-prof watch -p PID --when CONDITION */
#include <malloc.h>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/fail_on.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/signals.h"
#include "report/wording/wording.h"
#include "watch/triggers.h"
#include "watch/window.h"

#define CHECK_NS (100 * NS_PER_MS)
#define BATCH_NS (40 * NS_PER_MS)
#define IDLE_TICK_NS (50 * NS_PER_MS)
#define QUICKEST_TOTALS_NS (10 * NS_PER_MS)
#define TOTALS_NS (500 * NS_PER_MS)
#define SEARCH_NS (250 * NS_PER_MS) /* for deadlocks */
#define FLOWING_NS (10 * NS_PER_MS) /* while a pipe is being read */
#define SETTLING_NS NS_PER_S        /* by when counters and runtimes have been found */

struct watch {
    const struct options *options;
    struct outputs *outputs;
    struct recorder *recorder;
    struct triggers *triggers;
    struct window window;
    struct profile_trigger trigger; /* of the capture that is under way, if it has a condition */
    int64_t capture_due_ns, next_check_ns, next_search_ns; /* from the start */
    int64_t check_ns, captures;
    bool has_told_limits;
    int status; /* of writing them */
};

static void watch_free(struct watch *watch)
{
    window_free(&watch->window);
    triggers_freep(&watch->triggers);
    recorder_freep(&watch->recorder);
    outputs_freep(&watch->outputs);
}

static bool asks_for(const struct options *options, enum condition_kind kind)
{
    VEC_FOREACH (condition, &options->conditions) {
        if (condition->kind == kind)
            return true;
    }
    return false;
}

/** What keeps @condition from being seen in @process, or NULL. The caller frees it. */
static char *find_obstacle(const struct condition *condition, const struct process_reading *process)
{
    if (condition->kind == CONDITION_ALLOC)
        return wording_of(process->alloc_unavailable);
    if (process->hidden_locks &&
        (condition->kind == CONDITION_DEADLOCK || condition->kind == CONDITION_BLOCKED))
        return mem_printf("some of the locks of %s cannot be read", process->hidden_locks);
    return NULL;
}

/** Nobody should wait for weeks for what cannot be seen, so this is said under -q too. */
static void tell_limits(const struct options *options, const struct readings *readings)
{
    VEC_FOREACH (condition, &options->conditions) {
        VEC_FOREACH (process, &readings->processes) {
            AUTO_FREE char *obstacle = find_obstacle(condition, process);
            if (!obstacle)
                continue;
            message_note("--when %s cannot be judged for process %d: %s", condition->text,
                         (int)process->pid, obstacle);
            break;
        }
    }
}

/** An episode that begins during a capture is part of that one. */
static void check(struct watch *watch)
{
    const struct options *options = watch->options;
    int64_t now_ns = recorder_elapsed_ns(watch->recorder);
    watch->next_check_ns = now_ns + watch->check_ns;
    if (now_ns >= watch->next_search_ns && asks_for(options, CONDITION_DEADLOCK)) {
        recorder_search_deadlocks(watch->recorder);
        watch->next_search_ns = now_ns + SEARCH_NS;
    }
    bool with_threads = asks_for(options, CONDITION_CPU) || asks_for(options, CONDITION_ALLOC) ||
                        asks_for(options, CONDITION_BLOCKED);
    struct readings readings = recorder_read(watch->recorder, with_threads);
    if (now_ns >= SETTLING_NS && !watch->has_told_limits) {
        tell_limits(options, &readings);
        watch->has_told_limits = true;
    }
    struct profile_trigger trigger;
    if (!triggers_check(watch->triggers, readings, &trigger) || watch->trigger.condition)
        return;
    watch->trigger = trigger;
    watch->trigger.time_ns = window_freeze(&watch->window);
    watch->capture_due_ns = watch->window.until_ns + options->after_ns;
    if (!options->quiet)
        message_note("%s holds at %s; capturing", trigger.condition,
                     times_utc_text(watch->trigger.time_ns).text);
}

static void write_capture(struct watch *watch)
{
    struct profile *capture = window_capture(&watch->window, &watch->trigger);
    attach_apply_options(watch->options, capture);
    int status = outputs_start(watch->outputs, capture);
    /* A deadlocked process has an empty flame graph, which must not hide the deadlock. */
    if (status && status != ERROR_EMPTY)
        watch->status = status;
    profile_free(capture);
    malloc_trim(0);
    watch->trigger.condition = NULL;
    watch->captures++;
}

static void run(struct watch *watch)
{
    for (bool goes_on = true; goes_on && watch->captures < watch->options->captures;) {
        /* Without an event from the sampler there is nothing new to check. */
        int64_t due_ns = watch->trigger.condition ? watch->capture_due_ns : INT64_MAX;
        if (outputs_are_flowing(watch->outputs))
            due_ns = MIN(due_ns, recorder_elapsed_ns(watch->recorder) + FLOWING_NS);
        goes_on =
            !signals_caught() &&
            recorder_step(watch->recorder, MAX(due_ns - recorder_elapsed_ns(watch->recorder), 0));
        if (!goes_on || recorder_elapsed_ns(watch->recorder) >= watch->next_check_ns)
            check(watch);
        if (watch->trigger.condition &&
            (!goes_on || recorder_elapsed_ns(watch->recorder) >= watch->capture_due_ns))
            write_capture(watch);
        watch->status = outputs_advance(watch->outputs) ?: watch->status;
        window_step(&watch->window);
    }
}

static void announce(const struct options *options)
{
    if (!options->quiet)
        message_note("watching, and keeping the last %s%s", text_duration(options->before_ns).text,
                     tcgetpgrp(STDERR_FILENO) == getpgrp() ? " (Ctrl-C ends it)" : "");
}

static struct recorder_options lasting_options(const struct options *options)
{
    struct recorder_options settings = attach_options(options);
    settings.is_lasting = true;
    settings.sampling.batch_ns = BATCH_NS;
    settings.sampling.stops_sparingly = true;
    settings.allocation.sample_sites = options_weigh_bytes(options);
    /* The dump of a short wait is of use only if it is made before that is over. */
    int64_t block_ns = settings.shortest_block_ns ?: INT64_MAX;
    settings.sampling.totals_ns = MIN(MAX(block_ns / 10, QUICKEST_TOTALS_NS), TOTALS_NS);
    settings.sampling.idle_tick_ns = MIN(block_ns / 8, IDLE_TICK_NS);
    return settings;
}

int command_watch(const struct options *options)
{
    AUTO(watch_free) struct watch watch = {.options = options};
    struct recorder_options settings = lasting_options(options);
    watch.check_ns = MIN(settings.sampling.totals_ns, CHECK_NS) / 2;
    int status = message_error(outputs_prepare(options, &watch.outputs)
                                   ?: attach_start(options, &settings, &watch.recorder));
    if (status)
        return status;
    watch.triggers = triggers_new(&options->conditions);
    watch.window = (struct window){watch.recorder, .length_ns = options->before_ns};
    announce(options);
    run(&watch);

    const struct profile *last;
    status = attach_finish(options, watch.recorder, &last);
    watch.status = outputs_finish(watch.outputs) ?: watch.status;
    status = status ?: watch.status;
    if (!options->quiet && last->ended_by == ENDED_BY_TARGET_EXIT &&
        !asks_for(options, CONDITION_EXIT))
        message_note("the target has exited");
    if (!options->quiet && !watch.captures)
        message_note("no condition held in %s, so nothing was written",
                     text_duration(recorder_elapsed_ns(watch.recorder)).text);
    return status ?: watch.captures ? STATUS_CONDITION_HELD : 0;
}
