#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/heap_json.h"
#include "cli/heap_text.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/refusals.h"
#include "cli/signals.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/text.h"

#define PROGRESS_NS (100 * NS_PER_MS)
#define POLL_NS (100 * NS_PER_MS)
/* With very many processes, polls are spaced out so as to take a twentieth of the time. */
#define REST_PER_POLL 20
#define CLEAR_LINE "\r\033[K"

struct display {
    const struct options *options;
    int64_t shown_ns;
    bool has_shown;
    bool may_give_up; /* a signal ends the wait, but the surveys after it are what it asks for */
};

/** A job in the background must not scribble on the terminal. */
static bool is_due(struct display *display)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - display->shown_ns < PROGRESS_NS)
        return false;
    display->shown_ns = now_ns;
    bool shows = !display->options->quiet && tcgetpgrp(STDERR_FILENO) == getpgrp();
    display->has_shown |= shows;
    return shows;
}

static void clear(struct display *display)
{
    if (display->has_shown)
        fputs(CLEAR_LINE, stderr);
    display->has_shown = false;
}

static bool report_progress(void *context, const struct heap_progress *progress)
{
    struct display *display = context;
    if (is_due(display))
        fprintf(stderr, CLEAR_LINE "reading the heap: %s of %s",
                text_bytes((double)MIN(progress->done_bytes, progress->total_bytes)).text,
                text_bytes((double)progress->total_bytes).text);
    return !(display->may_give_up && signals_caught());
}

static struct error *add_processes(struct display *display, struct heap_group *group)
{
    const struct options *options = display->options;
    AUTO(refusals_free) struct refusals refusals = {0};
    VEC_FOREACH (id, &options->pids) {
        pid_t pid;
        struct error *error = attach_resolve(options, *id, &pid) ?: heap_group_add(group, pid);
        clear(display);
        refusals_add(&refusals, error, options_is_match(options, id));
    }
    TRY(refusals_weigh(&refusals, options->pids.count));
    heap_group_add_descendants(group);
    clear(display);
    return NULL;
}

/** The duration counts from the start, so that two surveys of a process are that far apart. */
static enum profile_ending await_end(struct display *display, struct heap_group *group,
                                     int64_t start_ns)
{
    int64_t duration_ns = display->options->duration_ns;
    if (display->options->verbose)
        message_note("read the heap once; reading it again after %s",
                     text_duration(duration_ns).text);
    for (;;) {
        int64_t polled_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        if (!heap_group_poll(group))
            return ENDED_BY_TARGET_EXIT;
        int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - polled_ns;
        int64_t elapsed_ns = clock_now_ns() - start_ns;
        if (signals_caught() || elapsed_ns >= duration_ns)
            return signals_caught() ? ENDED_BY_SIGNAL : ENDED_BY_DURATION;
        if (is_due(display))
            fprintf(stderr, CLEAR_LINE "waiting %.1f s of %s (Ctrl-C ends it)",
                    (double)elapsed_ns / NS_PER_S, text_duration(duration_ns).text);
        int64_t rest_ns = MIN(MAX(POLL_NS, REST_PER_POLL * cost_ns), NS_PER_S);
        struct timespec rest = clock_timespec(MIN(rest_ns, duration_ns - elapsed_ns));
        nanosleep(&rest, NULL);
    }
}

static struct error *write_heaps(FILE *out, const struct report_format *format,
                                 const struct report_options *options, const void *report)
{
    if (format == report_format_named("json"))
        heap_write_json(out, report);
    else
        heap_write_text(out, report, options);
    return NULL;
}

static int survey_and_write(const struct options *options, struct outputs *outputs,
                            struct module_cache *cache)
{
    int64_t start_ns = clock_now_ns();
    struct display display = {options, start_ns, .may_give_up = true};
    AUTO(heap_group_free)
    struct heap_group group = {.cache = cache,
                               .progress = {.report = report_progress, .context = &display},
                               .takes_descendants = options->subprocesses};
    struct heap_report report = {&group, clock_read_ns(CLOCK_REALTIME), PROFILE_UNKNOWN,
                                 ENDING_UNKNOWN};
    int status = message_error(add_processes(&display, &group));
    if (status)
        return status;

    if (options->duration_ns) {
        display.may_give_up = group.progress.has_given_up = false;
        report.ended_by = await_end(&display, &group, start_ns);
        report.duration_ns = clock_now_ns() - start_ns;
        struct error *error = heap_group_resurvey(&group);
        clear(&display);
        status = message_error(error);
    }
    heap_group_rank(&group);
    int written = outputs_write_with(outputs, NULL, write_heaps, &report);
    return status ? status : written;
}

int command_heap(const struct options *options)
{
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    int status = message_error(outputs_prepare(options, &outputs)
                                   ?: outputs_restrict(outputs, "heap", "text, json"));
    if (status)
        return status;

    descriptors_start_budget();
    signals_catch();
    struct module_cache *cache = module_cache_new(NULL);
    status = survey_and_write(options, outputs, cache);
    module_cache_free(cache);
    return status;
}
