#include "runtime/hotspot/threads.h"

pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread)
{
    return hotspot_int(vm, hotspot_word(vm, thread, HOTSPOT_OS_THREAD), HOTSPOT_THREAD_ID);
}

/** False if it has been listed before. */
static bool add_thread(const struct hotspot_vm *vm, uint64_t thread, struct int_map *objects)
{
    /* The list has its own bound, and may take more reads than one snapshot is allowed. */
    remote_begin(vm->remote);
    pid_t tid = hotspot_thread_id(vm, thread);
    uint64_t known;
    if (int_map_get(objects, (uint64_t)tid, &known) && known == thread)
        return false;
    if (tid > 0)
        int_map_put(objects, (uint64_t)tid, thread);
    return true;
}

static void list_from_array(const struct hotspot_vm *vm, struct int_map *objects)
{
    uint64_t list = hotspot_word(vm, 0, HOTSPOT_THREAD_LIST_AT);
    uint64_t length = (uint32_t)hotspot_int(vm, list, HOTSPOT_LIST_LENGTH);
    AUTO_FREE uint64_t *threads =
        remote_copy(vm->remote, hotspot_word(vm, list, HOTSPOT_LIST_THREADS),
                    length * sizeof(uint64_t), THREAD_DIRECTORY_LIMIT * sizeof(uint64_t));
    for (size_t i = 0; threads && i < length; i++)
        add_thread(vm, threads[i], objects);
}

static void list_from_chain(const struct hotspot_vm *vm, struct int_map *objects)
{
    uint64_t thread = hotspot_word(vm, 0, HOTSPOT_FIRST_THREAD_AT);
    for (size_t i = 0; thread && i < THREAD_DIRECTORY_LIMIT && add_thread(vm, thread, objects); i++)
        thread = hotspot_word(vm, thread, HOTSPOT_NEXT_THREAD);
}

static struct error *list_threads(void *opaque, struct int_map *objects)
{
    const struct hotspot_vm *vm = opaque;
    remote_begin(vm->remote);
    if (hotspot_has(vm, HOTSPOT_THREAD_LIST_AT))
        list_from_array(vm, objects);
    else
        list_from_chain(vm, objects);
    if (!objects->count)
        return error_new(ERROR_FAILURE, "HotSpot's list of threads is damaged, or not set up yet");
    return NULL;
}

struct thread_directory hotspot_threads(struct hotspot_vm *vm)
{
    return (struct thread_directory){.list = list_threads, .runtime = vm};
}
