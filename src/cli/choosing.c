#include "cli/choosing.h"

#include "cli/messages.h"
#include "cli/refusals.h"
#include "proc/access.h"

/** With hidepid, /proc does not list the processes of other users, among them the first. */
static bool are_some_hidden(const struct roster *roster)
{
    return getpid() != 1 && !roster_find(roster, 1);
}

static struct error *refuse_unmatched(const struct selector *selector, const struct roster *roster)
{
    static const struct {
        const char *option, *hint;
    } kinds[] = {
        [SELECT_NAME] = {"name",
                         "it has to match a whole name or command line, as ps -e -o comm,args "
                         "shows them; for a part, put it between stars: '*PART*'"},
        [SELECT_UNIT] = {"unit", "the unit is not running, or has another name; systemctl status "
                                 "shows those that have processes"},
        [SELECT_CGROUP] = {"cgroup", "the group is empty or does not exist; give its path as in "
                                     "/proc/PID/cgroup, or its directory under /sys/fs/cgroup"},
        [SELECT_CONTAINER] = {"container", "give the start of a running container's id, as docker "
                                           "ps, podman ps or crictl ps shows it, on its host"},
    };
    return error_hint(error_new(ERROR_NO_PROCESS, "no process matches --%s '%s'",
                                kinds[selector->kind].option, selector->text),
                      "%s",
                      are_some_hidden(roster)
                          ? "/proc hides the processes of other users from you: try it with sudo"
                          : kinds[selector->kind].hint);
}

static struct error *find_matches(const struct selector *selector, const struct roster *roster,
                                  struct int_map *chosen, struct refusals *unmatched)
{
    AUTO_VEC pid_list found = {0};
    AUTO_VEC pid_list stuck = {0};
    TRY(selector_find(selector, roster, &found, &stuck));
    VEC_FOREACH (pid, &stuck)
        message_note("reading the command line of %d (%s) hangs, so --name '%s' may have missed it",
                     *pid, roster_find(roster, *pid)->name, selector->text);
    if (!found.count)
        refusals_add(unmatched, refuse_unmatched(selector, roster), false);
    VEC_FOREACH (pid, &found)
        int_map_put(chosen, *pid, 0);
    return NULL;
}

enum lead {
    LEAD_UNKNOWN,
    LEAD_OPEN, /* it can be attached to, so that -s finds its descendants */
    LEAD_CLOSED,
};

/** @chosen remembers the answer. */
static bool leads_to_descendants(const struct options *options, struct int_map *chosen, pid_t pid)
{
    uint64_t lead;
    if (!int_map_get(chosen, pid, &lead))
        return false;
    if (lead == LEAD_UNKNOWN) {
        bool traces = !options->no_stop && options->command != COMMAND_HEAP;
        AUTO_ERROR struct error *refusal =
            access_check(pid, traces ? TRACING_ALLOWED : TRACING_NOT_NEEDED);
        lead = refusal ? LEAD_CLOSED : LEAD_OPEN;
        int_map_put(chosen, pid, lead);
    }
    return lead == LEAD_OPEN;
}

/** With -s, a server's workers stay mere descendants, whose end on a reload is not an `exit`. */
static bool comes_as_descendant(const struct options *options, const struct roster *roster,
                                struct int_map *chosen, const struct roster_entry *entry)
{
    while (options->subprocesses && (entry = roster_parent(roster, entry))) {
        if (leads_to_descendants(options, chosen, entry->pid))
            return true;
    }
    return false;
}

static bool is_given(const struct options *options, pid_t pid)
{
    for (size_t i = 0; i < options->given_pid_count; i++) {
        if (options->pids.items[i] == pid)
            return true;
    }
    return false;
}

struct error *choosing_add_matches(struct options *options)
{
    if (!options->selectors.count)
        return NULL;
    AUTO(roster_free) struct roster roster = {0};
    AUTO(int_map_free) struct int_map chosen = {0};
    AUTO(refusals_free) struct refusals unmatched = {0};
    TRY(roster_read(&roster));
    VEC_FOREACH (pid, &options->pids)
        int_map_put(&chosen, *pid, LEAD_UNKNOWN);
    VEC_FOREACH (selector, &options->selectors)
        TRY(find_matches(selector, &roster, &chosen, &unmatched));

    /* The oldest first: that is a server's main process, which gives a report its heading. */
    VEC_FOREACH (entry, &roster.entries) {
        uint64_t unused;
        if (!int_map_get(&chosen, entry->pid, &unused) || is_given(options, entry->pid))
            continue;
        if (options->verbose)
            message_note("%d (%s) matches", entry->pid, entry->name);
        if (!comes_as_descendant(options, &roster, &chosen, entry))
            VEC_PUSH(&options->pids, entry->pid);
    }
    return refusals_weigh(&unmatched, options->selectors.count + options->given_pid_count);
}
