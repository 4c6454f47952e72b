#include "inspect/subjects.h"

#include "symbolize/demangle.h"

struct finding subject_of_thread(struct finding_pool *pool, enum finding_kind kind,
                                 const struct process *process, pid_t tid)
{
    struct proc_stat stat;
    const char *name = process_read_stat(process, tid, &stat) ? stat.name : NULL;
    return (struct finding){kind, .subject = string_pool_add(&pool->strings, name),
                            .values = {tid}};
}

/** The global variable that holds @address, or NULL. */
static char *name_global(struct address_space *space, uint64_t address, uint64_t *offset_ret)
{
    const struct loaded_module *loaded = address_space_find(space, address);
    struct image_symbol symbol;
    if (!loaded || !loaded->module->image ||
        !image_symbol_at(loaded->module->image, address - loaded->bias, &symbol))
        return NULL;
    *offset_ret = address - loaded->bias - symbol.address;
    return demangle(symbol.name);
}

struct finding subject_of_lock(struct finding_pool *pool, struct address_space *space,
                               const struct lock *lock)
{
    static const enum finding_kind kinds[] = {
        [LOCK_FUTEX] = FINDING_FUTEX_WORD,    [LOCK_MUTEX] = FINDING_MUTEX,
        [LOCK_RWLOCK] = FINDING_RWLOCK,       [LOCK_JOIN] = FINDING_FUTEX_WORD,
        [LOCK_CONDITION] = FINDING_CONDITION, [LOCK_SEMAPHORE] = FINDING_SEMAPHORE,
        [LOCK_RUNTIME] = FINDING_FUTEX_WORD,
    };
    /* A condition variable's waiters take turns on two neighbouring words somewhere inside it. */
    bool is_condition = lock->kind == LOCK_CONDITION;
    uint64_t address = is_condition ? lock->address & ~UINT64_C(7) : lock->address, offset = 0;
    AUTO_FREE char *global = name_global(space, address, &offset);
    if (is_condition && offset < sizeof(pthread_cond_t))
        offset = 0;
    return (struct finding){kinds[lock->kind], .subject = string_pool_add(&pool->strings, global),
                            .values = {(int64_t)address, (int64_t)offset}};
}
