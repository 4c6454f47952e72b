/*
 * Usage: locks SCENARIO [COUNT]
 * Threads that deadlock in the way that the scenario names, or that only look as if they might.
 */
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "target.h"

#define MAX_RING 64
#define FUTEX_WAIT_PRIVATE 128 /* musl-gcc does not see the kernel's headers */

pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
pthread_rwlock_t table_lock = PTHREAD_RWLOCK_INITIALIZER;
pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER;

static pthread_mutex_t *ring;
static pthread_barrier_t all_hold;
static pthread_t main_thread;
static int count = 2;

static void meet(void)
{
    pthread_barrier_wait(&all_hold);
}

static void rest(void)
{
    for (;;)
        pause();
}

static void lock_both(const char *name, pthread_mutex_t *first, pthread_mutex_t *second)
{
    name_thread(name);
    pthread_mutex_lock(first);
    meet();
    pthread_mutex_lock(second);
    rest();
}

static void *flush(void *unused)
{
    lock_both("flush", &log_lock, &cache_lock);
    return unused;
}

static void *evict(void *unused)
{
    lock_both("evict", &cache_lock, &log_lock);
    return unused;
}

static void *waiter(void *unused)
{
    name_thread("waiter");
    pthread_mutex_lock(&cache_lock);
    rest();
    return unused;
}

static void pair(void)
{
    pthread_barrier_init(&all_hold, NULL, 3);
    start_thread(flush, NULL);
    start_thread(evict, NULL);
    meet();
    start_thread(waiter, NULL);
}

static void init_mutex(pthread_mutex_t *mutex, int type, int robust, int shared)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    pthread_mutexattr_settype(&attributes, type);
    pthread_mutexattr_setrobust(&attributes, robust);
    pthread_mutexattr_setpshared(&attributes, shared);
    pthread_mutex_init(mutex, &attributes);
}

static void *ring_member(void *argument)
{
    intptr_t place = (intptr_t)argument;
    lock_both("ring", &ring[place], &ring[(place + 1) % count]);
    return NULL;
}

/* Mutexes of every type in turn, on the heap. */
static void ring_of_threads(void)
{
    ring = calloc(MAX_RING, sizeof(*ring));
    pthread_barrier_init(&all_hold, NULL, count);
    for (int i = 0; i < count; i++)
        init_mutex(&ring[i], i % 4, i % 5 == 4, i % 3 == 2);
    for (intptr_t i = 0; i < count; i++)
        start_thread(ring_member, (void *)i);
}

static void *relocker(void *unused)
{
    name_thread("relocker");
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_lock(&cache_lock);
    return unused;
}

static void relock(void)
{
    start_thread(relocker, NULL);
}

static void *lock_and_exit(void *unused)
{
    pthread_mutex_lock(&cache_lock);
    return unused;
}

static void abandoned(void)
{
    pthread_join(start_thread(lock_and_exit, NULL), NULL);
    start_thread(waiter, NULL);
}

static void abandoned_by_main(void)
{
    pthread_mutex_lock(&cache_lock);
    start_thread(waiter, NULL);
    say_ready();
    pthread_exit(NULL);
}

static void *table_writer(void *unused)
{
    name_thread("writer");
    pthread_rwlock_wrlock(&table_lock);
    meet();
    pthread_mutex_lock(&cache_lock);
    return unused;
}

static void *table_user(void *writes)
{
    name_thread("user");
    pthread_mutex_lock(&cache_lock);
    meet();
    (writes ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&table_lock);
    return NULL;
}

static void rwlock_reader(void)
{
    start_thread(table_writer, NULL);
    start_thread(table_user, NULL);
}

static void rwlock_writer(void)
{
    start_thread(table_writer, NULL);
    start_thread(table_user, &table_lock);
}

static void *joiner(void *unused)
{
    name_thread("joiner");
    pthread_mutex_lock(&cache_lock);
    pthread_join(start_thread(waiter, NULL), NULL);
    return unused;
}

static void join(void)
{
    start_thread(joiner, NULL);
}

static void *main_joiner(void *unused)
{
    name_thread("joiner");
    pthread_mutex_lock(&cache_lock);
    meet();
    pthread_join(main_thread, NULL);
    return unused;
}

static void join_main(void)
{
    main_thread = pthread_self();
    start_thread(main_joiner, NULL);
    meet();
    say_ready();
    waiter(NULL);
}

static void *hold(void *unused)
{
    name_thread("holder");
    pthread_mutex_lock(&cache_lock);
    meet();
    rest();
    return unused;
}

static void held(void)
{
    start_thread(hold, NULL);
    meet();
    start_thread(waiter, NULL);
}

/* In the next three scenarios the child is the target. */
static void continue_in_child(void)
{
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
}

