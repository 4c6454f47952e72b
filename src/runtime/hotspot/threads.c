#include "runtime/hotspot/threads.h"

pid_t hotspot_thread_id(const struct hotspot_vm *vm, uint64_t thread)
{
    return hotspot_int(vm, hotspot_word(vm, thread, HOTSPOT_OS_THREAD), HOTSPOT_THREAD_ID);
}

uint64_t hotspot_thread_find(struct thread_directory *threads, pid_t ns_tid)
{
    uint64_t thread = thread_directory_find(threads, ns_tid);
    if (!thread || hotspot_thread_id(threads->runtime, thread) == ns_tid)
        return thread;
    thread_directory_forget(threads, ns_tid);
    return 0;
}

static void list_from_array(const struct hotspot_vm *vm, hotspot_thread_list *list)
{
    uint64_t record = hotspot_word(vm, 0, HOTSPOT_THREAD_LIST_AT);
    uint64_t length = (uint32_t)hotspot_int(vm, record, HOTSPOT_LIST_LENGTH);
    AUTO_FREE uint64_t *threads =
        remote_copy(vm->remote, hotspot_word(vm, record, HOTSPOT_LIST_THREADS),
                    length * sizeof(uint64_t), THREAD_DIRECTORY_LIMIT * sizeof(uint64_t));
    if (threads && length)
        VEC_APPEND(list, threads, length);
}

static void list_from_chain(const struct hotspot_vm *vm, hotspot_thread_list *list)
{
    AUTO(int_map_free) struct int_map seen = {0};
    uint64_t thread = hotspot_word(vm, 0, HOTSPOT_FIRST_THREAD_AT), unused;
    while (thread && seen.count < THREAD_DIRECTORY_LIMIT && !int_map_get(&seen, thread, &unused)) {
        int_map_put(&seen, thread, 0);
        VEC_PUSH(list, thread);
        thread = hotspot_word(vm, thread, HOTSPOT_NEXT_THREAD);
    }
}

void hotspot_list_threads(const struct hotspot_vm *vm, hotspot_thread_list *list)
{
    if (hotspot_has(vm, HOTSPOT_THREAD_LIST_AT))
        list_from_array(vm, list);
    else
        list_from_chain(vm, list);
}

static struct error *list_threads(void *opaque, struct int_map *objects)
{
    const struct hotspot_vm *vm = opaque;
    AUTO_VEC hotspot_thread_list list = {0};
    remote_begin(vm->remote);
    hotspot_list_threads(vm, &list);
    VEC_FOREACH (thread, &list) {
        /* The list has its own bound, and may take more reads than one snapshot is allowed. */
        remote_begin(vm->remote);
        pid_t tid = hotspot_thread_id(vm, *thread);
        if (tid > 0)
            int_map_put(objects, (uint64_t)tid, *thread);
    }
    if (!objects->count)
        return error_new(ERROR_FAILURE, "HotSpot's list of threads is damaged, or not set up yet");
    return NULL;
}

struct thread_directory hotspot_threads(struct hotspot_vm *vm)
{
    return (struct thread_directory){.list = list_threads, .runtime = vm};
}
