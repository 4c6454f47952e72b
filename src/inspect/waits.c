#include "inspect/waits.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/wait.h>

#include "arch/syscalls.h"
#include "inspect/descriptors.h"
#include "inspect/subjects.h"
#include "proc/family.h"

#define MAX_CHILDREN_SHOWN 3

static bool read_process_stat(pid_t pid, struct proc_stat *stat_ret, pid_t *ns_pid_ret)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    AUTO_ERROR struct error *error = process_open(pid, &process);
    if (error || !process_read_stat(&process, pid, stat_ret))
        return false;
    *ns_pid_ret = process_ns_tid(&process, pid);
    return true;
}

static void list_descendants(struct inspection *inspection)
{
    AUTO(family_free) struct family family = {0};
    pid_t pid = inspection_process(inspection)->pid;
    family_add(&family, pid, pid);
    family_discover(&family, &inspection->descendants);
    inspection->has_descendants = true;
}

/** @wanted is a pid as the process sees it, or not above 0 for any child. */
static const struct finding *describe_children(struct inspection *inspection, pid_t wanted)
{
    if (!inspection->has_descendants)
        list_descendants(inspection);
    const struct profile_process *parent =
        &inspection->profile->processes.items[inspection->process_index];
    struct finding_pool *pool = inspection_pool(inspection);
    struct finding links[1 + MAX_CHILDREN_SHOWN];
    size_t count = 0;
    VEC_FOREACH (pid, &inspection->descendants) {
        struct proc_stat stat;
        pid_t ns_pid;
        if (!read_process_stat(*pid, &stat, &ns_pid) || stat.parent != parent->pid ||
            (wanted > 0 && wanted != (parent->ns_pid == parent->pid ? *pid : ns_pid)) ||
            ++count > MAX_CHILDREN_SHOWN)
            continue;
        links[count] = (struct finding){FINDING_CHILD, *pid,
                                        .subject = string_pool_add(&pool->strings, stat.name)};
    }
    size_t shown = MIN(count, MAX_CHILDREN_SHOWN);
    links[0] = (struct finding){FINDING_CHILDREN, .values = {(int64_t)(count - shown)}};
    return shown ? finding_pool_add_chain(pool, links, 1 + shown) : NULL;
}

static const struct finding *children_of_wait4(struct inspection *inspection,
                                               const struct syscall_state *call)
{
    return describe_children(inspection, (pid_t)call->arguments[0]);
}

static const struct finding *children_of_waitid(struct inspection *inspection,
                                                const struct syscall_state *call)
{
    return describe_children(inspection,
                             (int)call->arguments[0] == P_PID ? (pid_t)call->arguments[1] : 0);
}

/** A thread's newest child comes last in its list. */
static const struct finding *child_of_vfork(const struct inspection *inspection, pid_t tid)
{
    char list[4096], *rest = list;
    if (process_read_thread_file(inspection_process(inspection), tid, "children", list,
                                 sizeof(list)) == sizeof(list) - 1)
        return NULL;
    long newest = 0;
    for (long pid; (pid = strtol(rest, &rest, 10));)
        newest = pid;
    struct finding child = {FINDING_VFORK_CHILD, .pid = newest};
    return newest ? finding_pool_add(inspection_pool(inspection), &child) : NULL;
}

static const struct finding *read_path(struct inspection *inspection, uint64_t address)
{
    char path[PATH_MAX] = "";
    process_read_some(inspection_process(inspection), address, path, sizeof(path) - 1);
    struct finding file = {FINDING_PATH, .subject = path};
    return *path ? finding_pool_add(inspection_pool(inspection), &file) : NULL;
}

static const struct finding *path_of_first(struct inspection *inspection,
                                           const struct syscall_state *call)
{
    return read_path(inspection, call->arguments[0]);
}

/** An empty path stands for the descriptor before it. */
static const struct finding *path_of_second(struct inspection *inspection,
                                            const struct syscall_state *call)
{
    return read_path(inspection, call->arguments[1]) ?: descriptors_of_first(inspection, call);
}

