#include "report/episodes.h"

#include <math.h>

#include "report/activity.h"
#include "report/runs.h"
#include "report/times.h"

#define SHORTEST_NS (80.0 * NS_PER_MS)
#define FEWEST_SAMPLES 5 /* in a burst: one that is held up takes long, but shows no work */
/* Of a thread's time. What takes more, or comes more often, is its ordinary work. */
#define MOST_FOR_ONE 0.4
#define MOST_FOR_SEVERAL 0.25
#define MOST_EACH_SECOND 1.5
/* Chance makes such a run in one of e^this recordings, if samples are independent. */
#define LEAST_SURPRISE 9
#define BUSY_SHARE 0.6      /* a thread that usually runs more cannot stand out by running */
#define WORKING_SHARE 0.005 /* one that runs less has no work that could stall */
#define NEIGHBOURHOOD_NS (300.0 * NS_PER_MS)
#define LEAST_LIKENESS 0.4
#define MOSTLY 0.6
#define WHOLLY 0.9 /* below that, the usual work goes on, and only its mix has changed */

/** One thread under examination. */
struct subject {
    struct run_finder *finder;
    const struct profile *profile;
    const struct profile_thread *thread;
    struct sample_sequence samples;
    double wall_ns, running_ns, running_samples;
};

struct candidate {
    uint32_t thread;
    struct run_tally tally;
    int64_t from_ns, to_ns;
    double surprise;
    bool is_telling; /* its function is not just one that the thread always runs in */
};

static double wall_of(const struct subject *subject, size_t index)
{
    return measure_sample(MEASURE_WALL, subject->samples.items[index]);
}

/** The share of the thread's time in the function of @tally, apart from the runs in question. */
static double usual_share(const struct subject *subject, const struct run_tally *tally)
{
    return (tally->wall_ns - tally->alike_ns) / (subject->wall_ns - tally->alike_ns);
}

static double usual_running_share(const struct subject *subject, const struct run_tally *tally)
{
    return (subject->running_ns - (tally->is_waiting ? 0 : tally->alike_ns)) /
           (subject->wall_ns - tally->alike_ns);
}

static bool is_rare(const struct subject *subject, const struct run_tally *tally)
{
    return tally->alike_ns <=
               subject->wall_ns * (tally->alike > 1 ? MOST_FOR_SEVERAL : MOST_FOR_ONE) &&
           (double)tally->alike <= MAX(2, MOST_EACH_SECOND * subject->wall_ns / NS_PER_S);
}

/** How long one sample stands for. The limit on overhead may have left out many ticks. */
static double tick_of(const struct subject *subject)
{
    double tick_ns = (double)NS_PER_S / (double)subject->profile->frequency_hz;
    return MAX(MAX(tick_ns, (double)HISTORY_FINEST_NS),
               subject->running_ns / MAX(subject->running_samples, 1));
}

/** The longest run's log-likelihood ratio, less the log of how many places it could have had. */
static double surprise_of(const struct subject *subject, const struct run_tally *tally)
{
    const struct run *run = &tally->longest;
    double tick_ns = tick_of(subject), ticks = subject->wall_ns / tick_ns;
    double outside =
        MAX((tally->wall_ns - run->wall_ns) / (subject->wall_ns - run->span_ns), 1 / ticks);
    double inside = run->wall_ns / run->span_ns;
    if (!(inside > outside))
        return 0;
    double hits = inside * log(inside / outside);
    double misses = inside < 1 ? (1 - inside) * log((1 - inside) / (1 - outside)) : 0;
    return run->span_ns / tick_ns * (hits + misses) - log(ticks);
}

typedef VEC(struct branch {
    uint32_t label;
    double shares[2];
}) branch_list;

/** The first function of @path that is not on the way to the episode, or else its last. */
static uint32_t branch_of(const label_path *path, const label_path *way)
{
    size_t limit = MIN(path->count - 1, way->count);
    return path->items[labels_shared_length(path->items, way->items, limit)];
}

