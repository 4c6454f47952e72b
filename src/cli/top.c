#include "config.h"

#include "cli/attach.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "cli/signals.h"
#include "cli/top_screen.h"
#include "profile/select.h"
#include "report/emptiness.h"
#include "report/json/profile.h"
#include "report/notices.h"
#include "report/repeats.h"
#include "report/text/top.h"
#include "sink/stack_tally.h"
#include "util/clock.h"

#define REFRESH_NS NS_PER_S
#define SHORTEST_NS (300 * NS_PER_MS) /* rates over less time than this are mostly noise */
#define STEP_NS (20 * NS_PER_MS)

struct top {
    const struct options *options;
    struct recorder *recorder;
    enum top_order order;
    struct report_options report; /* with the weight that is shown now */
    struct top_view view;
    struct stack_tally tally;       /* for the functions, since the last reset */
    int64_t refreshed_ns, reset_ns; /* since the start */
    bool has_threads, has_sites;    /* in any period so far */
};

static void top_free(struct top *top)
{
    top_view_free(&top->view);
    recorder_freep(&top->recorder);
    stack_tally_free(&top->tally);
}

static int64_t since_refresh_ns(const struct top *top)
{
    return recorder_elapsed_ns(top->recorder) - top->refreshed_ns;
}

static void note_period(struct top *top, const struct profile *profile)
{
    top->has_threads |= profile->threads.count > 0;
    top->has_sites |= profile_has_weight(profile, WEIGHT_ALLOC);
}

/** The profile of the time since the last refresh, which the caller owns. */
static struct profile *end_period(struct top *top)
{
    struct profile *recent = recorder_end_period(top->recorder, PERIOD_DEADLOCKS);
    profile_keep_threads(recent, top->options->thread_filters.items,
                         top->options->thread_filters.count);
    note_period(top, recent);
    top->refreshed_ns += recent->duration_ns;
    return recent;
}

static void update(struct top *top)
{
    struct profile *recent = end_period(top);
    top->tally.profile->duration_ns = top->refreshed_ns - top->reset_ns;
    top_view_update(&top->view, recent, top->tally.profile, top->refreshed_ns);
    top_view_sort(&top->view, top->order);
}

/** Call at the end of a period. */
static void reset_functions(struct top *top)
{
    stack_tally_reset(&top->tally);
    top->reset_ns = top->refreshed_ns;
}

static bool step(struct top *top)
{
    return !signals_caught() && recorder_step(top->recorder, STEP_NS);
}

static bool writes_json(const struct options *options)
{
    return options->format == report_format_named("json");
}

static struct error *print_view(const struct top *top)
{
    if (writes_json(top->options))
        report_write_json_line(stdout, top->view.whole, &top->options->report);
    else
        top_view_print(stdout, &top->view);
    struct error *error = output_flush(stdout);
    return error ? error_context(error, "cannot write standard output") : NULL;
}

/** Each table stands alone: its functions, too, are those since the one before. */
static struct error *run_plain(struct top *top)
{
    for (bool goes_on = true; goes_on;) {
        goes_on = step(top);
        int64_t due_ns = goes_on ? REFRESH_NS : top->view.heading ? SHORTEST_NS : 0;
        if (since_refresh_ns(top) >= due_ns) {
            update(top);
            reset_functions(top);
            TRY(print_view(top));
        }
    }
    return NULL;
}

#ifdef HAVE_NCURSES
/** Allocation sites are sampled only if they were asked for at the start. */
static enum profile_weight next_weight(const struct top *top)
{
    if (top->report.weight == WEIGHT_CPU)
        return WEIGHT_WALL;
    bool has_sites = top->options->report.weight == WEIGHT_ALLOC;
    return top->report.weight == WEIGHT_WALL && has_sites ? WEIGHT_ALLOC : WEIGHT_CPU;
}

