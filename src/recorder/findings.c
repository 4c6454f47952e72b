#include "recorder/findings.h"

#include "inspect/deadlocks.h"
#include "inspect/unchecked.h"
#include "inspect/waits.h"
#include "proc/cgroup.h"

struct findings {
    struct profile *profile;
    uint32_t process_index;
    struct cgroup cpu_group;
    struct unchecked_locks unchecked;
};

struct findings *findings_new(struct profile *profile, uint32_t process_index,
                              struct process *process)
{
    struct findings *findings = MEM_NEW(struct findings);
    *findings = (struct findings){.profile = profile, .process_index = process_index};
    cgroup_open(process, "cpu", &findings->cpu_group);
    cgroup_mark(&findings->cpu_group);
    return findings;
}

void findings_free(struct findings *findings)
{
    cgroup_free(&findings->cpu_group);
    unchecked_locks_free(&findings->unchecked);
    free(findings);
}

/** Nothing in the state of a frozen thread tells it from one that sleeps. */
static void warn_if_frozen(struct profile *profile, struct process *process)
{
    AUTO(cgroup_free) struct cgroup group;
    cgroup_open(process, "freezer", &group);
    const char *directory = cgroup_frozen_directory(&group);
    if (directory)
        profile_note(profile, &(struct finding){FINDING_FROZEN, .subject = directory});
}

void findings_finish(struct findings *findings, struct address_space *space,
                     const struct seen_thread *threads, size_t count)
{
    struct profile *profile = findings->profile;
    struct profile_process *entry = &profile->processes.items[findings->process_index];
    int64_t throttled_ns = cgroup_throttled_ns(&findings->cpu_group);
    if (throttled_ns >= 0)
        entry->throttled_ns = throttled_ns;
    if (!space)
        return;

    AUTO(inspection_free)
    struct inspection inspection = {
        .profile = profile, .process_index = findings->process_index, .space = space};
    for (const struct seen_thread *seen = threads; seen < threads + count; seen++)
        inspection_add(&inspection, profile->threads.items[seen->thread].tid, seen->thread,
                       &seen->syscall);
    deadlocks_find(&inspection);
    waits_describe(&inspection);
    entry->locks_checked =
        profile_intern_finding(profile, &(struct finding){.kind = FINDING_GLIBC_LOCKS});
    unchecked_locks_note(&findings->unchecked, &inspection);
    warn_if_frozen(profile, address_space_process(space));
}

void findings_confirm(struct findings *findings, struct address_space *space)
{
    struct profile *profile = findings->profile;
    profile->processes.items[findings->process_index].locks_unchecked =
        unchecked_locks_confirm(&findings->unchecked, &profile->findings, space);
}
