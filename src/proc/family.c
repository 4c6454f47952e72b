#include "proc/family.h"

#include <fcntl.h>
#include <stdio.h>

#include "util/file.h"

/* Up to this many new pids are tried one by one; beyond that, listing /proc is cheaper. */
#define MAX_PROBES 512
#define SPARE_MEMBERS 64

struct kin {
    pid_t pid, parent;
};

/** -1 if there is no such process. */
static int64_t start_ticks_of(pid_t pid)
{
    char path[32];
    struct proc_stat stat;
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    return process_read_stat_at(AT_FDCWD, path, &stat) ? (int64_t)stat.start_ticks : -1;
}

static struct family_member *find_member(const struct family *family, pid_t pid)
{
    uint64_t position;
    return int_map_get(&family->positions, pid, &position) ? &family->members.items[position]
                                                           : NULL;
}

void family_add(struct family *family, pid_t pid, pid_t root)
{
    family_remove(family, pid);
    int_map_put(&family->positions, pid, family->members.count);
    VEC_PUSH(&family->members, (struct family_member){pid, root, start_ticks_of(pid)});
}

void family_remove(struct family *family, pid_t pid)
{
    struct family_member *member = find_member(family, pid);
    if (!member)
        return;
    *member = family->members.items[--family->members.count];
    int_map_put(&family->positions, member->pid, member - family->members.items);
    int_map_remove(&family->positions, pid);
}

pid_t family_root(const struct family *family, pid_t pid)
{
    const struct family_member *member = find_member(family, pid);
    return member ? member->root : 0;
}

/** Likewise, but a member whose pid is free or has gone to another process is dropped first. */
static pid_t present_root(struct family *family, pid_t pid)
{
    const struct family_member *member = find_member(family, pid);
    if (member && (member->start_ticks < 0 || member->start_ticks != start_ticks_of(pid)))
        family_remove(family, pid);
    return family_root(family, pid);
}

static void prune(struct family *family)
{
    if (family->members.count < 2 * family->after_pruning + SPARE_MEMBERS)
        return;
    for (size_t i = family->members.count; i-- > 0;)
        present_root(family, family->members.items[i].pid);
    family->after_pruning = family->members.count;
}

/** The pid that the kernel gave out last in our namespace, or 0. */
static pid_t newest_pid(void)
{
    char text[128];
    if (file_read_start(AT_FDCWD, "/proc/sys/kernel/ns_last_pid", text, sizeof(text)) > 0)
        return (pid_t)strtol(text, NULL, 10);
    file_read_start(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
    const char *last = strrchr(text, ' ');
    return last ? (pid_t)strtol(last, NULL, 10) : 0;
}

/** The parent of @pid, or 0 if it is only a thread, has exited, or is one of our own processes. */
static pid_t parent_of(pid_t pid)
{
    char path[32], status[1024];
    snprintf(path, sizeof(path), "/proc/%d/status", pid);
    if (pid == getpid() || file_read_start(AT_FDCWD, path, status, sizeof(status)) <= 0 ||
        proc_status_last_number(status, "Tgid", 0) != pid)
        return 0;
    return (pid_t)proc_status_last_number(status, "PPid", 0);
}

/** A pid is given out a moment before /proc shows it, so each one is tried in two searches. */
static void list_candidates(struct family *family, pid_list *candidates)
{
    pid_t newest = newest_pid(), from = family->probed;
    family->probed = family->has_listed ? family->newest : newest;
    if (!family->has_listed || !newest || newest < from || newest - from > MAX_PROBES) {
        process_list_directory(AT_FDCWD, "/proc", candidates);
    } else {
        for (pid_t pid = from + 1; pid <= newest; pid++)
            VEC_PUSH(candidates, pid);
    }
    family->newest = newest;
    family->has_listed = true;
}

void family_discover(struct family *family, pid_list *found)
{
    AUTO_VEC pid_list candidates = {0};
    AUTO_VEC VEC(struct kin) strangers = {0};
    prune(family);
    list_candidates(family, &candidates);
    VEC_FOREACH (pid, &candidates) {
        pid_t parent = present_root(family, *pid) ? 0 : parent_of(*pid);
        if (parent)
            VEC_PUSH(&strangers, (struct kin){*pid, parent});
    }

    /* Once pids have wrapped around, a child can come before its parent. */
    for (size_t before = SIZE_MAX; before != found->count;) {
        before = found->count;
        VEC_FOREACH (kin, &strangers) {
            pid_t root = family_root(family, kin->pid) ? 0 : present_root(family, kin->parent);
            if (root) {
                family_add(family, kin->pid, root);
                VEC_PUSH(found, kin->pid);
            }
        }
    }
}

void family_free(struct family *family)
{
    VEC_FREE(&family->members);
    int_map_free(&family->positions);
}
