#include "inspect/inspection.h"

#include "util/clock.h"

/* From the system call out to the C library's public function. */
#define CALLER_DEPTH 4
#define SECOND_READING_NS (50 * NS_PER_MS)

void inspection_free(struct inspection *inspection)
{
    VEC_FREE(&inspection->threads);
    VEC_FREE(&inspection->descendants);
    int_map_free(&inspection->positions);
    int_map_free(&inspection->tids);
    sockets_free(&inspection->sockets);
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

struct lock inspection_identify_lock(struct process *process, const struct syscall_state *call,
                                     const struct catalog *catalog, const uint32_t *locations,
                                     size_t depth)
{
    AUTO_FREE char *callers = list_callers(catalog, locations, depth);
    return lock_identify(process, call, callers);
}

static struct lock identify(const struct inspection *inspection, uint32_t entry,
                            const struct syscall_state *call)
{
    const struct profile *profile = inspection->profile;
    uint32_t index =
        entry == PROFILE_NONE ? PROFILE_NONE : profile->threads.items[entry].last_stack;
    struct profile_stack stack = {0};
    if (index != PROFILE_NONE)
        stack = profile->stacks.items[index];
    return inspection_identify_lock(
        inspection_process(inspection), call, profile->catalog,
        stack.depth ? &profile->stack_locations.items[stack.first_location] : NULL, stack.depth);
}

size_t inspection_add(struct inspection *inspection, pid_t tid, uint32_t entry,
                      const struct syscall_state *call)
{
    struct inspection_thread thread = {tid, entry, *call, identify(inspection, entry, call), 0};
    int_map_put(&inspection->positions, tid, inspection->threads.count);
    VEC_PUSH(&inspection->threads, thread);
    return inspection->threads.count - 1;
}

static struct syscall_state read_call(const struct inspection *inspection, pid_t tid)
{
    char text[256];
    struct syscall_state call;
    uint64_t sp, pc;
    if (process_read_thread_file(inspection_process(inspection), tid, "syscall", text,
                                 sizeof(text)) > 0 &&
        proc_parse_syscall(text, &call, &sp, &pc))
        return call;
    return (struct syscall_state){.number = SYSCALL_NONE};
}

size_t inspection_find(struct inspection *inspection, pid_t tid)
{
    uint64_t position;
    if (int_map_get(&inspection->positions, tid, &position))
        return position;
    struct syscall_state call = read_call(inspection, tid);
    return inspection_add(inspection, tid, PROFILE_NONE, &call);
}

struct lock inspection_current_lock(const struct inspection *inspection,
                                    const struct inspection_thread *thread)
{
    struct syscall_state call = read_call(inspection, thread->tid);
    return identify(inspection, thread->entry, &call);
}

void inspection_await_second_reading(int64_t first_reading_ns)
{
    const struct timespec until = clock_timespec(first_reading_ns + SECOND_READING_NS);
    clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL);
}

static const struct profile_process *process_entry(const struct inspection *inspection)
{
    return &inspection->profile->processes.items[inspection->process_index];
}

static void list_threads(struct inspection *inspection)
{
    const struct process *process = inspection_process(inspection);
    bool shares_our_ids = process_entry(inspection)->ns_pid == process->pid;
    AUTO_VEC pid_list tids = {0};
    process_list_threads(process, &tids);
    VEC_FOREACH (tid, &tids)
        int_map_put(&inspection->tids, shares_our_ids ? *tid : process_ns_tid(process, *tid), *tid);
}

void inspection_forget_threads(struct inspection *inspection)
{
    int_map_free(&inspection->tids);
}

struct holder inspection_holder(struct inspection *inspection, const struct lock *lock)
{
    if (!lock->owner)
        return (struct holder){HOLDER_UNKNOWN, 0};
    if (!inspection->tids.count)
        list_threads(inspection);
    const struct process *process = inspection_process(inspection);
    uint64_t tid = 0;
    if (int_map_get(&inspection->tids, lock->owner, &tid) && (pid_t)tid != process->pid)
        return (struct holder){HOLDER_THREAD, (pid_t)tid};

    /* A main thread that has exited is still listed. */
    struct proc_stat leader;
    if (!process_read_stat(process, process->pid, &leader))
        return (struct holder){HOLDER_UNKNOWN, 0};
    bool has_leader = leader.state != 'Z';
    if (tid && has_leader)
        return (struct holder){HOLDER_THREAD, process->pid};
    if (lock->kind == LOCK_JOIN || (lock->is_robust && !lock->is_shared))
        return (struct holder){HOLDER_UNKNOWN, 0};
    if (lock->is_shared)
        return (struct holder){HOLDER_ELSEWHERE, 0};
    if (has_leader && leader.flags & PROC_FLAG_FORKED_NO_EXEC &&
        lock->owner < process_entry(inspection)->ns_pid)
        return (struct holder){HOLDER_BEFORE_FORK, process->pid};
    return (struct holder){HOLDER_EXITED, 0};
}
