#include "proc/roster.h"

#include <fcntl.h>
#include <stdio.h>

#include "proc/access.h"
#include "proc/limits.h"

static void add_entry(struct roster *roster, pid_t pid)
{
    char path[32];
    struct proc_stat stat;
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    if (!process_read_stat_at(AT_FDCWD, path, &stat) || stat.flags & PROC_FLAG_KERNEL_THREAD)
        return;
    /* A process lives on after its main thread, which then shows as a zombie. */
    if ((stat.state == 'Z' || stat.state == 'X') && stat.thread_count <= 1)
        return;
    struct roster_entry entry = {pid, stat.parent, .start_ticks = stat.start_ticks};
    memcpy(entry.name, stat.name, sizeof(entry.name));
    VEC_PUSH(&roster->entries, entry);
}

static int compare_ages(const void *left, const void *right)
{
    const struct roster_entry *a = left, *b = right;
    return COMPARE(a->start_ticks, b->start_ticks) ?: COMPARE(a->pid, b->pid);
}

/** Entries are read one by one, so with pids that were reused meanwhile they could form a ring. */
static void break_rings(struct roster *roster)
{
    VEC_FOREACH (entry, &roster->entries) {
        const struct roster_entry *above = roster_parent(roster, entry);
        for (size_t steps = 0; above && above != entry && steps < roster->entries.count; steps++)
            above = roster_parent(roster, above);
        if (above == entry)
            entry->parent = 0;
    }
}

struct error *roster_read(struct roster *roster)
{
    pid_t self;
    TRY(access_resolve(getpid(), &self)); /* which fails if /proc has another namespace's pids */
    AUTO_VEC pid_list pids = {0};
    if (!process_list_directory(AT_FDCWD, "/proc", &pids))
        return limits_explain_shortage() ?: error_errno("cannot list /proc");
    VEC_FOREACH (pid, &pids) {
        if (*pid != self)
            add_entry(roster, *pid);
    }
    VEC_SORT(&roster->entries, compare_ages);
    for (size_t i = 0; i < roster->entries.count; i++)
        int_map_put(&roster->positions, roster->entries.items[i].pid, i);
    break_rings(roster);
    for (const struct roster_entry *entry = roster_find(roster, getppid()); entry;
         entry = roster_parent(roster, entry))
        roster->entries.items[entry - roster->entries.items].is_our_ancestor = true;
    return limits_explain_shortage();
}

void roster_free(struct roster *roster)
{
    VEC_FREE(&roster->entries);
    int_map_free(&roster->positions);
}

const struct roster_entry *roster_find(const struct roster *roster, pid_t pid)
{
    uint64_t position;
    return int_map_get(&roster->positions, pid, &position) ? &roster->entries.items[position]
                                                           : NULL;
}

const struct roster_entry *roster_parent(const struct roster *roster,
                                         const struct roster_entry *entry)
{
    return roster_find(roster, entry->parent);
}