static const struct {
    const struct finding *(*describe)(struct inspection *inspection,
                                      const struct syscall_state *call);
    const char *calls; /* each between spaces */
} describers[] = {
    {descriptors_of_first,
     " read readv pread64 preadv preadv2 write writev pwrite64 pwritev pwritev2 recvfrom recvmsg"
     " recvmmsg sendto sendmsg sendmmsg accept accept4 connect sendfile vmsplice"
     " fsync fdatasync syncfs sync_file_range fallocate ftruncate fstat fstatfs"
     " getdents64 ioctl io_uring_enter mq_timedreceive mq_timedsend "},
    {descriptors_of_file_lock, " flock fcntl "},
    {descriptors_of_poll, " poll ppoll "},
    {descriptors_of_select, " select pselect6 "},
    {descriptors_of_epoll, " epoll_wait epoll_pwait epoll_pwait2 "},
    {children_of_wait4, " wait4 "},
    {children_of_waitid, " waitid "},
    {path_of_first, " open creat stat lstat statfs access readlink unlink rename mkdir rmdir chdir"
                    " truncate execve "},
    {path_of_second, " openat openat2 newfstatat statx faccessat faccessat2 readlinkat unlinkat"
                     " renameat renameat2 mkdirat "},
};

static const struct finding *describe_object(struct inspection *inspection,
                                             const struct inspection_thread *thread,
                                             const char *name)
{
    if (strcmp(name, "vfork") == 0)
        return child_of_vfork(inspection, thread->tid);
    AUTO_FREE char *word = mem_printf(" %s ", name);
    for (size_t i = 0; i < ARRAY_SIZE(describers); i++) {
        if (strstr(describers[i].calls, word))
            return describers[i].describe(inspection, &thread->call);
    }
    return NULL;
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

static const struct finding *describe_lock(struct inspection *inspection,
                                           const struct inspection_thread *thread,
                                           int64_t *owner_tid_ret)
{
    struct holder holder = inspection_holder(inspection, &thread->lock);
    /* Since it was seen waiting, a thread may have got the lock. */
    if (holder.kind == HOLDER_THREAD &&
        (holder.tid != thread->tid || is_deadlocked(inspection->profile, thread->entry)))
        *owner_tid_ret = holder.tid;
    struct finding_pool *pool = inspection_pool(inspection);
    if (thread->lock.kind == LOCK_JOIN) {
        if (!holder.tid)
            return NULL;
        struct finding end =
            subject_of_thread(pool, FINDING_THREAD_END, inspection_process(inspection), holder.tid);
        return finding_pool_add(pool, &end);
    }
    struct finding lock = subject_of_lock(pool, inspection->space, &thread->lock);
    struct finding elsewhere = {FINDING_LOCKED_ELSEWHERE, .values = {thread->lock.owner},
                                .next = &lock};
    return finding_pool_add(pool, holder.kind == HOLDER_ELSEWHERE ? &elsewhere : &lock);
}

/** Some kernels keep `wchan` empty. `stack`, for root only, begins with "[<0>] name+0x1f/0x40". */
static const char *find_kernel_function(const struct inspection *inspection, pid_t tid)
{
    const struct process *process = inspection_process(inspection);
    char text[256];
    if (process_read_thread_file(process, tid, "wchan", text, sizeof(text)) > 0 && *text != '0')
        return profile_intern(inspection->profile, text);
    char *name = process_read_thread_file(process, tid, "stack", text, sizeof(text)) > 0
                     ? strchr(text, ' ')
                     : NULL;
    if (!name)
        return NULL;
    name[strcspn(name, "+\n")] = '\0';
    return profile_intern(inspection->profile, name + 1);
}

static void describe_wait(struct inspection *inspection, const struct inspection_thread *thread)
{
    struct profile *profile = inspection->profile;
    struct profile_thread *entry = &profile->threads.items[thread->entry];
    if (entry->state == THREAD_DISK_SLEEP)
        entry->wait.kernel_function = find_kernel_function(inspection, thread->tid);
    if (thread->call.number < 0)
        return;

    const char *known = syscall_name(thread->call.number);
    AUTO_FREE char *name =
        known ? mem_strdup(known) : mem_printf("syscall_%" PRId64, thread->call.number);
    entry->wait.object = thread->lock.kind == LOCK_NONE
                             ? describe_object(inspection, thread, name)
                             : describe_lock(inspection, thread, &entry->wait.owner_tid);
    entry->wait.call = profile_intern(profile, name);
}

void waits_describe(struct inspection *inspection)
{
    VEC_FOREACH (thread, &inspection->threads) {
        if (thread->entry != PROFILE_NONE)
            describe_wait(inspection, thread);
    }
}
