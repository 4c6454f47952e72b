#include "runtime/hotspot/synchronizers.h"

#define PACKAGE "java.util.concurrent.locks."
#define MAX_CLASSES 1024
#define MAX_QUEUE_LENGTH 4096

/** What the objects of one class are. The offsets are 0 for fields that it does not have. */
struct synchronizer_class {
    const char *type;
    bool is_lock;              /* even while it has no owner */
    uint32_t owner, tail;      /* of a synchronizer */
    uint32_t synchronizer;     /* of a Condition */
    uint32_t previous, waiter; /* of a node in a synchronizer's queue */
};

void hotspot_synchronizers_free(struct hotspot_synchronizers *all)
{
    VEC_FREE(&all->classes);
    int_map_free(&all->positions);
}

static uint32_t inherited_field(const struct hotspot_vm *vm, uint64_t klass, const char *ancestor,
                                const char *name)
{
    klass = hotspot_class_ancestor(vm, klass, ancestor);
    return klass ? hotspot_class_field(vm, klass, name) : 0;
}

/** There are two like families of classes, whose state is an int and a long. */
static uint32_t queue_field(const struct hotspot_vm *vm, uint64_t klass, const char *inner_class,
                            const char *name)
{
    AUTO_FREE char *narrow = mem_printf(PACKAGE "AbstractQueuedSynchronizer%s", inner_class);
    AUTO_FREE char *wide = mem_printf(PACKAGE "AbstractQueuedLongSynchronizer%s", inner_class);
    return inherited_field(vm, klass, narrow, name) ?: inherited_field(vm, klass, wide, name);
}

/** Which of Java's own locks the class @name is, or is a part of; or NULL. */
static const char *standard_lock(const char *name)
{
    static const char *const locks[][2] = {
        {PACKAGE "ReentrantLock$", "ReentrantLock"},
        {PACKAGE "ReentrantReadWriteLock$", "ReentrantReadWriteLock"},
        {PACKAGE "StampedLock", "StampedLock"},
    };
    for (size_t i = 0; name && i < ARRAY_SIZE(locks); i++) {
        if (strncmp(name, locks[i][0], strlen(locks[i][0])) == 0)
            return locks[i][1];
    }
    return NULL;
}

static struct synchronizer_class read_class(const struct hotspot_synchronizers *all, uint64_t klass)
{
    const struct hotspot_vm *vm = all->heap->vm;
    AUTO_FREE char *name = hotspot_class_name(vm, klass);
    return (struct synchronizer_class){
        .type = catalog_intern(all->catalog, standard_lock(name) ?: name),
        .is_lock = standard_lock(name),
        .owner = inherited_field(vm, klass, PACKAGE "AbstractOwnableSynchronizer",
                                 "exclusiveOwnerThread"),
        .tail = queue_field(vm, klass, "", "tail"),
        .synchronizer = queue_field(vm, klass, "$ConditionObject", "this$0"),
        .previous = queue_field(vm, klass, "$Node", "prev"),
        .waiter =
            queue_field(vm, klass, "$Node", "waiter") ?: queue_field(vm, klass, "$Node", "thread"),
    };
}

static struct synchronizer_class class_of(struct hotspot_synchronizers *all, uint64_t object)
{
    const struct hotspot_vm *vm = all->heap->vm;
    uint64_t klass = hotspot_heap_class(all->heap, object);
    uint64_t name = hotspot_word(vm, klass, HOTSPOT_KLASS_NAME), position;
    if (!object || !name)
        return (struct synchronizer_class){0};
    /* Once a class is unloaded, another may get its address. */
    uint64_t key = hash_mix(hash_mix(0, klass), name);
    if (int_map_get(&all->positions, key, &position))
        return all->classes.items[position];
    if (all->classes.count == MAX_CLASSES)
        hotspot_synchronizers_free(all);
    struct synchronizer_class class = read_class(all, klass);
    if (vm->remote->calls < REMOTE_MAX_CALLS) {
        int_map_put(&all->positions, key, all->classes.count);
        VEC_PUSH(&all->classes, class);
    }
    return class;
}

static uint64_t follow(const struct hotspot_synchronizers *all, uint64_t object, uint32_t offset)
{
    return offset ? hotspot_heap_reference(all->heap, object + offset) : 0;
}

static bool is_queued(struct hotspot_synchronizers *all, uint64_t last_node, uint64_t waiter)
{
    uint64_t node = last_node;
    for (int i = 0; node && i < MAX_QUEUE_LENGTH; i++) {
        struct synchronizer_class class = class_of(all, node);
        if (follow(all, node, class.waiter) == waiter)
            return true;
        node = follow(all, node, class.previous);
    }
    return false;
}

bool hotspot_synchronizer_awaited(struct hotspot_synchronizers *all, uint64_t waiter,
                                  uint64_t blocker, struct hotspot_synchronizer *lock_ret)
{
    struct synchronizer_class class = class_of(all, blocker);
    bool is_condition = class.synchronizer;
    uint64_t object = blocker;
    if (is_condition) {
        object = follow(all, blocker, class.synchronizer);
        class = class_of(all, object);
    }
    *lock_ret = (struct hotspot_synchronizer){
        .object = object,
        .owner = follow(all, object, class.owner),
        .type = class.type,
        .is_reentrant = class.is_lock && class.owner,
        .is_retaken = is_condition,
    };
    /* A signal does not wake the thread: it moves it to the lock's queue, still parked as it was.
     */
    return (lock_ret->owner || class.is_lock) &&
           (!is_condition || is_queued(all, follow(all, object, class.tail), waiter));
}
