#include "inspect/diagnosis.h"

#include "inspect/deadlocks.h"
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

void diagnosis_make(struct inspection *inspection, struct unchecked_locks *unchecked)
{
    struct profile *profile = inspection->profile;
    deadlocks_find(inspection);
    waits_describe(inspection);
    profile->processes.items[inspection->process_index].locks_checked =
        profile_intern_finding(profile, &(struct finding){.kind = FINDING_GLIBC_LOCKS});
    unchecked_locks_note(unchecked, inspection);
    warn_if_frozen(profile, inspection_process(inspection));
}