/** Add what the thread did on one @side of @run. False if too little of that was recorded. */
static bool add_neighbours(const struct subject *subject, const struct run *run, int side,
                           const label_path *way, branch_list *branches)
{
    const size_t most_samples = 1000;
    size_t room = MIN(side ? subject->samples.count - 1 - run->last : run->first, most_samples);
    double seen_ns = 0;
    for (size_t step = 1; step <= room && seen_ns < NEIGHBOURHOOD_NS; step++) {
        size_t index = side ? run->last + step : run->first - step;
        uint32_t label = branch_of(runs_path(subject->finder, subject->samples.items[index]), way);
        struct branch *known = NULL;
        VEC_FOREACH (branch, branches)
            known = branch->label == label ? branch : known;
        known = known ?: VEC_PUSH(branches, (struct branch){.label = label});
        known->shares[side] += wall_of(subject, index);
        seen_ns += wall_of(subject, index);
    }
    VEC_FOREACH (branch, branches)
        branch->shares[side] /= MAX(seen_ns, 1);
    return seen_ns >= SHORTEST_NS;
}

/** A JIT compiler can hide a call that it inlines, which then shows only while it compiles anew. */
static bool may_hide_episode(const struct subject *subject, uint32_t label, const label_path *way)
{
    enum language language = subject->finder->labels->all.items[label].language;
    bool is_caller = false;
    VEC_FOREACH (caller, way)
        is_caller |= *caller == label;
    return is_caller && language_is_managed(language) && language != LANGUAGE_PYTHON;
}

/** Whether the thread went back to what it had been doing, unlike one that moves through phases. */
static bool interrupts_work(const struct subject *subject, const struct run *run)
{
    AUTO_VEC label_path way = {0};
    const label_path *path = runs_path(subject->finder, subject->samples.items[run->first]);
    VEC_APPEND(&way, path->items, path->count);
    AUTO_VEC branch_list branches = {0};
    if (!add_neighbours(subject, run, 0, &way, &branches) ||
        !add_neighbours(subject, run, 1, &way, &branches))
        return false;
    double likeness = 0;
    VEC_FOREACH (branch, &branches) {
        if (!may_hide_episode(subject, branch->label, &way))
            likeness += MIN(branch->shares[0], branch->shares[1]);
    }
    return likeness >= LEAST_LIKENESS;
}

static bool reaches_end(const struct subject *subject, const struct run *run)
{
    const struct timed_sample *const *samples = subject->samples.items;
    return timed_sample_end_ns(samples[subject->samples.count - 1]) -
               timed_sample_end_ns(samples[run->last]) <
           2 * subject->profile->history.resolution_ns;
}

static bool is_burst(const struct subject *subject, const struct run_tally *tally)
{
    const struct run *run = &tally->longest;
    size_t samples = 0;
    for (size_t i = run->first; i <= run->last && samples < FEWEST_SAMPLES; i++)
        samples += subject->samples.items[i]->weights[WEIGHT_CPU] > 0
                       ? (size_t)MIN(subject->samples.items[i]->count, FEWEST_SAMPLES)
                       : 0;
    if (samples < FEWEST_SAMPLES)
        return false;
    if (usual_running_share(subject, tally) > BUSY_SHARE)
        return run->wall_ns >= WHOLLY * run->span_ns && interrupts_work(subject, run);
    return !reaches_end(subject, run) || subject->thread->state != THREAD_EXITED;
}

static const struct timed_sample *longest_wait(struct sample_sequence samples,
                                               const struct run *run)
{
    const struct timed_sample *longest = samples.items[run->first];
    for (size_t i = run->first; i <= run->last; i++) {
        if (runs_is_waiting(samples.items[i]) && samples.items[i]->length_ns > longest->length_ns)
            longest = samples.items[i];
    }
    return longest;
}

