#include "report/notices.h"

#include "report/basis.h"
#include "report/condition.h"
#include "report/episodes.h"
#include "report/exits.h"
#include "report/gil.h"
#include "report/repeats.h"
#include "report/shown.h"
#include "report/system_time.h"
#include "report/usage.h"
#include "report/wording/wording.h"
#include "util/clock.h"

/* Below this, time is lost in the noise of the kernel's accounting and of our own stops. */
#define NOTABLE_NS (20.0 * NS_PER_MS)
#define NOTABLE_SHARE 0.05
#define IDLE_SHARE 0.01 /* of one core */
#define MAX_EXITS 1000

struct notice *notices_add(struct notices *notices, enum notice_kind kind, const char *word,
                           char *text)
{
    return VEC_PUSH(&notices->all, (struct notice){kind, text, .word = word});
}

const char *notice_lead(const struct notice *notice)
{
    static const char *const leads[] = {
        [NOTICE_TRIGGER] = "Trigger", [NOTICE_DEADLOCK] = "Deadlock", [NOTICE_EXIT] = "Exited",
        [NOTICE_EPISODE] = "Burst",   [NOTICE_SLOWED] = "Slowed",     [NOTICE_WARNING] = "Note"};
    return strcmp(notice->word, "stall") == 0 ? "Stall" : leads[notice->kind];
}

static int64_t pid_of(const struct profile *profile, uint32_t process)
{
    return process == PROFILE_NONE ? 0 : MAX(profile->processes.items[process].pid, 0);
}

static double amount(int64_t value)
{
    return (double)MAX(value, 0);
}

static bool is_notable(double part_ns, double whole_ns)
{
    return part_ns >= NOTABLE_NS && part_ns >= whole_ns * NOTABLE_SHARE;
}

static struct short_text time_text(double ns)
{
    return measure_text(MEASURE_CPU, ns);
}

static void find_blocked_gil(const struct profile *profile, struct notices *notices)
{
    const struct profile_thread *holder = gil_find_blocked_holder(profile);
    if (!holder)
        return;
    struct notice *notice =
        notices_add(notices, NOTICE_SLOWED, "gil_blocked", gil_sentence(profile, holder));
    notice->pid = pid_of(profile, holder->process);
    notice->tid = MAX(holder->tid, 0);
}

static void find_throttling(const struct profile *profile, struct notices *notices)
{
    /* Processes may share a cgroup, so their figures cannot be added up. */
    const struct profile_process *worst = NULL;
    VEC_FOREACH (process, &profile->processes) {
        if (process->throttled_ns > (worst ? worst->throttled_ns : 0))
            worst = process;
    }
    if (!worst)
        return;
    AUTO_FREE char *title = process_title(worst, profile_has_several_hosts(profile));
    double observed_ns = usage_observed_ns(profile, worst - profile->processes.items);
    notices_add(notices, NOTICE_SLOWED, "throttled",
                mem_printf("the cgroup of %s was throttled for %s in %s: it hit its CPU limit",
                           title, time_text(amount(worst->throttled_ns)).text,
                           observed_ns > 0 ? time_text(observed_ns).text : "the recording"))
        ->pid = MAX(worst->pid, 0);
}

static void find_run_delay(const struct profile *profile, struct notices *notices)
{
    double delay_ns = 0, cpu_ns = 0;
    const struct profile_thread *worst = NULL;
    VEC_FOREACH (thread, &profile->threads) {
        delay_ns += amount(thread->run_delay_ns);
        cpu_ns += amount(thread->cpu_ns);
        if (!worst || thread->run_delay_ns > worst->run_delay_ns)
            worst = thread;
    }
    if (!worst || !is_notable(delay_ns, amount(profile->duration_ns)) || delay_ns < cpu_ns / 5)
        return;
    AUTO_FREE char *title = thread_title(worst);
    notices_add(
        notices, NOTICE_SLOWED, "run_delay",
        mem_printf("threads waited %s for a core, %s of the time they could run; longest: %s, %s",
                   time_text(delay_ns).text, percent_text(delay_ns, delay_ns + cpu_ns).text, title,
                   time_text(amount(worst->run_delay_ns)).text));
}

/** Whether a warning gives the true cause of CPU time that is in no stack. */
static bool explains_unplaced_time(const struct profile *profile)
{
    VEC_FOREACH (warning, &profile->warnings) {
        enum finding_kind kind = (*warning)->kind;
        if (kind == FINDING_LEFT_ALONE || kind == FINDING_KERNEL_TIME_UNSEEN ||
            kind == FINDING_CLOCKS_REFUSED)
            return true;
    }
    return false;
}

