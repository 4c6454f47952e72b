#include "inspect/parties.h"

#include <fcntl.h>
#include <inttypes.h>
#include <sys/file.h>
#include <sys/wait.h>

#include "arch/syscalls.h"
#include "inspect/calls.h"
#include "proc/family.h"
#include "proc/fdinfo.h"
#include "util/file.h"

#define MAX_LOCKS_BYTES (4 * MIB)
#define MAX_CHILDREN_BYTES MIB
#define MAX_CANDIDATES 4096

static struct open_file own_file(const struct inspection *inspection, int fd)
{
    return (struct open_file){inspection_process(inspection)->live_tid, fd};
}

char *parties_read_link(struct inspection *inspection, int fd)
{
    AUTO_FREE char *entry = mem_printf("fd/%d", fd);
    return process_read_link(inspection_process(inspection), entry);
}

char *parties_read_info(struct inspection *inspection, int fd)
{
    process_find_live_thread(inspection_process(inspection));
    return open_file_read_info(own_file(inspection, fd)) ?: mem_strdup("");
}

struct party {
    pid_t pid;
    uint64_t rank;
};

static int compare_parties(const void *left, const void *right)
{
    const struct party *a = left, *b = right;
    return COMPARE(a->rank, b->rank) ?: COMPARE(a->pid, b->pid);
}

/** Descriptors are inherited, so the oldest process is likely the one that opened it. */
static void put_in_order(const struct inspection *inspection, struct parties *parties)
{
    AUTO_VEC VEC(struct party) all = {0};
    VEC_FOREACH (pid, &parties->pids) {
        struct proc_stat stat;
        bool is_own = *pid == inspection_process(inspection)->pid;
        if (process_read_stat_of(*pid, &stat))
            VEC_PUSH(&all, (struct party){*pid, is_own ? UINT64_MAX : stat.start_ticks});
    }
    VEC_SORT(&all, compare_parties);
    parties->pids.count = 0;
    for (size_t i = 0; i < all.count; i++) {
        if (!i || all.items[i].pid != all.items[i - 1].pid)
            VEC_PUSH(&parties->pids, all.items[i].pid);
    }
}

/** Whether @file is one that the search for @wanted is after. */
typedef bool descriptor_test(struct open_file file, const void *wanted);

/** The list of open files may be old, so each candidate is looked at again. @test may be NULL. */
static struct parties find_sharers(struct inspection *inspection, int fd, enum open_file_use use,
                                   descriptor_test *test, const void *wanted)
{
    struct open_files *files = inspection->context->files;
    AUTO_FREE char *link = parties_read_link(inspection, fd);
    AUTO_VEC open_file_list candidates = {0};
    if (link)
        open_files_find(files, link, use, &candidates);
    struct parties parties = {.is_whole = candidates.count <= MAX_CANDIDATES};
    candidates.count = MIN(candidates.count, MAX_CANDIDATES);
    VEC_FOREACH (file, &candidates) {
        if ((test && !test(*file, wanted)) || !open_file_is_same(*file, own_file(inspection, fd)))
            continue;
        VEC_PUSH(&parties.pids, file->pid);
        parties.is_whole &= !open_files_may_miss(files, file->pid);
    }
    put_in_order(inspection, &parties);
    parties.is_whole &= parties.pids.count > 0;
    return parties;
}

struct parties parties_of_pipe(struct inspection *inspection, int fd, enum open_file_use use)
{
    return find_sharers(inspection, fd, use, NULL, NULL);
}

struct parties parties_of_socket(struct inspection *inspection, uint64_t inode)
{
    AUTO_FREE char *link = mem_printf("socket:[%" PRIu64 "]", inode);
    AUTO_VEC open_file_list candidates = {0};
    open_files_find(inspection->context->files, link, OPEN_FOR_ANYTHING, &candidates);
    struct parties parties = {0};
    for (size_t i = 0; i < MIN(candidates.count, MAX_CANDIDATES); i++) {
        AUTO_FREE char *path =
            mem_printf("/proc/%d/fd/%d", candidates.items[i].pid, candidates.items[i].fd);
        AUTO_FREE char *now = file_read_link(AT_FDCWD, path);
        if (now && strcmp(now, link) == 0)
            VEC_PUSH(&parties.pids, candidates.items[i].pid);
    }
    put_in_order(inspection, &parties);
    return parties;
}

/** False if the range counts from the file's end, which may have moved since, or makes no sense. */
static bool read_request(struct inspection *inspection, const struct syscall_state *call,
                         const char *info, struct file_lock *lock_ret)
{
    *lock_ret = (struct file_lock){FILE_LOCK_BY_FLOCK, call->arguments[1] & LOCK_EX, 0, INT64_MAX,
                                   .pid = inspection_process(inspection)->pid};
    if (strcmp(syscall_name(call->number), "flock") == 0)
        return true;
    struct flock range;
    if (!process_read(inspection_process(inspection), call->arguments[2], &range, sizeof(range)) ||
        range.l_whence == SEEK_END)
        return false;
    __int128_t start = range.l_start;
    start += range.l_whence == SEEK_CUR ? proc_status_last_number(info, "pos", 0) : 0;
    __int128_t first = start + MIN(range.l_len, 0), end = start + MAX(range.l_len, 0);
    lock_ret->owner =
        (int)call->arguments[1] == F_SETLKW ? FILE_LOCK_BY_PROCESS : FILE_LOCK_BY_DESCRIPTION;
    lock_ret->is_exclusive = range.l_type == F_WRLCK;
    lock_ret->first = (int64_t)first;
    lock_ret->last = range.l_len ? (int64_t)(end - 1) : INT64_MAX;
    return first >= 0 && end <= INT64_MAX;
}

