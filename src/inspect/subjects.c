#include "inspect/subjects.h"

#include "libc/streams.h"
#include "symbolize/demangle.h"

static const char *keep(const struct inspection *inspection, const char *text)
{
    return string_pool_add(&inspection_pool(inspection)->strings, text);
}

struct finding subject_of_thread(const struct inspection *inspection, enum finding_kind kind,
                                 pid_t tid)
{
    uint64_t position;
    AUTO_FREE char *whole = NULL;
    if (inspection->subject.readers && int_map_get(&inspection->positions, tid, &position) &&
        inspection->threads.items[position].identity.ns_tid)
        whole = readers_thread_name(inspection->subject.readers,
                                    &inspection->threads.items[position].identity);
    struct proc_stat stat;
    bool is_alive = process_read_stat(inspection_process(inspection), tid, &stat);
    return (struct finding){kind, .subject = is_alive ? keep(inspection, whole ?: stat.name) : NULL,
                            .values = {tid}};
}

struct finding subject_of_process(const struct inspection *inspection, enum finding_kind kind,
                                  pid_t pid)
{
    struct proc_stat stat;
    bool has_name = pid != inspection_process(inspection)->pid && process_read_stat_of(pid, &stat);
    return (struct finding){kind, pid, .subject = has_name ? keep(inspection, stat.name) : NULL};
}

/** The global variable that holds @address, or NULL. */
static char *name_global(struct address_space *space, uint64_t address, uint64_t *offset_ret)
{
    const struct loaded_module *loaded = space ? address_space_find(space, address) : NULL;
    struct image_symbol symbol;
    if (!loaded || !loaded->module->image ||
        !image_symbol_at(loaded->module->image, address - loaded->bias, &symbol))
        return NULL;
    *offset_ret = address - loaded->bias - symbol.address;
    return demangle(symbol.name);
}

struct finding subject_of_lock(const struct inspection *inspection, const struct lock *lock)
{
    if (lock->kind == LOCK_RUNTIME)
        return (struct finding){FINDING_RUNTIME_LOCK, .subject = lock->type, .detail = lock->noun,
                                .values = {(int64_t)lock->address}};
    static const enum finding_kind kinds[] = {
        [LOCK_FUTEX] = FINDING_FUTEX_WORD,    [LOCK_MUTEX] = FINDING_MUTEX,
        [LOCK_RWLOCK] = FINDING_RWLOCK,       [LOCK_JOIN] = FINDING_FUTEX_WORD,
        [LOCK_CONDITION] = FINDING_CONDITION, [LOCK_SEMAPHORE] = FINDING_SEMAPHORE,
        [LOCK_INTERNAL] = FINDING_MUTEX,
    };
    struct address_space *space = inspection->subject.space;
    const char *stream =
        lock->kind == LOCK_INTERNAL && space ? streams_name_lock(space, lock->address) : NULL;
    if (stream)
        return (struct finding){FINDING_MUTEX, .subject = stream,
                                .values = {(int64_t)lock->address}};
    /* A condition variable's waiters take turns on two neighbouring words somewhere inside it. */
    bool is_condition = lock->kind == LOCK_CONDITION;
    uint64_t address = is_condition ? lock->address & ~UINT64_C(7) : lock->address, offset = 0;
    AUTO_FREE char *global = name_global(space, address, &offset);
    if (is_condition && offset < sizeof(pthread_cond_t))
        offset = 0;
    return (struct finding){kinds[lock->kind], .subject = keep(inspection, global),
                            .values = {(int64_t)address, (int64_t)offset}};
}
