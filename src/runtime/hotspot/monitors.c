#include "runtime/hotspot/monitors.h"

#include "runtime/hotspot/threads.h"
#include "util/clock.h"

#define ANONYMOUS_OWNER 1
#define MAX_MARK 2 /* the other marks say that there is no owner */
#define MAX_LOCK_STACK 64
#define MEMORY_NS NS_PER_S
#define RECENT_NS (250 * NS_PER_MS) /* an idle monitor is given to another object in time */
#define UNNAMED "a Java monitor"

/** What a monitor says of its owner. Only one is set. */
struct clue {
    uint64_t id;
    uint64_t address; /* of the JavaThread, or in its stack */
    uint64_t object;  /* on its lock stack */
};

void hotspot_monitors_free(struct hotspot_monitors *monitors)
{
    int_map_free(&monitors->owners);
}

static uint64_t object_of(const struct hotspot_heap *heap, uint64_t monitor)
{
    return hotspot_heap_root(heap, monitor, HOTSPOT_MONITOR_OBJECT,
                             hotspot_has(heap->vm, HOTSPOT_HANDLE_SLOT));
}

static struct clue read_clue(const struct hotspot_heap *heap, uint64_t monitor, bool may_read_heap)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t owner = hotspot_word(vm, monitor, HOTSPOT_MONITOR_OWNER);
    if (owner > MAX_MARK)
        return hotspot_has(vm, HOTSPOT_OWNER_ID) ? (struct clue){.id = owner}
                                                 : (struct clue){.address = owner};
    if (owner != ANONYMOUS_OWNER || !hotspot_has(vm, HOTSPOT_LOCK_STACK))
        return (struct clue){0};
    uint64_t address = hotspot_word(vm, monitor, HOTSPOT_MONITOR_STACK_LOCKER);
    if (address || !may_read_heap)
        return (struct clue){.address = address};
    return (struct clue){.object = object_of(heap, monitor)};
}

static bool is_on_lock_stack(const struct hotspot_heap *heap, uint64_t thread, uint64_t object)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t stack = thread + vm->fields[HOTSPOT_LOCK_STACK];
    uint64_t slot = stack + vm->fields[HOTSPOT_LOCK_STACK_ITEMS];
    /* Its top is counted in bytes from the start of the thread. */
    uint64_t end = thread + (uint32_t)hotspot_int(vm, stack, HOTSPOT_LOCK_STACK_TOP);
    for (int i = 0; slot < end && i < MAX_LOCK_STACK; i++, slot += sizeof(uint64_t)) {
        if (hotspot_heap_slot(heap, slot) == object)
            return true;
    }
    return false;
}

static bool fits(const struct hotspot_heap *heap, uint64_t thread, struct clue clue)
{
    const struct hotspot_vm *vm = heap->vm;
    if (clue.id)
        return hotspot_word(vm, thread, HOTSPOT_OWNER_ID) == clue.id;
    if (clue.object)
        return is_on_lock_stack(heap, thread, clue.object);
    return clue.address == thread ||
           hotspot_word(vm, thread, HOTSPOT_STACK_BASE) - 1 - clue.address <
               hotspot_word(vm, thread, HOTSPOT_STACK_SIZE);
}

static uint64_t search(const struct hotspot_heap *heap, struct clue clue)
{
    AUTO_VEC hotspot_thread_list threads = {0};
    hotspot_list_threads(heap->vm, &threads);
    VEC_FOREACH (thread, &threads) {
        if (fits(heap, *thread, clue))
            return *thread;
    }
    return 0;
}

/** The record of a thread that has ended may still fit, when a new thread has got its stack. */
static void forget_if_stale(struct hotspot_monitors *monitors)
{
    int64_t now_ns = clock_now_ns();
    if (now_ns - monitors->owners_since_ns < MEMORY_NS)
        return;
    int_map_free(&monitors->owners);
    monitors->owners_since_ns = now_ns;
}

uint64_t hotspot_monitor_owner(struct hotspot_monitors *monitors, uint64_t monitor,
                               bool may_read_heap)
{
    const struct hotspot_heap *heap = monitors->heap;
    struct clue clue = read_clue(heap, monitor, may_read_heap);
    uint64_t key = clue.id | clue.address | clue.object, last = 0;
    if (!key)
        return 0;
    forget_if_stale(monitors);
    if (int_map_get(&monitors->owners, key, &last) && last && fits(heap, last, clue))
        return last;
    uint64_t owner = search(heap, clue);
    int_map_put(&monitors->owners, key, owner);
    return owner;
}

static struct lock read_type(const struct hotspot_monitors *monitors, uint64_t monitor)
{
    const struct hotspot_heap *heap = monitors->heap;
    const struct hotspot_vm *vm = heap->vm;
    uint64_t object = object_of(heap, monitor);
    AUTO_FREE char *name = object ? hotspot_class_name(vm, hotspot_heap_class(heap, object)) : NULL;
    struct lock lock = {LOCK_RUNTIME, monitor, .noun = name ? "monitor of" : UNNAMED};
    /* That of a static method is the monitor of a Class, and which class is the telling part. */
    if (name && strcmp(name, "java.lang.Class") == 0) {
        uint64_t klass_at = object + (uint32_t)hotspot_int(vm, 0, HOTSPOT_MIRROR_KLASS_OFFSET_AT);
        AUTO_FREE char *mirrored = hotspot_class_name(vm, remote_word(vm->remote, klass_at));
        lock.type = catalog_intern(monitors->catalog, mirrored);
    }
    if (lock.type)
        lock.noun = "monitor of class";
    else
        lock.type = catalog_intern(monitors->catalog, name);
    return lock;
}

static struct hotspot_recent_monitor *recent_slot(struct hotspot_monitors *monitors,
                                                  uint64_t monitor)
{
    return &monitors->recent[hash_mix(0, monitor) % HOTSPOT_RECENT_MONITORS];
}

void hotspot_monitor_forget(struct hotspot_monitors *monitors, uint64_t monitor)
{
    recent_slot(monitors, monitor)->lock.address = 0;
}

struct lock hotspot_monitor_describe(struct hotspot_monitors *monitors, uint64_t monitor,
                                     bool may_read_heap)
{
    struct hotspot_recent_monitor *recent = recent_slot(monitors, monitor);
    int64_t now_ns = clock_now_ns();
    if (may_read_heap)
        *recent = (struct hotspot_recent_monitor){read_type(monitors, monitor), now_ns};
    /* Otherwise the time that a busy monitor is waited for would be split at every pause. */
    bool is_known = recent->lock.address == monitor && now_ns - recent->read_ns < RECENT_NS;
    return is_known ? recent->lock : (struct lock){LOCK_RUNTIME, monitor, .noun = UNNAMED};
}