struct lock_search {
    struct file_lock request;
    file_lock_list own; /* held through the waiter's descriptor */
};

/** A descriptor that was inherited or duplicated lists the same locks as the waiter's. */
static bool is_own_lock(const struct lock_search *search, pid_t pid, const struct file_lock *lock)
{
    if (lock->owner != search->request.owner)
        return false;
    if (lock->owner == FILE_LOCK_BY_PROCESS)
        return pid == search->request.pid;
    VEC_FOREACH (own, &search->own) {
        if (own->owner == lock->owner && own->first == lock->first && own->last == lock->last)
            return true;
    }
    return false;
}

static bool has_conflict(struct open_file file, const void *wanted)
{
    const struct lock_search *search = wanted;
    AUTO_VEC file_lock_list held = {0};
    AUTO_FREE char *info = open_file_read_info(file);
    fdinfo_list_locks(info ?: "", &held);
    VEC_FOREACH (lock, &held) {
        if (file_locks_conflict(lock, &search->request) && !is_own_lock(search, file.pid, lock))
            return true;
    }
    return false;
}

/*
 * The table names the process that took the lock, which with flock() may have passed it on. So it
 * counts only if we cannot see for ourselves.
 */
void parties_add_listed_holder(struct inspection *inspection, int fd, struct parties *parties)
{
    AUTO_FREE char *info = parties_read_info(inspection, fd);
    AUTO_FREE char *table = file_read_at(AT_FDCWD, "/proc/locks", MAX_LOCKS_BYTES, NULL);
    struct file_lock lock;
    if (!table || !file_locks_find_blocker(table, inspection_process(inspection)->pid,
                                           proc_status_last_number(info, "ino", 0), &lock))
        return;
    AUTO_FREE char *path = mem_printf("/proc/%d/exe", lock.pid);
    AUTO_FREE char *program = file_read_link(AT_FDCWD, path);
    if (lock.owner == FILE_LOCK_BY_PROCESS || (!program && errno == EACCES))
        VEC_PUSH(&parties->pids, lock.pid);
    put_in_order(inspection, parties);
}

struct parties parties_of_file_lock(struct inspection *inspection, const struct syscall_state *call)
{
    int fd = (int)call->arguments[0];
    AUTO_FREE char *info = parties_read_info(inspection, fd);
    struct lock_search search = {0};
    struct parties parties = {0};
    fdinfo_list_locks(info, &search.own);
    if (read_request(inspection, call, info, &search.request))
        parties = find_sharers(inspection, fd, OPEN_WITH_LOCK, has_conflict, &search);
    VEC_FREE(&search.own);
    return parties;
}

/** False on a kernel that lacks these files. */
static bool read_children_files(const struct process *process, pid_list *children)
{
    AUTO_VEC pid_list tids = {0};
    process_list_threads(process, &tids);
    bool has_files = false;
    VEC_FOREACH (tid, &tids) {
        AUTO_FREE char *path = mem_printf("task/%d/children", *tid);
        AUTO_FREE char *list = file_read_at(process->dir_fd, path, MAX_CHILDREN_BYTES, NULL);
        has_files |= list != NULL;
        long pid;
        for (char *rest = list; rest && (pid = strtol(rest, &rest, 10));)
            VEC_PUSH(children, (pid_t)pid);
    }
    return has_files;
}

/** @wanted is a pid as @inspection's process sees it, or not above 0 for any child. */
static bool is_child(const struct inspection *inspection, pid_t pid, pid_t wanted, bool is_listed)
{
    pid_t parent = inspection_process(inspection)->pid;
    struct proc_stat stat;
    if (!is_listed && !(process_read_stat_of(pid, &stat) && stat.parent == parent))
        return false;
    if (wanted <= 0 || inspection->subject.ns_pid == parent)
        return wanted <= 0 || wanted == pid;
    AUTO(process_close) struct process child = {.dir_fd = -1};
    AUTO_ERROR struct error *error = process_open(pid, &child);
    return !error && process_ns_tid(&child, pid) == wanted;
}

static pid_t awaited_child(const struct syscall_state *call)
{
    if (!call)
        return 0;
    if (call_kind_of(call) == CALL_WAIT4)
        return (pid_t)call->arguments[0];
    return (int)call->arguments[0] == P_PID ? (pid_t)call->arguments[1] : 0;
}

struct parties parties_of_children(struct inspection *inspection, const struct syscall_state *call)
{
    const struct process *process = inspection_process(inspection);
    AUTO_VEC pid_list candidates = {0};
    bool are_children = read_children_files(process, &candidates);
    if (!are_children) {
        AUTO(family_free) struct family family = {0};
        family_add(&family, process->pid, process->pid);
        family_discover(&family, &candidates);
    }
    struct parties parties = {0};
    pid_t wanted = awaited_child(call);
    VEC_FOREACH (pid, &candidates) {
        if (is_child(inspection, *pid, wanted, are_children))
            VEC_PUSH(&parties.pids, *pid);
    }
    parties.is_whole = parties.pids.count > 0;
    return parties;
}
