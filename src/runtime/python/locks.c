#include "runtime/python/locks.h"

#define WORD sizeof(uint64_t)
#define SEARCHED_STACK_WORDS 128
#define MAX_BASES 8
#define MAX_REMEMBERED 4096
#define LOWEST_OBJECT 0x10000
#define SHARED_COUNT_SHIFT 2

/* To each of these add the layout's `header`. */
#define LOCK_PRIMITIVE 16 /* the mutex, or the pointer to the semaphore */
#define RLOCK_OWNER 24
#define TYPE_NAME 24
#define TYPE_BASE 256

enum object_kind {
    OBJECT_OTHER,
    OBJECT_QUEUE,
    OBJECT_LOCK,
    OBJECT_RLOCK,
};

struct object {
    uint64_t address;
    enum object_kind kind;
};

void python_locks_free(struct python_locks *locks)
{
    int_map_free(&locks->objects);
}

/** A freed object keeps its type, but has a link of its allocator's, or 0, for its count. */
static bool is_alive(struct python_heap heap, uint64_t object)
{
    if (heap.layout->header)
        return remote_int32(heap.remote, object + 12) ||
               remote_word(heap.remote, object + 16) >> SHARED_COUNT_SHIFT;
    return remote_word(heap.remote, object) - 1 < UINT32_MAX;
}

static struct object object_at(struct python_heap heap, uint64_t address)
{
    static const char *const names[] = {
        [OBJECT_QUEUE] = "_queue.SimpleQueue",
        [OBJECT_LOCK] = "_thread.lock",
        [OBJECT_RLOCK] = "_thread.RLock",
    };
    uint16_t header = heap.layout->header;
    uint64_t type = remote_word(heap.remote, address + header + PYTHON_TYPE);
    for (int i = 0; type && i < MAX_BASES && is_alive(heap, address); i++) {
        char name[32];
        remote_string(heap.remote, remote_word(heap.remote, type + header + TYPE_NAME), name,
                      sizeof(name));
        for (enum object_kind kind = OBJECT_QUEUE; kind <= OBJECT_RLOCK; kind++) {
            if (strcmp(name, names[kind]) == 0)
                return (struct object){address, kind};
        }
        type = remote_word(heap.remote, type + header + TYPE_BASE);
    }
    return (struct object){0};
}

static struct object object_with_mutex(struct python_heap heap, uint64_t semaphore)
{
    if (heap.layout->minor < 13)
        return (struct object){0};
    uint64_t mutex = remote_word(heap.remote, semaphore - WORD);
    struct object found = object_at(heap, mutex - heap.layout->header - LOCK_PRIMITIVE);
    bool has_mutex =
        found.kind == OBJECT_LOCK || (found.kind == OBJECT_RLOCK && heap.layout->minor >= 14);
    return has_mutex ? found : (struct object){0};
}

static struct object check_candidate(struct python_heap heap, uint64_t address, uint64_t semaphore)
{
    if (address < LOWEST_OBJECT || address % WORD ||
        remote_word(heap.remote, address + heap.layout->header + LOCK_PRIMITIVE) != semaphore)
        return (struct object){0};
    return object_at(heap, address);
}

static uint64_t stack_pointer(const struct process *process, pid_t tid)
{
    char text[256];
    struct syscall_state call;
    uint64_t sp, pc;
    return process_read_thread_file(process, tid, "syscall", text, sizeof(text)) > 0 &&
                   proc_parse_syscall(text, &call, &sp, &pc)
               ? sp
               : 0;
}

static struct object search_stack(struct python_heap heap, pid_t tid, uint64_t semaphore)
{
    uint64_t words[SEARCHED_STACK_WORDS], sp = stack_pointer(heap.remote->process, tid);
    /* A PyMutex's semaphore is on the stack, and no object points to it. */
    if (!sp || semaphore - sp < sizeof(words))
        return (struct object){0};
    size_t count = process_read_some(heap.remote->process, sp, words, sizeof(words)) / WORD;
    struct object found = {0};
    for (size_t i = 0; i < count && !found.address; i++)
        found = check_candidate(heap, words[i], semaphore);
    return found;
}

static struct object object_with_semaphore(struct python_locks *locks, pid_t tid,
                                           uint64_t semaphore)
{
    struct python_heap heap = locks->threads->heap;
    uint64_t last = 0;
    if (heap.layout->minor >= 14)
        return (struct object){0};
    int_map_get(&locks->objects, semaphore, &last);
    struct object found = check_candidate(heap, last, semaphore);
    if (found.address)
        return found;
    if (locks->objects.count >= MAX_REMEMBERED)
        int_map_free(&locks->objects);
    found = search_stack(heap, tid, semaphore);
    int_map_put(&locks->objects, semaphore, found.address);
    return found;
}

/** What follows the last @separator in the string at @offset of @code. The caller frees it. */
static char *last_part(struct python_heap heap, uint64_t code, uint16_t offset, char separator)
{
    AUTO_FREE char *text = python_string(heap, remote_word(heap.remote, code + offset));
    const char *last = text ? strrchr(text, separator) : NULL;
    return last ? mem_strdup(last + 1) : TAKE(text);
}

/** Whether a Lock on which the thread is blocked stands for an event, or may do so. */
static bool awaits_event(const struct python_threads *threads, const struct libc_thread *thread)
{
    static const char *const functions[] = {"wait", "_wait_for_tstate_lock", "_shutdown"};
    struct python_heap heap = threads->heap;
    uint64_t code = python_threads_code(threads, thread->thread_pointer);
    AUTO_FREE char *function = code ? last_part(heap, code, heap.layout->name, '.') : NULL;
    for (size_t i = 0; function && i < ARRAY_SIZE(functions); i++) {
        if (strcmp(function, functions[i]) != 0)
            continue;
        AUTO_FREE char *file = last_part(heap, code, heap.layout->file, '/');
        return !file || strcmp(file, "threading.py") == 0;
    }
    return !function;
}

static pid_t rlock_owner(struct python_threads *threads, const struct libc_thread *waiter,
                         uint64_t rlock)
{
    struct python_heap heap = threads->heap;
    uint64_t ident = remote_word(heap.remote, rlock + heap.layout->header + RLOCK_OWNER);
    pid_t owner = libc_tid_by_example(heap.remote->process, waiter, ident);
    /* It has got the lock since it was seen waiting. */
    return owner == waiter->ns_tid ? 0 : owner;
}

void python_locks_refine(struct python_locks *locks, const struct lock_waiter *waiter,
                         struct lock *lock)
{
    /* Where the C library has lost its inner names, a semaphore is a futex of no known kind. */
    if (lock->kind != LOCK_SEMAPHORE && lock->kind != LOCK_FUTEX)
        return;
    /* Condition.wait also takes its RLock back, which only the costly search tells apart. */
    bool is_event = awaits_event(locks->threads, &waiter->thread);
    if (is_event && !waiter->is_thorough)
        return;
    struct object found = object_with_mutex(locks->threads->heap, lock->address);
    if (!found.address)
        found = object_with_semaphore(locks, waiter->tid, lock->address);
    bool is_rlock = found.kind == OBJECT_RLOCK;
    if (!is_rlock && (found.kind != OBJECT_LOCK || is_event))
        return;
    *lock = (struct lock){
        .kind = LOCK_RUNTIME,
        .address = found.address,
        .owner = is_rlock ? rlock_owner(locks->threads, &waiter->thread, found.address) : 0,
        .has_timeout = lock->has_timeout,
        .noun = "lock",
        .type = is_rlock ? "threading.RLock" : "threading.Lock",
    };
}
