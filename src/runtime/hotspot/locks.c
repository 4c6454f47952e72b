#include "runtime/hotspot/locks.h"

#include "runtime/hotspot/threads.h"
#include "util/clock.h"

#define PATIENCE_NS (500 * NS_PER_MS)
#define RETRY_NS (200 * NS_PER_US)
#define DOUBT_NS (10 * NS_PER_S) /* outlasts the search that a missing answer belongs to */
#define LIST_AGE_NS (20 * NS_PER_MS)

enum reading {
    READ_NO_LOCK,
    READ_LOCK,
    READ_NOTHING, /* the thread may wait for anything */
};

struct hotspot_locks hotspot_locks_of(struct thread_directory *threads,
                                      struct hotspot_thread_objects *objects,
                                      struct catalog *catalog)
{
    return (struct hotspot_locks){
        .threads = threads,
        .objects = objects,
        .monitors = {.heap = objects->heap, .catalog = catalog},
        .synchronizers = {.heap = objects->heap, .catalog = catalog},
    };
}

void hotspot_locks_free(struct hotspot_locks *locks)
{
    hotspot_monitors_free(&locks->monitors);
    hotspot_synchronizers_free(&locks->synchronizers);
    hotspot_lock_addresses_free(&locks->addresses);
}

static const struct hotspot_vm *vm_of(const struct hotspot_locks *locks)
{
    return locks->objects->heap->vm;
}

static pid_t tid_of(const struct hotspot_locks *locks, uint64_t record)
{
    pid_t tid = record ? hotspot_thread_id(vm_of(locks), record) : 0;
    return MAX(tid, 0);
}

static enum reading read_monitor(struct hotspot_locks *locks, uint64_t record, uint64_t monitor,
                                 bool may_read_heap, struct lock *lock)
{
    uint64_t owner = hotspot_monitor_owner(&locks->monitors, monitor, may_read_heap);
    /* A thread that has just got the monitor can be held at a safepoint before it says so. */
    if (owner == record)
        return READ_NO_LOCK;
    *lock = hotspot_monitor_describe(&locks->monitors, monitor, may_read_heap);
    lock->owner = tid_of(locks, owner);
    return READ_LOCK;
}

static enum reading read_parked(struct hotspot_locks *locks, uint64_t record, uint64_t object,
                                bool is_timed, struct lock *lock)
{
    struct hotspot_thread_objects *objects = locks->objects;
    uint64_t waiter = hotspot_thread_mounted(objects, record, object);
    struct hotspot_synchronizer found;
    if (!hotspot_synchronizer_awaited(&locks->synchronizers, waiter,
                                      hotspot_thread_blocker(objects, waiter), &found) ||
        (found.owner == waiter && found.is_reentrant))
        return READ_NO_LOCK;
    *lock = (struct lock){
        .kind = LOCK_RUNTIME,
        .address = found.object,
        .owner = found.owner ? tid_of(locks, hotspot_thread_record(objects, found.owner)) : 0,
        .has_timeout = is_timed && !found.is_retaken,
        .noun = "lock",
        .type = found.type,
    };
    lock->address =
        hotspot_lock_address(&locks->addresses, objects->heap, tid_of(locks, record), lock);
    return READ_LOCK;
}

/* The futex does not tell whether there is a timeout: it may be that of a safepoint by now. */
static enum reading read_by_status(struct hotspot_locks *locks, uint64_t record, struct lock *lock)
{
    const struct hotspot_vm *vm = vm_of(locks);
    uint64_t object = hotspot_thread_object(locks->objects, record);
    /* One that is being attached or is ending has no Thread, or is no longer known to it. */
    if (!object)
        return locks->objects->record.offset ? READ_NO_LOCK : READ_NOTHING;
    uint32_t status = hotspot_thread_status(locks->objects, object);
    if (status == HOTSPOT_PARKED || status == HOTSPOT_PARKED_TIMED)
        return read_parked(locks, record, object, status == HOTSPOT_PARKED_TIMED, lock);
    /* A notification does not wake a thread in Object.wait. It only changes its status. */
    uint64_t monitor = hotspot_word(vm, record, HOTSPOT_WAITING_MONITOR);
    return status == HOTSPOT_BLOCKED_ON_MONITOR && monitor
               ? read_monitor(locks, record, monitor, true, lock)
               : READ_NO_LOCK;
}

