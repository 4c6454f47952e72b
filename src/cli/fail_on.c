#include "cli/fail_on.h"

#include <math.h>
#include <strings.h>

#include "cli/messages.h"
#include "report/labels.h"
#include "report/notices.h"
#include "report/usage.h"
#include "report/wording/wording.h"
#include "util/text.h"
#include "util/units.h"

/** The values are the exit statuses. */
enum verdict {
    VERDICT_PASSES = 0,
    VERDICT_HOLDS = 7,
    VERDICT_UNKNOWN = 8,
};

struct condition {
    const char *text;
    enum {
        ON_DEADLOCK,
        ON_CPU,
        ON_ALLOC
    } subject;
    double limit; /* percent of a core, or bytes per second */
};

/** "", "B", "K", "KiB" or "kB" and so on. Only the last form counts in thousands. */
static bool parse_size_unit(const char *unit, double *bytes_ret)
{
    static const char letters[] = "KkMmGgTt";
    const char *letter = *unit ? strchr(letters, *unit) : NULL;
    const char *rest = letter ? unit + 1 : unit;
    bool is_decimal = strcasecmp(rest, "B") == 0;
    long power = letter ? (letter - letters) / 2 + 1 : 0;
    *bytes_ret = pow(is_decimal ? 1000 : 1024, (double)power);
    return !*rest || is_decimal || (letter && strcasecmp(rest, "iB") == 0);
}

static bool take_prefix(const char **cursor, const char *prefix)
{
    if (!text_starts_with(*cursor, prefix))
        return false;
    *cursor += strlen(prefix);
    return true;
}

static bool parse(const char *text, struct condition *condition_ret)
{
    AUTO_FREE char *packed = mem_alloc(strlen(text) + 1, 1);
    for (size_t in = 0, out = 0; text[in]; in++) {
        if (text[in] != ' ')
            packed[out++] = text[in];
    }
    const char *cursor = packed;
    *condition_ret = (struct condition){text, ON_DEADLOCK, 0};
    if (take_prefix(&cursor, "cpu>")) {
        condition_ret->subject = ON_CPU;
        return units_take_decimal(&cursor, &condition_ret->limit) && !cursor[*cursor == '%'];
    }
    if (take_prefix(&cursor, "alloc>")) {
        double unit;
        if (text_ends_with(packed, "/s"))
            *strrchr(packed, '/') = '\0';
        if (!units_take_decimal(&cursor, &condition_ret->limit) || !parse_size_unit(cursor, &unit))
            return false;
        condition_ret->subject = ON_ALLOC;
        condition_ret->limit *= unit;
        return true;
    }
    return strcmp(packed, "deadlock") == 0;
}

struct error *fail_on_check(const struct options *options)
{
    VEC_FOREACH (text, &options->fail_on) {
        struct condition condition;
        if (!parse(*text, &condition))
            return error_hint(error_new(ERROR_USAGE, "invalid --fail-on '%s'", *text),
                              "expected deadlock, 'cpu>90' or 'alloc>100MiB', in quotes so that "
                              "the shell leaves > alone");
    }
    return NULL;
}

static enum verdict cannot_judge(const struct condition *condition, const char *reason)
{
    message_note("--fail-on %s cannot be judged: %s", condition->text, reason);
    return VERDICT_UNKNOWN;
}

static enum verdict judge_deadlock(const struct condition *condition, const struct profile *profile)
{
    if (profile->deadlocks.count) {
        AUTO_FREE char *sentence = notices_deadlock(&profile->deadlocks.items[0]);
        message_note("--fail-on %s holds: %s", condition->text, sentence);
        return VERDICT_HOLDS;
    }
    VEC_FOREACH (process, &profile->processes) {
        AUTO_FREE char *doubt = wording_of(process->locks_unchecked);
        if (doubt)
            return cannot_judge(condition, doubt);
    }
    /* A process that ran to its end was not checked, and needs no check. */
    bool was_checked = profile->threads.count > 0;
    VEC_FOREACH (thread, &profile->threads) {
        was_checked &= thread->process != PROFILE_NONE &&
                       (profile->processes.items[thread->process].locks_checked ||
                        thread->state == THREAD_EXITED);
    }
    return was_checked ? VERDICT_PASSES : cannot_judge(condition, "locks were not looked at");
}

/** Why some process has no allocation counters, or NULL. The caller frees it. */
static char *find_missing_counters(const struct profile *profile)
{
    VEC_FOREACH (process, &profile->processes) {
        if (!process->alloc_source)
            return wording_of(process->alloc_unavailable)
                       ?: mem_strdup("a process has no allocation counters");
    }
    return NULL;
}

static enum verdict judge_rate(const struct condition *condition, const struct profile *profile)
{
    if (!profile_known(profile->frequency_hz))
        return cannot_judge(
            condition, "a rate takes a recording at one frequency, not a dump or a foreign file");

    const struct profile_thread *worst = NULL;
    double highest = 0;
    VEC_FOREACH (thread, &profile->threads) {
        struct usage usage = usage_of_thread(profile, thread);
        double rate = condition->subject == ON_CPU ? 100 * usage.cores : usage.alloc_rate;
        if (!isnan(rate) && profile_known(thread->tid) && (!worst || rate > highest)) {
            worst = thread;
            highest = rate;
        }
    }
    if (worst && highest > condition->limit) {
        AUTO_FREE char *title = thread_title(worst);
        if (condition->subject == ON_CPU)
            message_note("--fail-on %s holds: %s used %.1f%% CPU", condition->text, title, highest);
        else
            message_note("--fail-on %s holds: %s allocated %s/s", condition->text, title,
                         text_bytes(highest).text);
        return VERDICT_HOLDS;
    }
    AUTO_FREE char *missing =
        condition->subject == ON_ALLOC ? find_missing_counters(profile) : NULL;
    if (missing || !worst)
        return cannot_judge(condition, missing ?: "no thread has that figure");
    return VERDICT_PASSES;
}

int fail_on_status(const struct options *options, const struct profile *profile, int status)
{
    enum verdict overall = VERDICT_PASSES;
    VEC_FOREACH (text, &options->fail_on) {
        struct condition condition;
        parse(*text, &condition);
        enum verdict verdict = condition.subject == ON_DEADLOCK
                                   ? judge_deadlock(&condition, profile)
                                   : judge_rate(&condition, profile);
        if (overall != VERDICT_HOLDS && verdict != VERDICT_PASSES)
            overall = verdict;
    }
    /* A deadlocked process has an empty flame graph, which must not hide the deadlock. */
    bool has_failed = status && status != ERROR_EMPTY;
    return has_failed || overall == VERDICT_PASSES ? status : (int)overall;
}