static void find_missing_cpu(const struct profile *profile, struct notices *notices)
{
    double threads_ns = 0, unplaced_ns = 0, processes_ns = 0, children_ns = 0;
    VEC_FOREACH (thread, &profile->threads) {
        threads_ns += amount(thread->cpu_ns);
        unplaced_ns += amount(thread->unplaced_cpu_ns);
    }
    VEC_FOREACH (process, &profile->processes) {
        processes_ns += amount(process->cpu_ns);
        children_ns += amount(process->unseen_children_cpu_ns);
    }

    if (is_notable(unplaced_ns, threads_ns))
        notices_add(
            notices, NOTICE_WARNING, "unplaced_cpu",
            mem_printf("%s of CPU time (%s) could not be placed in any stack%s",
                       time_text(unplaced_ns).text, percent_text(unplaced_ns, threads_ns).text,
                       explains_unplaced_time(profile) ? "" : ": raise -F or record for longer"));
    double unseen_ns = processes_ns - threads_ns;
    if (is_notable(unseen_ns, processes_ns))
        notices_add(notices, NOTICE_WARNING, "unseen_threads",
                    mem_printf("%s of CPU time (%s) went to threads too short-lived to be seen",
                               time_text(unseen_ns).text,
                               percent_text(unseen_ns, processes_ns).text));
    double all_ns = MAX(processes_ns, threads_ns) + children_ns;
    if (is_notable(children_ns, all_ns))
        notices_add(notices, NOTICE_WARNING, "unseen_children",
                    mem_printf("%s of CPU time (%s) went to children too short-lived to be seen",
                               time_text(children_ns).text,
                               percent_text(children_ns, all_ns).text));
}

static enum language unknown_language(const struct profile *profile,
                                      const struct profile_stack *stack)
{
    for (size_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        if (location_is_unknown_managed(location))
            return location->language;
    }
    return LANGUAGE_UNKNOWN;
}

static const char *why_unknown(enum language language, enum measure measure)
{
    if (language != LANGUAGE_PYTHON)
        return "their code or objects had gone before they could be read";
    if (measure_is_bytes(measure))
        return "a sampled block has only its native ones";
    return "a running thread's can be read only in a stop, and there is none under --no-stop, in "
           "the kernel or in very short bursts of work";
}

static void find_unknown_frames(const struct profile *profile, enum measure measure,
                                struct notices *notices)
{
    double samples[LANGUAGE_COUNT] = {0}, all = 0;
    if (!measure_is_bytes(measure) || measure_total(measure, profile) <= 0)
        measure = measure_total(MEASURE_CPU, profile) > 0 ? MEASURE_CPU : MEASURE_SAMPLES;
    VEC_FOREACH (stack, &profile->stacks) {
        samples[unknown_language(profile, stack)] += measure_stack(measure, stack);
        all += measure_stack(measure, stack);
    }
    for (enum language language = 0; language < LANGUAGE_COUNT; language++) {
        if (!language_is_managed(language) || samples[language] <= all * NOTABLE_SHARE)
            continue;
        notices_add(notices, NOTICE_WARNING, "unknown_frames",
                    mem_printf("the %s frames of %s of the %s are unknown: %s",
                               language_name(language), percent_text(samples[language], all).text,
                               measure_name(measure), why_unknown(language, measure)));
    }
}

char *notices_deadlock(const struct profile_deadlock *deadlock)
{
    return wording_of(deadlock->description) ?: mem_strdup("threads wait for each other");
}

char *notices_deadlock_doubt(const struct profile *profile, const struct profile_process *process)
{
    if (!process->locks_unchecked || profile->deadlocks.count)
        return NULL;
    AUTO_FREE char *reason = wording_of(process->locks_unchecked);
    return mem_printf("a deadlock is not ruled out: %s", reason);
}

/** A process that does next to nothing may be hung, and silence would read as "no deadlock". */
static void find_unchecked_locks(const struct profile *profile, struct notices *notices)
{
    VEC_FOREACH (process, &profile->processes) {
        bool is_idle = amount(process->cpu_ns) < amount(process->observed_ns) * IDLE_SHARE;
        char *doubt = is_idle ? notices_deadlock_doubt(profile, process) : NULL;
        if (doubt) {
            notices_add(notices, NOTICE_WARNING, "locks_unchecked", doubt)->pid =
                MAX(process->pid, 0);
            return;
        }
    }
}

