#include "inspect/inspection.h"

#include "util/clock.h"

/* From the system call out to the C library's public function. */
#define CALLER_DEPTH 6
#define SECOND_READING_NS (50 * NS_PER_MS)

void inspection_cache_free(struct inspection_cache *cache)
{
    int_map_free(&cache->tids);
    sockets_free(&cache->sockets);
}

void inspection_free(struct inspection *inspection)
{
    VEC_FREE(&inspection->threads);
    VEC_FREE(&inspection->epoll_waits);
    int_map_free(&inspection->positions);
    int_map_free(&inspection->epolls);
    int_map_free(&inspection->strangers);
    string_pool_free(&inspection->links);
}

/** The names of the innermost functions in the module that made the call, for lock_identify(). */
static char *list_callers(const struct catalog *catalog, const uint32_t *locations, size_t depth)
{
    VEC(char) names = {0};
    size_t first = catalog_kernel_depth(catalog, locations, depth);
    for (size_t level = first; level < MIN(depth, first + CALLER_DEPTH); level++) {
        const struct profile_location *location = &catalog->locations.items[locations[level]];
        if (location->module != catalog->locations.items[locations[first]].module)
            break;
        if (!location->frame_count)
            VEC_PUSH(&names, ' ');
        for (size_t i = 0; i < location->frame_count; i++) {
            const char *name = catalog->frames.items[location->first_frame + i].function ?: "";
            VEC_APPEND(&names, name, strlen(name));
            VEC_PUSH(&names, ' ');
        }
    }
    VEC_PUSH(&names, '\0');
    return names.items;
}

static bool is_in_glibc(const struct catalog *catalog, const uint32_t *locations, size_t depth)
{
    size_t first = catalog_kernel_depth(catalog, locations, depth);
    uint32_t module =
        first < depth ? catalog->locations.items[locations[first]].module : PROFILE_NONE;
    return module != PROFILE_NONE && lock_is_glibc_file(catalog->modules.items[module].path);
}

/** A cycle may lead through a thread that was not sampled. */
static struct lock_waiter waiter_of(const struct inspection *inspection,
                                    const struct inspection_thread *thread)
{
    struct lock_waiter waiter = {thread->identity, thread->tid,
                                 .is_thorough = !inspection->context->is_for_totals};
    if (!waiter.thread.ns_tid && readers_are_ready(inspection->subject.readers)) {
        struct process *process = inspection_process(inspection);
        waiter.thread.ns_tid = process_ns_tid(process, thread->tid);
        waiter.thread.thread_pointer = libc_find_thread_pointer(process, thread->tid);
    }
    return waiter;
}

static struct lock identify(const struct inspection *inspection,
                            const struct inspection_thread *thread,
                            const struct syscall_state *call)
{
    if (!lock_is_awaited(call))
        return (struct lock){.kind = LOCK_NONE};
    const struct catalog *catalog = inspection->context->catalog;
    AUTO_FREE char *names = list_callers(catalog, thread->locations, thread->depth);
    struct lock_callers callers = {names, is_in_glibc(catalog, thread->locations, thread->depth)};
    struct lock lock = lock_identify(inspection_process(inspection), call, callers);
    if (inspection->subject.readers) {
        struct lock_waiter waiter = waiter_of(inspection, thread);
        readers_refine_lock(inspection->subject.readers, &waiter, &lock);
    }
    return lock;
}

size_t inspection_add(struct inspection *inspection, struct inspection_thread thread)
{
    thread.lock = identify(inspection, &thread, &thread.call);
    int_map_put(&inspection->positions, thread.tid, inspection->threads.count);
    VEC_PUSH(&inspection->threads, thread);
    return inspection->threads.count - 1;
}

/** The call that @thread is blocked in at this moment. */
static struct syscall_state current_call(const struct inspection *inspection,
                                         const struct inspection_thread *thread)
{
    char text[256];
    struct syscall_state call;
    uint64_t sp, pc;
    if (process_read_thread_file(inspection_process(inspection), thread->tid, "syscall", text,
                                 sizeof(text)) <= 0 ||
        !proc_parse_syscall(text, &call, &sp, &pc))
        return (struct syscall_state){.number = SYSCALL_NONE};
    return call.number < 0 && stopped_place_holds(&thread->stopped_at, sp, pc) ? thread->call
                                                                               : call;
}

size_t inspection_find(struct inspection *inspection, pid_t tid)
{
    uint64_t position;
    if (int_map_get(&inspection->positions, tid, &position))
        return position;
    struct inspection_thread thread = {tid, .entry = PROFILE_NONE};
    thread.call = current_call(inspection, &thread);
    return inspection_add(inspection, thread);
}

bool inspection_is_current(const struct inspection *inspection,
                           const struct inspection_thread *thread)
{
    struct syscall_state now = current_call(inspection, thread);
    return now.number >= 0 && now.number == thread->call.number &&
           now.arguments[0] == thread->call.arguments[0];
}

struct lock inspection_current_lock(const struct inspection *inspection,
                                    const struct inspection_thread *thread)
{
    struct syscall_state call = current_call(inspection, thread);
    return identify(inspection, thread, &call);
}

void inspection_await_second_reading(int64_t first_reading_ns)
{
    const struct timespec until = clock_timespec(first_reading_ns + SECOND_READING_NS);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}
