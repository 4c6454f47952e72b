#include "inspect/diagnosis.h"

#include "inspect/deadlocks.h"
#include "inspect/unchecked.h"
#include "inspect/waits.h"
#include "proc/cgroup.h"

/** Nothing in the state of a frozen thread tells it from one that sleeps. */
static void warn_if_frozen(struct profile *profile, struct process *process)
{
    AUTO(cgroup_free) struct cgroup group;
    cgroup_open(process, "freezer", &group);
    const char *directory = cgroup_frozen_directory(&group);
    if (directory)
        profile_note(profile, &(struct finding){FINDING_FROZEN, .subject = directory});
}

static bool is_deadlocked(const struct profile *profile, uint32_t entry)
{
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        VEC_FOREACH (member, &deadlock->threads) {
            if (*member == entry)
                return true;
        }
    }
    return false;
}

static void describe_waits(struct inspection *inspection, struct profile *profile, int64_t seen_ns)
{
    VEC_FOREACH (thread, &inspection->threads) {
        if (thread->entry == PROFILE_NONE)
            continue;
        struct profile_thread *entry = &profile->threads.items[thread->entry];
        entry->wait = waits_describe(inspection, thread, entry->state);
        /* Since it was seen waiting, a thread may have got the lock. */
        if (entry->wait.owner_tid == thread->tid && !is_deadlocked(profile, thread->entry))
            entry->wait.owner_tid = PROFILE_UNKNOWN;
        if (thread->since_ns && profile_known(entry->wait.cause))
            entry->wait.waited_ns = MAX(seen_ns - thread->since_ns, 0);
    }
}

void diagnosis_make(struct scene *scene, struct profile *profile, int64_t seen_ns)
{
    deadlocks_find(scene, profile);
    VEC_FOREACH (each, &scene->chosen) {
        describe_waits(*each, profile, seen_ns);
        warn_if_frozen(profile, inspection_process(*each));
    }
    unchecked_locks_find(scene, profile);
}