static void forked(void)
{
    start_thread(hold, NULL);
    meet();
    continue_in_child();
    say_ready();
    waiter(NULL);
}

static void held_across_fork(void)
{
    pthread_mutex_lock(&cache_lock);
    continue_in_child();
    start_thread(waiter, NULL);
}

static void held_by_parent(void)
{
    ring = mmap(NULL, sizeof(*ring), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    init_mutex(ring, PTHREAD_MUTEX_NORMAL, PTHREAD_MUTEX_STALLED, PTHREAD_PROCESS_SHARED);
    pthread_mutex_lock(ring);
    continue_in_child();
    name_thread("waiter");
    say_ready();
    pthread_mutex_lock(ring);
}

static void *evict_with_timeout(void *unused)
{
    name_thread("evict");
    pthread_mutex_lock(&cache_lock);
    meet();
    pthread_mutex_timedlock(&log_lock, &(struct timespec){time(NULL) + 3600, 0});
    return unused;
}

static void timed(void)
{
    start_thread(flush, NULL);
    start_thread(evict_with_timeout, NULL);
}

static void *sleeper(void *unused)
{
    name_thread("sleeper");
    pthread_mutex_lock(&cache_lock);
    for (;;)
        pthread_cond_wait(&work_ready, &cache_lock);
    return unused;
}

static void condition(void)
{
    for (int i = 0; i < count; i++)
        start_thread(sleeper, NULL);
}

static void *evict_after_waking(void *unused)
{
    name_thread("evict");
    pthread_mutex_lock(&cache_lock);
    pthread_mutex_lock(&log_lock);
    meet();
    pthread_cond_wait(&work_ready, &log_lock);
    return unused;
}

/* The cycle closes as pthread_cond_wait takes its mutex back. */
static void woken(void)
{
    start_thread(evict_after_waking, NULL);
    meet();
    pthread_mutex_lock(&log_lock);
    pthread_cond_signal(&work_ready);
    say_ready();
    waiter(NULL);
}

/* The two orders never meet, thanks to the rwlock, but stale readings would show a cycle. */
static void *contender(void *argument)
{
    for (uintptr_t round = (uintptr_t)argument;; round++) {
        int is_reversed = round % 8 == 0;
        (is_reversed ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&table_lock);
        pthread_mutex_lock(is_reversed ? &log_lock : &cache_lock);
        pthread_mutex_lock(is_reversed ? &cache_lock : &log_lock);
        usleep(20);
        pthread_mutex_unlock(&cache_lock);
        pthread_mutex_unlock(&log_lock);
        pthread_rwlock_unlock(&table_lock);
    }
    return NULL;
}

static void *visitor(void *unused)
{
    pthread_mutex_lock(&cache_lock);
    usleep(20);
    pthread_mutex_unlock(&cache_lock);
    return unused;
}

static void *host(void *unused)
{
    for (;;)
        pthread_join(start_thread(visitor, NULL), NULL);
    return unused;
}

static void contention(void)
{
    for (intptr_t i = 0; i < count; i++)
        start_thread(contender, (void *)i);
    start_thread(host, NULL);
}

/* A futex of the program's own, whose neighbours happen to read like a mutex that it holds. */
static void *imitate(void *unused)
{
    name_thread("imitator");
    _Alignas(8) int words[10] = {2, 0, gettid(), 1};
    syscall(SYS_futex, words, FUTEX_WAIT_PRIVATE, 2, NULL);
    return unused;
}

static void lookalike(void)
{
    start_thread(imitate, NULL);
}

int main(int argc, char **argv)
{
#define SCENARIO(function)                                                                         \
    {                                                                                              \
#function, function                                                                        \
    }
    static const struct {
        const char *name;
        void (*start)(void);
    } scenarios[] = {
        SCENARIO(pair),
        SCENARIO(ring_of_threads),
        SCENARIO(relock),
        SCENARIO(abandoned),
        SCENARIO(abandoned_by_main),
        SCENARIO(rwlock_reader),
        SCENARIO(rwlock_writer),
        SCENARIO(join),
        SCENARIO(join_main),
        SCENARIO(held),
        SCENARIO(forked),
        SCENARIO(held_across_fork),
        SCENARIO(held_by_parent),
        SCENARIO(timed),
        SCENARIO(woken),
        SCENARIO(condition),
        SCENARIO(contention),
        SCENARIO(lookalike),
    };
    REQUIRE(argc > 1);
    if (argc > 2)
        count = atoi(argv[2]);
    pthread_barrier_init(&all_hold, NULL, 2);
    for (size_t i = 0; i < sizeof(scenarios) / sizeof(scenarios[0]); i++) {
        if (strcmp(argv[1], scenarios[i].name) == 0) {
            scenarios[i].start();
            say_ready();
            rest();
        }
    }
    return 2;
}
