#include "cli/fail_on.h"

#include <math.h>

#include "cli/messages.h"
#include "report/labels.h"
#include "report/notices.h"
#include "report/usage.h"
#include "report/wording/wording.h"

/** The values are the exit statuses. */
enum verdict {
    VERDICT_PASSES = 0,
    VERDICT_HOLDS = STATUS_CONDITION_HELD,
    VERDICT_UNKNOWN = 8,
};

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

/** The thread or process that is closest to meeting a condition. */
struct extreme {
    char *who; /* NULL if none has that figure */
    double amount;
    bool is_partial; /* a process lacks the figure */
};

static double thread_amount(enum condition_kind kind, const struct profile *profile,
                            const struct profile_thread *thread)
{
    if (kind == CONDITION_BLOCKED)
        return profile_known(thread->blocked_ns) ? (double)thread->blocked_ns : NAN;
    struct usage usage = usage_of_thread(profile, thread);
    return kind == CONDITION_CPU ? usage.cores * NS_PER_S : usage.alloc_rate;
}

static struct extreme find_thread(enum condition_kind kind, const struct profile *profile)
{
    const struct profile_thread *worst = NULL;
    double highest = 0;
    VEC_FOREACH (thread, &profile->threads) {
        double amount = thread_amount(kind, profile, thread);
        if (!isnan(amount) && profile_known(thread->tid) && (!worst || amount > highest)) {
            worst = thread;
            highest = amount;
        }
    }
    return (struct extreme){worst ? thread_title(worst) : NULL, highest, false};
}

static double process_amount(enum condition_kind kind, const struct profile *profile, size_t index,
                             const struct usage *usage)
{
    const struct profile_process *process = &profile->processes.items[index];
    if (kind == CONDITION_PROCESS_CPU)
        return usage->cores * NS_PER_S;
    if (kind == CONDITION_GROWTH)
        return usage->rss_growth_bytes * NS_PER_S / usage_observed_ns(profile, index);
    int64_t bytes =
        MAX(process->rss_peak_bytes, MAX(process->rss_start_bytes, process->rss_end_bytes));
    return profile_known(bytes) ? (double)bytes : NAN;
}

/** One that was gone before it could be measured leaves no doubt worth a status. */
static struct extreme find_process(enum condition_kind kind, const struct profile *profile)
{
    AUTO_FREE struct usage *usages = usage_of_processes(profile);
    const struct profile_process *worst = NULL;
    struct extreme extreme = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        double amount = process_amount(kind, profile, i, &usages[i]);
        extreme.is_partial |= isnan(amount) && profile->processes.items[i].has_exited <= 0;
        if (!isnan(amount) && (!worst || amount > extreme.amount)) {
            worst = &profile->processes.items[i];
            extreme.amount = amount;
        }
    }
    extreme.who = worst ? process_title(worst, profile_has_several_hosts(profile)) : NULL;
    return extreme;
}

static enum verdict holds(const struct condition *condition, const char *who, double amount)
{
    AUTO_FREE char *sentence = condition_sentence(condition->kind, who, amount);
    message_note("--fail-on %s holds: %s", condition->text, sentence);
    return VERDICT_HOLDS;
}

static enum verdict judge_limit(const struct condition *condition, const struct profile *profile)
{
    enum condition_kind kind = condition->kind;
    if (!profile_known(profile->frequency_hz) && kind != CONDITION_RSS)
        return cannot_judge(
            condition,
            kind == CONDITION_BLOCKED
                ? "timing a wait takes a recording, not a dump or a foreign file"
                : "a rate takes a recording at one frequency, not a dump or a foreign file");
    bool is_of_thread =
        kind == CONDITION_CPU || kind == CONDITION_ALLOC || kind == CONDITION_BLOCKED;
    struct extreme extreme =
        is_of_thread ? find_thread(kind, profile) : find_process(kind, profile);
    AUTO_FREE char *who = extreme.who;
    if (who && extreme.amount > condition->limit)
        return holds(condition, who, extreme.amount);

    AUTO_FREE char *missing = kind == CONDITION_ALLOC ? find_missing_counters(profile) : NULL;
    if (missing || !who || extreme.is_partial)
        return cannot_judge(condition, missing
                                           ?: is_of_thread ? "no thread has that figure"
                                                           : "a process lacks that figure");
    if (kind != CONDITION_BLOCKED)
        return VERDICT_PASSES;
    if (!profile_known(profile->blocked_floor_ns) ||
        condition->limit < (double)profile->blocked_floor_ns)
        return cannot_judge(condition, "the recording may have missed waits that short");
    VEC_FOREACH (process, &profile->processes) {
        AUTO_FREE char *doubt = wording_of(process->locks_unchecked);
        if (doubt)
            return cannot_judge(condition, doubt);
    }
    return VERDICT_PASSES;
}

static enum verdict judge_exit(const struct condition *condition, const struct profile *profile)
{
    bool is_known = profile->processes.count;
    VEC_FOREACH (process, &profile->processes) {
        /* Files of earlier releases tell only of the last to go, and list a chosen one first. */
        bool has_exited = profile_known(process->has_exited)
                              ? process->has_exited && process->is_chosen > 0
                              : profile->ended_by == ENDED_BY_TARGET_EXIT;
        if (has_exited) {
            AUTO_FREE char *title = process_title(process, profile_has_several_hosts(profile));
            return holds(condition, title, 0);
        }
        is_known &= profile_known(process->has_exited) ||
                    (profile->processes.count == 1 && profile->ended_by != ENDING_UNKNOWN);
    }
    return is_known ? VERDICT_PASSES : cannot_judge(condition, "the file does not say");
}

static enum verdict judge(const struct condition *condition, const struct profile *profile)
{
    if (condition->kind == CONDITION_DEADLOCK)
        return judge_deadlock(condition, profile);
    return condition->kind == CONDITION_EXIT ? judge_exit(condition, profile)
                                             : judge_limit(condition, profile);
}

int fail_on_status(const struct options *options, const struct profile *profile, int status)
{
    enum verdict overall = VERDICT_PASSES;
    VEC_FOREACH (condition, &options->conditions) {
        enum verdict verdict = judge(condition, profile);
        if (overall != VERDICT_HOLDS && verdict != VERDICT_PASSES)
            overall = verdict;
    }
    /* A deadlocked process has an empty flame graph, which must not hide the deadlock. */
    bool has_failed = status && status != ERROR_EMPTY;
    return has_failed || overall == VERDICT_PASSES ? status : (int)overall;
}
