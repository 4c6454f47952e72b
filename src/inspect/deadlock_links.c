#include "inspect/deadlock_links.h"

#include "inspect/descriptors.h"
#include "inspect/holders.h"
#include "inspect/subjects.h"

const struct finding *deadlock_links_of_abandoned(const waiter_list *waiters)
{
    const struct inspection *inspection = waiters->items->inspection;
    const struct inspection_thread *first = waiter_thread(*waiters->items);
    const struct finding links[] = {
        {FINDING_ABANDONED_LOCK, inspection_process(inspection)->pid,
         .values = {(int64_t)waiters->count - 1, first->lock.owner}},
        subject_of_thread(inspection, FINDING_THREAD, first->tid),
        subject_of_lock(inspection, &first->lock),
    };
    return finding_pool_add_chain(inspection_pool(inspection), links, ARRAY_SIZE(links));
}

static struct finding describe_lock(struct inspection *inspection, const struct lock *lock)
{
    struct holder holder = holder_of(inspection, lock);
    if (lock->kind == LOCK_JOIN)
        return subject_of_thread(inspection, FINDING_THREAD_END, holder.tid);
    struct finding awaited = subject_of_lock(inspection, lock);
    awaited.values[2] = holder.kind == HOLDER_BEFORE_FORK;
    return awaited;
}

static struct finding describe_awaited(struct waiter waiter)
{
    static const enum finding_kind kinds[] = {[DEPENDS_ON_FILE_LOCK] = FINDING_FILE_LOCK,
                                              [DEPENDS_ON_READER] = FINDING_PIPE_ROOM,
                                              [DEPENDS_ON_WRITER] = FINDING_PIPE_DATA};
    const struct inspection_thread *thread = waiter_thread(waiter);
    enum dependence dependence = wait_graph_dependence(waiter);
    if (dependence == DEPENDS_ON_CHILD)
        return (struct finding){.kind = FINDING_CHILD_END};
    if (dependence == DEPENDS_ON_LOCK || dependence == DEPENDS_ON_NOBODY)
        return describe_lock(waiter.inspection, &thread->lock);
    struct descriptor file = descriptor_read(waiter.inspection, (int)thread->call.arguments[0]);
    return (struct finding){kinds[dependence], .subject = file.name};
}

const struct finding *deadlock_links_of_cycle(const waiter_list *cycle)
{
    const struct inspection *first = cycle->items->inspection;
    AUTO_VEC link_list links = {0};
    VEC_PUSH(&links, (struct finding){FINDING_DEADLOCK, .pid = inspection_process(first)->pid});
    VEC_FOREACH (waiter, cycle) {
        struct finding thread =
            subject_of_thread(waiter->inspection, FINDING_THREAD, waiter_thread(*waiter)->tid);
        if (waiter->inspection != first)
            thread.pid = inspection_process(waiter->inspection)->pid;
        VEC_PUSH(&links, thread);
        VEC_PUSH(&links, describe_awaited(*waiter));
    }
    return finding_pool_add_chain(inspection_pool(first), links.items, links.count);
}
