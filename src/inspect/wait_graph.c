#include "inspect/wait_graph.h"

#include <signal.h>

#include "inspect/calls.h"
#include "inspect/holders.h"
#include "inspect/parties.h"
#include "util/text.h"

/** Anybody may yet open a FIFO. */
static bool is_on_unnamed_pipe(struct waiter waiter)
{
    AUTO_FREE char *link =
        parties_read_link(waiter.inspection, (int)waiter_thread(waiter)->call.arguments[0]);
    return link && text_starts_with(link, "pipe:[");
}

enum dependence wait_graph_dependence(struct waiter waiter)
{
    const struct inspection_thread *thread = waiter_thread(waiter);
    if (thread->lock.kind != LOCK_NONE)
        return thread->lock.owner && !thread->lock.has_timeout ? DEPENDS_ON_LOCK
                                                               : DEPENDS_ON_NOBODY;
    switch (call_kind_of(&thread->call)) {
    case CALL_FILE_LOCK:
        return DEPENDS_ON_FILE_LOCK;
    case CALL_WRITE:
        return is_on_unnamed_pipe(waiter) ? DEPENDS_ON_READER : DEPENDS_ON_NOBODY;
    case CALL_READ:
        return is_on_unnamed_pipe(waiter) ? DEPENDS_ON_WRITER : DEPENDS_ON_NOBODY;
    case CALL_WAIT4:
    case CALL_WAITID:
        return DEPENDS_ON_CHILD;
    default:
        return DEPENDS_ON_NOBODY;
    }
}

static struct waiter find_thread(struct inspection *inspection, pid_t tid)
{
    return (struct waiter){inspection, inspection_find(inspection, tid)};
}

static bool list_holder(struct scene *scene, struct waiter waiter, waiter_list *awaited)
{
    struct holder holder = holder_of(waiter.inspection, &waiter_thread(waiter)->lock);
    struct inspection *inspection = holder.tid ? scene_find(scene, holder.pid) : NULL;
    if (inspection)
        VEC_PUSH(awaited, find_thread(inspection, holder.tid));
    return inspection;
}

static bool list_process(struct scene *scene, pid_t pid, waiter_list *awaited)
{
    struct inspection *inspection = scene_find(scene, pid);
    AUTO_VEC pid_list tids = {0};
    if (!inspection || !process_list_threads(inspection_process(inspection), &tids))
        return false;
    VEC_FOREACH (tid, &tids) {
        struct waiter thread = find_thread(inspection, *tid);
        if (wait_graph_dependence(*VEC_PUSH(awaited, thread)) == DEPENDS_ON_NOBODY)
            return false;
    }
    return true;
}

bool wait_graph_list_awaited(struct scene *scene, struct waiter waiter, waiter_list *awaited)
{
    const struct syscall_state call = waiter_thread(waiter)->call;
    int fd = (int)call.arguments[0];
    AUTO_PARTIES struct parties parties = {0};
    switch (wait_graph_dependence(waiter)) {
    case DEPENDS_ON_NOBODY:
        return false;
    case DEPENDS_ON_LOCK:
        return list_holder(scene, waiter, awaited);
    case DEPENDS_ON_FILE_LOCK:
        parties = parties_of_file_lock(waiter.inspection, &call);
        break;
    case DEPENDS_ON_READER:
        parties = parties_of_pipe(waiter.inspection, fd, OPEN_FOR_READING);
        break;
    case DEPENDS_ON_WRITER:
        parties = parties_of_pipe(waiter.inspection, fd, OPEN_FOR_WRITING);
        break;
    case DEPENDS_ON_CHILD:
        parties = parties_of_children(waiter.inspection, &call);
        break;
    }
    VEC_FOREACH (pid, &parties.pids)
        parties.is_whole = parties.is_whole && list_process(scene, *pid, awaited);
    return parties.is_whole;
}

bool wait_graph_first_child(struct scene *scene, struct waiter waiter, struct waiter *child_ret)
{
    AUTO_PARTIES struct parties children = parties_of_children(waiter.inspection, NULL);
    struct inspection *child =
        children.pids.count ? scene_find(scene, children.pids.items[0]) : NULL;
    if (child)
        *child_ret = find_thread(child, children.pids.items[0]);
    return child;
}

bool wait_graph_may_time_out(struct waiter waiter)
{
    struct proc_stat stat;
    return process_read_stat(inspection_process(waiter.inspection), waiter_thread(waiter)->tid,
                             &stat) &&
           stat.caught_signals & signal_bit(SIGALRM);
}
