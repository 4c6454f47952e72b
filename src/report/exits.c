#include "report/exits.h"

#include "report/condition.h"
#include "report/labels.h"
#include "report/times.h"

static bool is_trigger(const struct profile *profile, const struct profile_process *process)
{
    struct condition condition;
    return profile->trigger.condition && profile->trigger.pid == process->pid &&
           condition_parse(profile->trigger.condition, &condition) &&
           condition.kind == CONDITION_EXIT;
}

int64_t exits_offset_ns(const struct profile *profile, const struct profile_process *process)
{
    /* An older file says only why the recording ended. */
    if (!profile_known(process->has_exited))
        return profile->processes.count == 1 && profile->ended_by == ENDED_BY_TARGET_EXIT
                   ? profile->duration_ns
                   : PROFILE_UNKNOWN;
    if (!process->has_exited || process->is_chosen != CHOSEN_WHILE_RUNNING ||
        is_trigger(profile, process))
        return PROFILE_UNKNOWN;
    return process->last_seen_ns;
}

char *exits_sentence(const struct profile *profile, const struct profile_process *process)
{
    AUTO_FREE char *title = process_title(process, profile_has_several_hosts(profile));
    int64_t offset_ns = exits_offset_ns(profile, process);
    int64_t time_ns = profile_time_of_day(profile, offset_ns);
    return mem_printf("%s ended %s into the recording%s%s", title,
                      times_offset_text(offset_ns).text, profile_known(time_ns) ? ", at " : "",
                      profile_known(time_ns) ? times_utc_text(time_ns).text : "");
}