static void add_trigger(const struct profile *profile, struct notices *notices)
{
    if (!profile->trigger.condition)
        return;
    struct notice *notice =
        notices_add(notices, NOTICE_TRIGGER, "trigger", condition_trigger_sentence(profile));
    notice->pid = MAX(profile->trigger.pid, 0);
    notice->tid = MAX(profile->trigger.tid, 0);
    notice->from_ns = notice->to_ns = profile_trigger_offset(profile);
}

static void add_episode(const struct labels *labels, struct notices *notices)
{
    struct episode episode;
    if (!episode_find(labels, &episode))
        return;
    const struct profile_thread *thread = &labels->profile->threads.items[episode.thread];
    struct notice *notice =
        notices_add(notices, NOTICE_EPISODE, episode.is_stall ? "stall" : "burst",
                    episode_sentence(labels->profile, &episode));
    notice->pid = pid_of(labels->profile, thread->process);
    notice->tid = MAX(thread->tid, 0);
    notice->from_ns = episode.from_ns;
    notice->to_ns = episode.to_ns;
    free(episode.place);
}

/** A dump, which has no frequency, is meant to be one sample of each thread. */
static void find_few_samples(const struct profile *profile, enum measure measure,
                             struct notices *notices)
{
    bool is_dump = profile->processes.count && profile->frequency_hz <= 0;
    char *doubt = is_dump ? NULL : basis_warning(basis_of(profile, measure, NULL));
    if (doubt)
        notices_add(notices, NOTICE_WARNING, BASIS_FINDING, doubt);
}

static void add_exits(const struct profile *profile, struct notices *notices)
{
    size_t count = 0;
    VEC_FOREACH (process, &profile->processes) {
        int64_t offset_ns = exits_offset_ns(profile, process);
        if (offset_ns < 0 || count++ >= MAX_EXITS)
            continue;
        struct notice *notice =
            notices_add(notices, NOTICE_EXIT, "exited", exits_sentence(profile, process));
        notice->pid = MAX(process->pid, 0);
        notice->from_ns = notice->to_ns = offset_ns;
    }
}

/** The samples are counted by @weighed, and all else is judged by @measure. */
static void collect(const struct labels *labels, enum measure measure, enum measure weighed,
                    struct notices *notices)
{
    const struct profile *profile = labels->profile;
    add_trigger(profile, notices);
    VEC_FOREACH (deadlock, &profile->deadlocks)
        notices_add(notices, NOTICE_DEADLOCK, "deadlock", notices_deadlock(deadlock))->pid =
            pid_of(profile, deadlock->process);
    add_exits(profile, notices);
    if (!measure_is_bytes(measure))
        add_episode(labels, notices);
    find_blocked_gil(profile, notices);
    find_throttling(profile, notices);
    find_run_delay(profile, notices);
    char *storm = system_time_fault_notice(profile);
    if (storm)
        notices_add(notices, NOTICE_SLOWED, "page_faults", storm);
    find_few_samples(profile, weighed, notices);
    find_unchecked_locks(profile, notices);
    find_missing_cpu(profile, notices);
    find_unknown_frames(profile, measure, notices);
    AUTO_DISTINCT_WARNINGS struct distinct_warnings warnings = {0};
    distinct_warnings_list(&warnings, profile);
    VEC_FOREACH (warning, &warnings.findings)
        VEC_PUSH(&notices->all, (struct notice){NOTICE_WARNING, wording_of(*warning), *warning,
                                                finding_kind_name((*warning)->kind),
                                                .pid = MAX((*warning)->pid, 0)});
}

void notices_collect(const struct labels *labels, enum measure measure, struct notices *notices)
{
    collect(labels, measure, measure, notices);
}

void notices_collect_of_whole(const struct profile *whole, const struct report_options *options,
                              struct notices *notices)
{
    AUTO_SHOWN struct shown_profile shown = shown_profile_of(whole, options);
    AUTO_LABELS struct labels *labels = labels_new(&shown.profile, options);
    collect(labels, MEASURE_CPU, measure_choose(whole, options->weight), notices);
}

void notices_free(struct notices *notices)
{
    VEC_FOREACH (notice, &notices->all)
        free(notice->text);
    VEC_FREE(&notices->all);
}