/** Whether the thread did next to nothing in @run, unlike one that naps between pieces of work. */
static bool stands_still(const struct subject *subject, const struct run *run)
{
    return run->wall_ns >= WHOLLY * run->span_ns &&
           (double)longest_wait(subject->samples, run)->length_ns >
               MAX(SHORTEST_NS / 2, (double)subject->profile->history.resolution_ns);
}

/** A thread that has only run out of work waits to the end too, but not for anybody. */
static bool is_stall(const struct subject *subject, const struct run_tally *tally)
{
    const struct profile_thread *thread = subject->thread;
    bool is_held_up = thread->state == THREAD_DISK_SLEEP || thread->state == THREAD_STOPPED ||
                      (profile_known(thread->wait.owner_tid) && thread->wait.object &&
                       thread->wait.object->kind != FINDING_THREAD_END);
    return stands_still(subject, &tally->longest) &&
           usual_running_share(subject, tally) >= WORKING_SHARE &&
           (is_held_up || !reaches_end(subject, &tally->longest));
}

/** The most surprising of the runs that stand out; one without surprise if none does. */
static struct candidate best_of(const struct subject *subject, const run_tallies *tallies)
{
    struct candidate best = {.surprise = 0};
    double shortest_ns = MAX(SHORTEST_NS, 3.0 * (double)subject->profile->history.resolution_ns);
    VEC_FOREACH (tally, tallies) {
        if (tally->longest.wall_ns < shortest_ns || !is_rare(subject, tally))
            continue;
        double surprise = surprise_of(subject, tally);
        if (surprise < LEAST_SURPRISE || surprise <= best.surprise ||
            !(tally->is_waiting ? is_stall(subject, tally) : is_burst(subject, tally)))
            continue;
        best = (struct candidate){
            subject->thread - subject->profile->threads.items,
            *tally,
            subject->samples.items[tally->longest.first]->start_ns,
            timed_sample_end_ns(subject->samples.items[tally->longest.last]),
            surprise,
            usual_share(subject, tally) <= usual_running_share(subject, tally) / 2,
        };
    }
    return best;
}

static char *place_of_stall(const struct labels *labels, struct sample_sequence samples,
                            const struct run *run)
{
    return activity_call_site(labels,
                              &labels->profile->stacks.items[longest_wait(samples, run)->stack]);
}

/** The innermost function that most of the burst was in, and the one that set it apart. */
static char *place_of_burst(struct run_finder *finder, struct sample_sequence samples,
                            const struct candidate *burst)
{
    const struct labels *labels = finder->labels;
    AUTO_FREE struct {
        double wall_ns;
        size_t next_sample;
    } *seen = mem_alloc(labels->all.count, sizeof(*seen));
    const struct run *run = &burst->tally.longest;
    uint32_t outer = burst->tally.label, inner = outer;
    size_t inner_depth = 0;
    for (size_t i = run->first; i <= run->last; i++) {
        const label_path *path = runs_path(finder, samples.items[i]);
        for (size_t depth = 0; depth < path->count && !runs_is_waiting(samples.items[i]); depth++) {
            uint32_t label = path->items[depth];
            if (seen[label].next_sample <= i)
                seen[label].wall_ns += measure_sample(MEASURE_WALL, samples.items[i]);
            seen[label].next_sample = i + 1;
            if (seen[label].wall_ns >= MOSTLY * run->wall_ns && depth >= inner_depth) {
                inner = label;
                inner_depth = depth;
            }
        }
    }
    if (inner == outer || !burst->is_telling)
        return mem_strdup(labels_text(labels, inner));
    return mem_printf("%s < %s", labels_text(labels, inner), labels_text(labels, outer));
}

typedef VEC(struct candidate) candidate_list;

