#include "runtime/hotspot/thread_objects.h"

#define THREAD "java.lang.Thread"
#define MAX_SUBCLASSES 4096
#define CLASS_BEING_INITIALIZED 3

struct hotspot_thread_objects hotspot_thread_objects_of(struct hotspot_heap *heap)
{
    return (struct hotspot_thread_objects){
        .heap = heap,
        .name = {.class_name = THREAD, .name = "name"},
        .record = {.class_name = THREAD, .name = "eetop"},
        .blocker = {.class_name = THREAD, .name = "parkBlocker"},
        .status = {.class_name = THREAD, .name = "threadStatus"},
        .holder = {.class_name = THREAD, .name = "holder"},
        .held_status = {.class_name = THREAD "$FieldHolder", .name = "threadStatus"},
        .carrier = {.class_name = "java.lang.VirtualThread", .name = "carrierThread"},
    };
}

static bool supports_virtual_threads(const struct hotspot_thread_objects *objects)
{
    return hotspot_has(objects->heap->vm, HOTSPOT_MOUNTED_OBJECT);
}

static uint64_t own_record(struct hotspot_thread_objects *objects, uint64_t object)
{
    return remote_word(objects->heap->vm->remote,
                       hotspot_heap_member(objects->heap, object, &objects->record));
}

uint64_t hotspot_thread_object(struct hotspot_thread_objects *objects, uint64_t record)
{
    uint64_t object = hotspot_heap_root(objects->heap, record, HOTSPOT_THREAD_OBJECT,
                                        hotspot_has(objects->heap->vm, HOTSPOT_HANDLE_SLOT));
    return object && own_record(objects, object) == record ? object : 0;
}

uint64_t hotspot_thread_record(struct hotspot_thread_objects *objects, uint64_t object)
{
    uint64_t record = own_record(objects, object);
    if (record || !supports_virtual_threads(objects))
        return record;
    return own_record(objects, hotspot_heap_follow(objects->heap, object, &objects->carrier));
}

char *hotspot_thread_name(struct hotspot_thread_objects *objects, uint64_t object)
{
    return hotspot_heap_string(objects->heap,
                               hotspot_heap_follow(objects->heap, object, &objects->name));
}

uint32_t hotspot_thread_status(struct hotspot_thread_objects *objects, uint64_t object)
{
    const struct hotspot_heap *heap = objects->heap;
    struct hotspot_member *status = &objects->status;
    /* What a virtual thread does not need has been moved to a second object. */
    if (supports_virtual_threads(objects)) {
        object = hotspot_heap_follow(heap, object, &objects->holder);
        status = &objects->held_status;
    }
    return remote_int32(heap->vm->remote, hotspot_heap_member(heap, object, status));
}

uint64_t hotspot_thread_mounted(struct hotspot_thread_objects *objects, uint64_t record,
                                uint64_t object)
{
    return hotspot_heap_root(objects->heap, record, HOTSPOT_MOUNTED_OBJECT, true) ?: object;
}

uint64_t hotspot_thread_blocker(struct hotspot_thread_objects *objects, uint64_t object)
{
    return hotspot_heap_follow(objects->heap, object, &objects->blocker);
}

/* Their class is loaded at start-up, but initialized only for the first of them. */
bool hotspot_may_have_virtual_threads(const struct hotspot_thread_objects *objects)
{
    if (!supports_virtual_threads(objects))
        return false;
    const struct hotspot_vm *vm = objects->heap->vm;
    uint64_t klass = hotspot_word(vm, objects->record.klass, HOTSPOT_KLASS_FIRST_SUBCLASS);
    for (int i = 0; klass && i < MAX_SUBCLASSES && hotspot_has(vm, HOTSPOT_KLASS_STATE); i++) {
        AUTO_FREE char *name = hotspot_class_name(vm, klass);
        if (name && strcmp(name, "java.lang.BaseVirtualThread") == 0)
            return hotspot_read(vm, klass, HOTSPOT_KLASS_STATE, 1) >= CLASS_BEING_INITIALIZED;
        klass = hotspot_word(vm, klass, HOTSPOT_KLASS_NEXT_SIBLING);
    }
    return true;
}
