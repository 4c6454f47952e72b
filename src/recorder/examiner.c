#include "recorder/examiner.h"

#include "inspect/deadlocks.h"
#include "inspect/diagnosis.h"
#include "profile/thread_filter.h"

void examiner_note_rests(const struct tree *tree)
{
    AUTO(rest_clock_free) struct rest_clock clock = {0};
    VEC_FOREACH (member, &tree->members)
        waiters_note_rests(recorder_process_waiters(member->target), &clock);
}

static struct scene open_scene(struct recording *recording, bool is_thorough)
{
    return (struct scene){
        .context = {recording->stream.catalog, &recording->open_files, .is_thorough = is_thorough}};
}

static void note_deadlock(const struct tree *tree, const struct profile *profile,
                          const struct profile_deadlock *deadlock)
{
    const struct sampler_options *options = tree->recording->sampling;
    VEC_FOREACH (index, &deadlock->threads) {
        const struct profile_thread *thread = &profile->threads.items[*index];
        struct waiters *waiters = recorder_process_waiters(
            tree_find(tree, (pid_t)profile->processes.items[thread->process].pid));
        if (!waiters->deadlocked_tid &&
            (!options->thread_filter_count ||
             thread_filter_keeps(options->thread_filters, options->thread_filter_count, thread)))
            waiters->deadlocked_tid = thread->tid;
    }
}

void examiner_search_deadlocks(const struct tree *tree, struct sum *sum)
{
    bool is_worthwhile = false;
    VEC_FOREACH (member, &tree->members) {
        struct waiters *waiters = recorder_process_waiters(member->target);
        waiters->deadlocked_tid = 0;
        is_worthwhile = is_worthwhile || waiters_may_be_deadlocked(waiters);
    }
    if (!is_worthwhile)
        return;
    AUTO(scene_free) struct scene scene = open_scene(tree->recording, false);
    VEC_FOREACH (member, &tree->members)
        waiters_add_suspects(recorder_process_waiters(member->target), &scene, sum);
    size_t known = sum->profile->deadlocks.count;
    deadlocks_find(&scene, sum->profile);
    for (size_t i = known; i < sum->profile->deadlocks.count; i++)
        note_deadlock(tree, sum->profile, &sum->profile->deadlocks.items[i]);
}

void examiner_diagnose(const struct tree *tree, const struct sum *sum, bool is_thorough)
{
    struct recording *recording = tree->recording;
    open_files_free(&recording->open_files);
    AUTO(scene_free) struct scene scene = open_scene(recording, is_thorough);
    AUTO(rest_clock_free) struct rest_clock clock = {0};
    VEC_FOREACH (member, &tree->members)
        waiters_add_all(recorder_process_waiters(member->target), &scene, sum,
                        is_thorough ? &clock : NULL);
    diagnosis_make(&scene, sum->profile, recording->reported_ns);
}