static enum reading read_wait(struct hotspot_locks *locks, uint64_t record, bool may_read_heap,
                              struct lock *lock)
{
    uint64_t monitor = hotspot_word(vm_of(locks), record, HOTSPOT_PENDING_MONITOR);
    if (monitor)
        return read_monitor(locks, record, monitor, may_read_heap, lock);
    return may_read_heap ? read_by_status(locks, record, lock) : READ_NOTHING;
}

static enum reading read_between_pauses(struct hotspot_locks *locks, uint64_t record,
                                        struct lock *lock)
{
    const struct hotspot_heap *heap = locks->objects->heap;
    int64_t collections = hotspot_heap_collections(heap);
    if (collections < 0)
        return READ_NOTHING;
    enum reading reading = read_wait(locks, record, true, lock);
    remote_forget(heap->vm->remote);
    if (hotspot_heap_collections(heap) == collections)
        return reading;
    if (reading == READ_LOCK)
        hotspot_monitor_forget(&locks->monitors, lock->address);
    return READ_NOTHING;
}

static enum reading read_patiently(struct hotspot_locks *locks, uint64_t record, struct lock *lock)
{
    int64_t end_ns = clock_now_ns() + (locks->has_given_up ? 0 : PATIENCE_NS);
    enum reading reading;
    while ((reading = read_between_pauses(locks, record, lock)) == READ_NOTHING &&
           clock_now_ns() < end_ns) {
        nanosleep(&(struct timespec){.tv_nsec = RETRY_NS}, NULL);
        remote_begin(vm_of(locks)->remote);
    }
    locks->has_given_up = reading == READ_NOTHING;
    if (locks->has_given_up)
        locks->doubt_until_ns = clock_now_ns() + DOUBT_NS;
    return reading;
}

static enum reading read_thread(struct hotspot_locks *locks, uint64_t record, bool is_thorough,
                                struct lock *lock)
{
    enum reading reading = READ_NOTHING;
    if (!locks->objects->heap->is_opaque)
        reading = is_thorough ? read_patiently(locks, record, lock)
                              : read_between_pauses(locks, record, lock);
    return reading == READ_NOTHING ? read_wait(locks, record, false, lock) : reading;
}

/** A thread that is newer than the directory must not pass for one that is not Java's. */
static uint64_t find_record(struct hotspot_locks *locks, const struct lock_waiter *waiter)
{
    uint64_t record = hotspot_thread_find(locks->threads, waiter->thread.ns_tid);
    if (record || !waiter->is_thorough || clock_now_ns() - locks->listed_ns < LIST_AGE_NS)
        return record;
    error_free(thread_directory_prepare(locks->threads, true));
    record = hotspot_thread_find(locks->threads, waiter->thread.ns_tid);
    locks->listed_ns = clock_now_ns();
    return record;
}

/**
 * The collector's threads wait for work on semaphores. Where glibc has lost its inner names, those
 * show only by their contents: a value of 0, a count of waiters, and 0 for "private".
 */
static bool is_semaphore(struct remote *remote, uint64_t address)
{
    uint32_t words[3];
    return address % sizeof(uint64_t) == 0 && remote_read(remote, address, words, sizeof(words)) &&
           !words[0] && words[1] - 1 < THREAD_DIRECTORY_LIMIT && !words[2];
}

void hotspot_locks_refine(struct hotspot_locks *locks, const struct lock_waiter *waiter,
                          struct lock *lock)
{
    uint64_t record = find_record(locks, waiter);
    struct lock found;
    if (record && read_thread(locks, record, waiter->is_thorough, &found) == READ_LOCK)
        *lock = found;
    else if (lock->kind == LOCK_FUTEX && is_semaphore(vm_of(locks)->remote, lock->address))
        lock->kind = LOCK_SEMAPHORE;
}

static bool has_layout(const struct hotspot_vm *vm)
{
    static const enum hotspot_field needed[] = {HOTSPOT_IS_PAUSED, HOTSPOT_PENDING_MONITOR,
                                                HOTSPOT_WAITING_MONITOR, HOTSPOT_MONITOR_OWNER};
    for (size_t i = 0; i < ARRAY_SIZE(needed); i++) {
        if (!hotspot_has(vm, needed[i]))
            return false;
    }
    return true;
}

bool hotspot_locks_are_seen(struct hotspot_locks *locks)
{
    const struct hotspot_thread_objects *objects = locks->objects;
    /* The status has been found only if the heap has been read. */
    bool reads_threads = objects->status.offset || objects->held_status.offset;
    /* A virtual thread that waits has left its carrier, and is on no list that we could read. */
    return reads_threads && has_layout(vm_of(locks)) && clock_now_ns() >= locks->doubt_until_ns &&
           !hotspot_may_have_virtual_threads(objects);
}
