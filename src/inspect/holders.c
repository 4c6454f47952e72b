#include "inspect/holders.h"

#include <fcntl.h>

#include "proc/access.h"
#include "util/file.h"

static bool shares_our_ids(const struct inspection *inspection)
{
    return inspection->subject.ns_pid == inspection_process(inspection)->pid;
}

/** Our id for the thread that @process knows as @ns_tid, or 0. Notes all threads in @tids. */
static pid_t list_threads(const struct process *process, pid_t ns_tid, struct int_map *tids)
{
    AUTO_VEC pid_list all = {0};
    process_list_threads(process, &all);
    VEC_FOREACH (tid, &all)
        int_map_put(tids, process_ns_tid(process, *tid), *tid);
    uint64_t found = 0;
    int_map_get(tids, ns_tid, &found);
    return (pid_t)found;
}

static pid_t find_own_thread(struct inspection *inspection, pid_t ns_tid)
{
    const struct process *process = inspection_process(inspection);
    if (shares_our_ids(inspection))
        return process_count_runs(process, ns_tid) >= 0 ? ns_tid : 0;
    struct int_map *tids = &inspection->subject.cache->tids;
    uint64_t tid;
    if (int_map_get(tids, ns_tid, &tid) && process_ns_tid(process, (pid_t)tid) == ns_tid)
        return (pid_t)tid;
    if (inspection->has_listed_threads)
        return 0;
    inspection->has_listed_threads = true;
    int_map_free(tids);
    return list_threads(process, ns_tid, tids);
}

static bool maps_same_memory(struct process *other, const struct mapping *shared)
{
    AUTO(maps_free) struct maps maps = {0};
    error_free(maps_read(other, &maps));
    VEC_FOREACH (mapping, &maps.mappings) {
        if (mapping->inode == shared->inode && mapping->device == shared->device)
            return true;
    }
    return false;
}

/** Ids are used again, and mean nothing in another namespace, so the holder must map the lock. */
static struct holder find_in(struct inspection *inspection, pid_t pid, const char *namespace,
                             const struct lock *lock)
{
    struct holder none = {HOLDER_ELSEWHERE, 0, 0};
    AUTO(process_close) struct process other = {.dir_fd = -1};
    error_free(process_open(pid, &other));
    AUTO_FREE char *its_namespace = file_read_link(other.dir_fd, "ns/pid");
    if (!its_namespace || strcmp(its_namespace, namespace) != 0)
        return none;
    AUTO(int_map_free) struct int_map tids = {0};
    pid_t tid = shares_our_ids(inspection) ? lock->owner : list_threads(&other, lock->owner, &tids);
    if (!tid)
        return none;
    AUTO(maps_free) struct maps maps = {0};
    error_free(maps_read(inspection_process(inspection), &maps));
    const struct mapping *shared = maps_find(&maps, lock->address);
    bool has_lock = shared && shared->inode && maps_same_memory(&other, shared);
    return has_lock ? (struct holder){HOLDER_ELSEWHERE, tid, pid} : none;
}

static struct holder find_elsewhere(struct inspection *inspection, const struct lock *lock)
{
    uint64_t key = hash_mix(hash_mix(0, lock->address), lock->owner), ids;
    if (int_map_get(&inspection->strangers, key, &ids))
        return (struct holder){HOLDER_ELSEWHERE, (pid_t)ids, (pid_t)(ids >> 32)};
    AUTO_FREE char *namespace = process_read_link(inspection_process(inspection), "ns/pid");
    AUTO_VEC pid_list candidates = {0};
    if (shares_our_ids(inspection))
        error_free(access_resolve(lock->owner, VEC_PUSH(&candidates, 0)));
    else
        process_list_directory(AT_FDCWD, "/proc", &candidates);
    struct holder holder = {HOLDER_ELSEWHERE, 0, 0};
    for (size_t i = 0; namespace && i < candidates.count && !holder.tid; i++)
        holder = find_in(inspection, candidates.items[i], namespace, lock);
    int_map_put(&inspection->strangers, key, (uint64_t)holder.pid << 32 | (uint32_t)holder.tid);
    return holder;
}

struct holder holder_of(struct inspection *inspection, const struct lock *lock)
{
    const struct holder unknown = {HOLDER_UNKNOWN, 0, 0};
    if (!lock->owner)
        return unknown;
    const struct process *process = inspection_process(inspection);
    pid_t tid = find_own_thread(inspection, lock->owner);
    if (tid && tid != process->pid)
        return (struct holder){HOLDER_THREAD, tid, process->pid};

    /* A main thread that has exited is still listed. */
    struct proc_stat leader;
    if (!process_read_stat(process, process->pid, &leader))
        return unknown;
    bool has_leader = leader.state != 'Z';
    if (tid && has_leader)
        return (struct holder){HOLDER_THREAD, tid, process->pid};
    if (lock->kind == LOCK_JOIN || lock->kind == LOCK_RUNTIME || lock->kind == LOCK_INTERNAL ||
        lock->is_doubtful || (lock->is_robust && !lock->is_shared))
        return unknown;
    if (lock->is_shared)
        return find_elsewhere(inspection, lock);
    if (has_leader && leader.flags & PROC_FLAG_FORKED_NO_EXEC &&
        lock->owner < inspection->subject.ns_pid)
        return (struct holder){HOLDER_BEFORE_FORK, process->pid, process->pid};
    return (struct holder){HOLDER_EXITED, 0, 0};
}