/** One for each thread that has an episode; none if the profile is too large to tell. */
static void list_candidates(struct run_finder *finder, const struct chronicle *chronicle,
                            candidate_list *candidates)
{
    const struct profile *profile = finder->labels->profile;
    AUTO_VEC run_tallies tallies = {0};
    for (size_t i = 0; i < profile->threads.count; i++) {
        struct subject subject = {finder, profile, &profile->threads.items[i],
                                  .samples = chronicle_thread(chronicle, i)};
        for (size_t k = 0; k < subject.samples.count; k++) {
            subject.wall_ns += wall_of(&subject, k);
            if (runs_is_waiting(subject.samples.items[k]))
                continue;
            subject.running_ns += wall_of(&subject, k);
            subject.running_samples += (double)subject.samples.items[k]->count;
        }
        if (subject.running_ns <= 0)
            continue;
        if (!runs_tally(finder, subject.samples, &tallies)) {
            candidates->count = 0;
            return;
        }
        struct candidate best = best_of(&subject, &tallies);
        if (best.surprise > 0)
            VEC_PUSH(candidates, best);
    }
}

bool episode_find(const struct labels *labels, struct episode *episode_ret)
{
    if (!history_is_known(&labels->profile->history) || labels->profile->frequency_hz <= 0)
        return false;
    AUTO_CHRONICLE struct chronicle chronicle = chronicle_of(labels->profile, MEASURE_WALL);
    AUTO(run_finder_free) struct run_finder finder = {.labels = labels};
    AUTO_VEC candidate_list candidates = {0};
    list_candidates(&finder, &chronicle, &candidates);
    const struct candidate *best = NULL;
    double best_ns = 0;
    VEC_FOREACH (candidate, &candidates) {
        /* Threads that stall about as long as another one runs are likely to be waiting for it. */
        double length_ns =
            candidate->tally.longest.wall_ns * (candidate->tally.is_waiting ? 1 : 1.5);
        if (length_ns > best_ns) {
            best = candidate;
            best_ns = length_ns;
        }
    }
    if (!best)
        return false;

    struct sample_sequence samples = chronicle_thread(&chronicle, best->thread);
    *episode_ret = (struct episode){
        .is_stall = best->tally.is_waiting,
        .thread = best->thread,
        .from_ns = best->from_ns,
        .to_ns = best->to_ns,
        .repeats = best->tally.alike - 1,
        .place = best->tally.is_waiting ? place_of_stall(labels, samples, &best->tally.longest)
                                        : place_of_burst(&finder, samples, best),
    };
    VEC_FOREACH (other, &candidates)
        episode_ret->other_threads += other != best &&
                                      other->tally.is_waiting == best->tally.is_waiting &&
                                      other->from_ns < best->to_ns && other->to_ns > best->from_ns;
    return true;
}

static int64_t as_shown(int64_t offset_ns)
{
    return (offset_ns + HISTORY_FINEST_NS / 2) / HISTORY_FINEST_NS * HISTORY_FINEST_NS;
}

char *episode_sentence(const struct profile *profile, const struct episode *episode)
{
    AUTO_FREE char *title = thread_title(&profile->threads.items[episode->thread]);
    AUTO_FREE char *others =
        mem_printf("; so did %s other thread%s", text_count(episode->other_threads).text,
                   text_plural(episode->other_threads));
    AUTO_FREE char *repeats = mem_printf("; %s more like it", text_count(episode->repeats).text);
    int64_t from_ns = as_shown(episode->from_ns), to_ns = as_shown(episode->to_ns);
    bool is_cut = profile->duration_ns - episode->to_ns < 2 * profile->history.resolution_ns;
    return mem_printf("%s%s, from %s to %s: %s %s in %s%s%s", is_cut ? "at least " : "",
                      text_duration(to_ns - from_ns).text, times_offset_text(from_ns).text,
                      is_cut ? "the end" : times_offset_text(to_ns).text, title,
                      episode->is_stall ? "waited" : "ran", episode->place,
                      episode->other_threads ? others : "", episode->repeats ? repeats : "");
}
