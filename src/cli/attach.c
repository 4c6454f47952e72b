#include "cli/attach.h"

#include "cli/messages.h"
#include "cli/own_session.h"
#include "cli/refusals.h"
#include "cli/signals.h"
#include "proc/access.h"
#include "profile/select.h"
#include "profile/thread_filter.h"
#include "util/text.h"

struct recorder_options attach_options(const struct options *options)
{
    struct recorder_options settings = {
        .sampling = {.frequency_hz = options->frequency_hz,
                     .duration_ns = options->duration_ns,
                     .max_overhead = options->max_overhead,
                     .never_stops = options->no_stop,
                     .wants_kernel_frames = options->kernel,
                     .command = options->operand_count ? options->operands : NULL,
                     .thread_filters = options->thread_filters.items,
                     .thread_filter_count = options->thread_filters.count,
                     .matches = thread_filter_matches},
        .subprocesses = options->subprocesses,
        .is_about_waits = options->report.weight == WEIGHT_WALL,
        /* A saved recording can be shown by wall time later. */
        .adds_up_waits =
            options->command == COMMAND_RECORD ||
            (options->command == COMMAND_WATCH && options->report.weight == WEIGHT_WALL),
        .debug = {options->debug_directories.items, options->debug_directories.count,
                  .debuginfod = options->debuginfod},
        .allocation = options->allocation,
    };
    VEC_FOREACH (condition, &options->conditions) {
        if (condition->kind == CONDITION_BLOCKED)
            settings.shortest_block_ns =
                MIN(settings.shortest_block_ns ?: INT64_MAX, (int64_t)condition->limit);
    }
    return settings;
}

struct error *attach_resolve(const struct options *options, pid_t id, pid_t *pid_ret)
{
    TRY(access_resolve(id, pid_ret));
    if (*pid_ret != id && !options->quiet)
        message_note("%d is a thread of process %d, which is taken whole%s", id, *pid_ret,
                     options->command == COMMAND_HEAP ? "" : " (see --thread)");
    if (*pid_ret == getpid())
        return error_new(ERROR_USAGE, "%d is attach-prof itself", *pid_ret);
    return NULL;
}

static struct error *add_process(const struct options *options, struct recorder *recorder, pid_t id)
{
    pid_t pid;
    TRY(attach_resolve(options, id, &pid));
    return recorder_add(recorder, pid);
}

static struct error *add_processes(const struct options *options, struct recorder *recorder)
{
    AUTO(refusals_free) struct refusals refusals = {0};
    struct error *no_room = NULL; /* the first stands for all */
    size_t unmentioned = 0;
    VEC_FOREACH (id, &options->pids) {
        struct error *error = add_process(options, recorder, *id);
        bool lacks_room = error && (error->errnum == EMFILE || error->errnum == ENFILE ||
                                    error->errnum == ENOMEM);
        if (lacks_room && no_room) {
            error_free(error);
            unmentioned++;
        } else if (lacks_room) {
            no_room = error;
        } else {
            refusals_add(&refusals, error, options_is_match(options, id));
        }
    }
    if (no_room)
        refusals_add(&refusals,
                     error_context(no_room, "cannot attach to %s process%s",
                                   text_count((int64_t)unmentioned + 1).text,
                                   unmentioned ? "es" : ""),
                     false);
    return refusals_weigh(&refusals, options->pids.count - unmentioned);
}

struct error *attach_start(const struct options *options, const struct recorder_options *settings,
                           struct recorder **recorder_ret)
{
    AUTO(recorder_freep) struct recorder *recorder = NULL;
    /* A command, and the screen of top, need the terminal's job control. */
    if (!options->operand_count && options->command != COMMAND_TOP)
        own_session_take_if_crowded();
    TRY(recorder_new(settings, &recorder));
    signals_catch();
    TRY(add_processes(options, recorder));
    TRY(recorder_start(recorder));
    *recorder_ret = TAKE(recorder);
    return NULL;
}

void attach_apply_options(const struct options *options, struct profile *profile)
{
    /* A dump is by wall time unless -m says otherwise, and reopens so. */
    if (options->mode_given || options->command == COMMAND_DUMP)
        profile->mode = profile_intern(profile, profile_mode_name(options->report.weight));
    profile_keep_threads(profile, options->thread_filters.items, options->thread_filters.count);
}

int attach_finish(const struct options *options, struct recorder *recorder,
                  const struct profile **profile_ret)
{
    struct profile *profile;
    int status = message_error(recorder_finish(recorder, &profile));
    attach_apply_options(options, profile);
    VEC_FOREACH (module, &profile->catalog->modules) {
        if (options->verbose)
            message_note("%s: %s%s", module->path, module->found_in ? "found in " : "not found",
                         module->found_in ? module->found_in : "");
    }
    *profile_ret = profile;
    return status;
}
