#include <signal.h>

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/fail_on.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/preloading.h"
#include "cli/signals.h"
#include "probe/probe.h"
#include "util/clock.h"
#include "util/text.h"

#define PROGRESS_NS (100 * NS_PER_MS)
#define SOURCE_PATIENCE_NS NS_PER_S
#define CLEAR_LINE "\r\033[K"

/** A command has the terminal to itself, and a job in the background must not scribble on it. */
static bool shows_progress(const struct options *options)
{
    return !options->quiet && !options->operand_count && tcgetpgrp(STDERR_FILENO) == getpgrp();
}

static void print_progress(const struct options *options, const struct recorder *recorder)
{
    int64_t samples = recorder_sample_count(recorder);
    fprintf(stderr, CLEAR_LINE "recording %.1f s%s%s, %s sample%s (Ctrl-C ends it)",
            (double)recorder_elapsed_ns(recorder) / NS_PER_S, options->duration_ns ? " of " : "",
            options->duration_ns ? text_duration(options->duration_ns).text : "",
            text_count(samples).text, text_plural(samples));
}

/** Nobody should wait for minutes to learn that there was nothing to read. */
static bool waits_in_vain(const struct options *options, const struct recorder *recorder)
{
    return options->allocation.sites.wants_live && !options->quiet && !options->operand_count &&
           (!options->duration_ns || options->duration_ns > 3 * SOURCE_PATIENCE_NS) &&
           recorder_elapsed_ns(recorder) > SOURCE_PATIENCE_NS &&
           !recorder_has_followed_blocks(recorder);
}

static void sample(const struct options *options, struct recorder *recorder)
{
    if (options->verbose)
        message_note("sampling at %d Hz", options->frequency_hz);
    int64_t checked_ns = 0;
    bool has_shown = false, has_warned = false;
    while (!signals_caught() && recorder_step(recorder, PROGRESS_NS)) {
        if (clock_now_ns() - checked_ns < PROGRESS_NS)
            continue;
        checked_ns = clock_now_ns();
        if (!has_warned && waits_in_vain(options, recorder)) {
            fputs(has_shown ? CLEAR_LINE : "", stderr);
            message_note("no block is being followed, so this will show no leak; end it with "
                         "Ctrl-C to see why");
            has_warned = true;
        }
        if (shows_progress(options)) {
            print_progress(options, recorder);
            has_shown = true;
        }
    }
    if (has_shown)
        fputs(CLEAR_LINE, stderr);
}

static int record_and_write(const struct options *options, struct recorder *recorder,
                            struct outputs *outputs)
{
    sample(options, recorder);
    const struct profile *profile;
    int status = attach_finish(options, recorder, &profile);
    int written = outputs_write(outputs, profile);
    return fail_on_status(options, profile, status ? status : written);
}

/** A set-user-ID or 32-bit command runs, but cannot be profiled. */
static struct error *check_command(const struct recorder *recorder)
{
    pid_t pid = recorder_command(recorder);
    AUTO_ERROR struct error *error = pid ? recorder_check_access(recorder, pid) : NULL;
    return error && error->kind != ERROR_NO_PROCESS && error->kind != ERROR_TRACED ? TAKE(error)
                                                                                   : NULL;
}

/** A signal that was sent to us alone is passed on, or we would wait for the command for ever. */
static int await_command(struct recorder *recorder)
{
    int status;
    bool passed_on = false;
    while ((status = recorder_wait_command(recorder, PROGRESS_NS)) < 0) {
        if (signals_caught() && !signals_came_from_terminal() && !passed_on) {
            kill(recorder_command(recorder), signals_caught());
            passed_on = true;
        }
    }
    return status;
}

static int record_command(const struct options *options, struct recorder_options *settings,
                          struct outputs *outputs)
{
    AUTO_FREE char *library = NULL;
    bool preloads = options_weigh_bytes(options) && !options->allocation.sites.probe;
    int status = preloads ? message_error(preload_find(&library)) : 0;
    if (status)
        return status;
    settings->sampling.before_exec = library ? preload_apply : NULL;
    settings->sampling.before_exec_context = library;
    settings->allocation.sites.is_preloaded = preloads;

    AUTO(recorder_freep) struct recorder *recorder = NULL;
    status = message_error(attach_start(options, settings, &recorder));
    if (status)
        return status;

    const struct profile *unused;
    status = message_error(check_command(recorder));
    if (status)
        attach_finish(options, recorder, &unused);
    else
        status = record_and_write(options, recorder, outputs);
    int command_status = await_command(recorder);
    return command_status ? command_status : status;
}

int command_record(const struct options *options)
{
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    int status = message_error(outputs_prepare(options, &outputs));
    if (!status && options->allocation.sites.probe)
        status = message_error(probe_check_permitted());
    if (status)
        return status;

    struct recorder_options settings = attach_options(options);
    settings.allocation.sample_sites = true;
    if (options->operand_count)
        return record_command(options, &settings, outputs);

    AUTO(recorder_freep) struct recorder *recorder = NULL;
    status = message_error(attach_start(options, &settings, &recorder));
    return status ? status : record_and_write(options, recorder, outputs);
}