/** Returns whether the user ended it. */
static bool run_screen(struct top *top, struct top_screen *screen)
{
    int64_t due_ns = SHORTEST_NS;
    while (step(top)) {
        enum top_request request = top_screen_poll(screen);
        if (request == TOP_QUIT)
            return true;
        if (request == TOP_RESET) {
            profile_free(end_period(top));
            reset_functions(top);
            due_ns = SHORTEST_NS;
        } else if (request == TOP_SWITCH_WEIGHT) {
            top->report.weight = next_weight(top);
            due_ns = SHORTEST_NS;
        } else if (since_refresh_ns(top) >= due_ns && top_screen_is_paused(screen)) {
            profile_free(end_period(top));
        } else if (since_refresh_ns(top) >= due_ns) {
            update(top);
            top_screen_draw(screen);
            due_ns = REFRESH_NS;
        }
    }
    return signals_caught();
}

/** When the time is up or the target exits, the last view stays behind as plain text. */
static struct error *run(struct top *top)
{
    struct top_screen *screen =
        writes_json(top->options) ? NULL : top_screen_open(&top->view, top->order);
    if (!screen)
        return run_plain(top);
    bool was_quit = run_screen(top, screen);
    top_screen_close(screen);
    if (was_quit)
        return NULL;
    if (!top->view.heading)
        update(top);
    return print_view(top);
}
#else
static struct error *run(struct top *top)
{
    return run_plain(top);
}
#endif

static void report_ending(const struct top *top, const struct profile *profile)
{
    const struct options *options = top->options;
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        AUTO_FREE char *sentence = notices_deadlock(deadlock);
        message_note("DEADLOCK: %s", sentence);
    }
    if (options->quiet)
        return;
    AUTO_ERROR struct error *no_sites = options->report.weight == WEIGHT_ALLOC && !top->has_sites
                                            ? emptiness_check(MEASURE_ALLOC, profile)
                                            : NULL;
    if (no_sites)
        message_note("%s: %s", no_sites->message, no_sites->hint);
    AUTO_DISTINCT_WARNINGS struct distinct_warnings warnings = {0};
    distinct_warnings_list(&warnings, profile);
    VEC_FOREACH (warning, &warnings.sentences.strings)
        message_note("%s", *warning);
    if (profile->ended_by == ENDED_BY_TARGET_EXIT)
        message_note("the target has exited");
}

int command_top(const struct options *options)
{
    if (options->format && options->format != report_format_named("text") && !writes_json(options))
        return message_error(
            error_hint(error_new(ERROR_USAGE, "top cannot write %s", options->format->name),
                       "its formats are text, json"));
    if (options->report.top && writes_json(options))
        return message_error(
            error_new(ERROR_USAGE, "--top does not apply to JSON, which has all rows"));
    bool shows_allocation = options->report.weight == WEIGHT_ALLOC;
    AUTO(top_free)
    struct top top = {options, .order = shows_allocation ? TOP_BY_MEMORY : TOP_BY_CPU};
    top.report = options->report;
    top.view = (struct top_view){&top.report, .weight = top.report.weight};
    struct recorder_options settings = attach_options(options);
    settings.allocation.sample_sites = shows_allocation;
    int status = message_error(attach_start(options, &settings, &top.recorder));
    if (status)
        return status;
    top.tally = stack_tally_open(recorder_catalog(top.recorder), options->thread_filters.items,
                                 options->thread_filters.count);
    recorder_add_sink(top.recorder, &top.tally.sink);
    status = message_error(run(&top));
    if (status)
        return status;

    const struct profile *profile;
    status = attach_finish(options, top.recorder, &profile);
    note_period(&top, profile);
    if (options->thread_filters.count && !top.has_threads)
        return message_error(error_hint(error_new(ERROR_EMPTY, "no thread matches --thread"),
                                        "attach-prof dump lists the threads' tids and names"));
    report_ending(&top, profile);
    return status;
}
