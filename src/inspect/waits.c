#include "inspect/waits.h"

#include <inttypes.h>
#include <limits.h>

#include "arch/syscalls.h"
#include "inspect/descriptors.h"
#include "inspect/holders.h"
#include "inspect/parties.h"
#include "inspect/polls.h"
#include "inspect/subjects.h"

#define MAX_CHILDREN_SHOWN 3

static const struct finding *describe_children(struct inspection *inspection,
                                               const struct syscall_state *call)
{
    AUTO_PARTIES struct parties children = parties_of_children(inspection, call);
    size_t shown = MIN(children.pids.count, MAX_CHILDREN_SHOWN);
    struct finding links[1 + MAX_CHILDREN_SHOWN] = {
        {FINDING_CHILDREN, .values = {(int64_t)(children.pids.count - shown)}}};
    for (size_t i = 0; i < shown; i++) {
        links[1 + i] = subject_of_process(inspection, FINDING_CHILD, children.pids.items[i]);
        /* A script that runs one command a thousand times waits for one thing. */
        if (inspection->context->is_for_totals)
            links[1 + i].pid = 0;
    }
    return shown ? finding_pool_add_chain(inspection_pool(inspection), links, 1 + shown) : NULL;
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

static void describe_call(struct inspection *inspection, const struct inspection_thread *thread,
                          struct profile_wait *wait)
{
    const struct syscall_state *call = &thread->call;
    switch (call_kind_of(call)) {
    case CALL_OTHER:
    case CALL_KIND_COUNT:
        break;
    case CALL_POLL:
    case CALL_SELECT:
    case CALL_EPOLL:
        polls_describe_wait(inspection, call, wait);
        break;
    case CALL_WAIT4:
    case CALL_WAITID:
        wait->object = describe_children(inspection, call);
        break;
    case CALL_VFORK:
        wait->object = child_of_vfork(inspection, thread->tid);
        break;
    case CALL_PATH:
        wait->object = read_path(inspection, call->arguments[0]);
        break;
    case CALL_PATH_AT: /* in which an empty path stands for the descriptor before it */
        wait->object = read_path(inspection, call->arguments[1]);
        if (!wait->object)
            descriptor_describe_wait(inspection, call, wait);
        break;
    default:
        descriptor_describe_wait(inspection, call, wait);
    }
}

static void describe_lock(struct inspection *inspection, const struct lock *lock,
                          struct profile_wait *wait)
{
    struct finding_pool *pool = inspection_pool(inspection);
    struct holder holder = holder_of(inspection, lock);
    if (holder.tid && holder.kind != HOLDER_BEFORE_FORK)
        wait->owner_tid = holder.tid;
    if (lock->kind == LOCK_JOIN) {
        struct finding end = subject_of_thread(inspection, FINDING_THREAD_END, holder.tid);
        wait->object = holder.tid ? finding_pool_add(pool, &end) : NULL;
        return;
    }
    if (lock_is_held(lock))
        wait->cause = WAIT_HELD_UP;
    struct finding links[] = {{FINDING_LOCKED_ELSEWHERE, .values = {lock->owner}},
                              subject_of_lock(inspection, lock),
                              {0}};
    if (holder.kind != HOLDER_ELSEWHERE) {
        wait->object = finding_pool_add_chain(pool, links + 1, 1);
    } else if (!holder.tid) {
        wait->object = finding_pool_add_chain(pool, links, 2);
    } else {
        links[2] = subject_of_process(inspection, FINDING_LOCKED_BY, holder.pid);
        wait->object = finding_pool_add_chain(pool, links + 1, 2);
    }
}

/** Some kernels keep `wchan` empty. `stack`, for root only, begins with "[<0>] name+0x1f/0x40". */
static const char *find_kernel_function(const struct inspection *inspection, pid_t tid)
{
    const struct process *process = inspection_process(inspection);
    char text[256];
    if (process_read_thread_file(process, tid, "wchan", text, sizeof(text)) > 0 && *text != '0')
        return catalog_intern(inspection->context->catalog, text);
    char *name = process_read_thread_file(process, tid, "stack", text, sizeof(text)) > 0
                     ? strchr(text, ' ')
                     : NULL;
    if (!name)
        return NULL;
    name[strcspn(name, "+\n")] = '\0';
    return catalog_intern(inspection->context->catalog, name + 1);
}

struct profile_wait waits_outline(struct catalog *catalog, const struct syscall_state *call,
                                  enum thread_state state)
{
    struct profile_wait wait = profile_unknown_thread().wait;
    if (call->number >= 0) {
        const char *known = syscall_name(call->number);
        AUTO_FREE char *number = known ? NULL : mem_printf("syscall_%" PRId64, call->number);
        wait.call = catalog_intern(catalog, known ?: number);
    }
    enum call_kind kind = call_kind_of(call);
    if (state == THREAD_DISK_SLEEP || kind == CALL_WRITE || kind == CALL_FILE ||
        kind == CALL_FILE_LOCK)
        wait.cause = WAIT_HELD_UP;
    else if (wait.call)
        wait.cause = WAIT_IDLE;
    return wait;
}

struct profile_wait waits_describe(struct inspection *inspection,
                                   const struct inspection_thread *thread, enum thread_state state)
{
    struct profile_wait wait = waits_outline(inspection->context->catalog, &thread->call, state);
    if (thread->lock.kind != LOCK_NONE)
        describe_lock(inspection, &thread->lock, &wait);
    else
        describe_call(inspection, thread, &wait);
    if (state == THREAD_DISK_SLEEP && !inspection->context->is_for_totals)
        wait.kernel_function = find_kernel_function(inspection, thread->tid);
    return wait;
}
