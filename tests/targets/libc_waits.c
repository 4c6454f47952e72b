/*
 * libc_waits SCENE: a thread in each of the C library's ways to wait. The thread called NAME does
 * so in the function in_NAME. It builds against glibc 2.17.
 *
 *   idle       waits for work or for time, behind which no deadlock can hide
 *   knots      a separate deadlock through each kind of lock that records its owner
 *   held       waits for locks that the main thread has, and keeps
 *   lookalike  a wait on a futex of its own
 *   crowd      threads that fight over every kind of lock, and always get on
 *   copy       CPU time in the kernel, under read() and write()
 *   clock      CPU time in the vDSO
 */
#include <fcntl.h>
#include <link.h>
#include <linux/futex.h>
#include <malloc.h>
#include <poll.h>
#include <semaphore.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "target.h"

#define THREAD(name)                                                                               \
    static NOINLINE void in_##name(void);                                                          \
    static void *run_##name(void *unused)                                                          \
    {                                                                                              \
        name_thread(#name);                                                                        \
        in_##name();                                                                               \
        return unused;                                                                             \
    }                                                                                              \
    static void in_##name(void)
#define START(name) start_thread(run_##name, NULL)
/* What follows the call keeps it from becoming a jump. */
#define STAY(call)                                                                                 \
    for (;;)                                                                                       \
    sink = (long)(call)

static volatile long sink;
static int silent_pipe[2], silent_socket[2];
static struct timespec next_year;

/* idle */

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t work_ready = PTHREAD_COND_INITIALIZER, timer_due = PTHREAD_COND_INITIALIZER;
static pthread_cond_t more_work = PTHREAD_COND_INITIALIZER;
static sem_t jobs, late_jobs, shared_jobs;
static pthread_t sleeper, reader;
static int wakeups;

THREAD(read)
{
    STAY(read(silent_pipe[0], &(char){0}, 1));
}
THREAD(recv)
{
    STAY(recv(silent_socket[0], &(char){0}, 1, 0));
}
THREAD(poll)
{
    STAY(poll(&(struct pollfd){silent_pipe[0], POLLIN, 0}, 1, -1));
}
THREAD(select)
{
    STAY(select(0, NULL, NULL, NULL, NULL));
}
THREAD(pause)
{
    STAY(pause());
}
THREAD(sleep)
{
    STAY(sleep(100000));
}
THREAD(sem)
{
    STAY(sem_wait(&jobs));
}
THREAD(sem_timed)
{
    STAY(sem_timedwait(&late_jobs, &next_year));
}
THREAD(sem_shared)
{
    STAY(sem_wait(&shared_jobs));
}
THREAD(join)
{
    STAY(pthread_join(sleeper, NULL));
}
THREAD(join_timed)
{
    STAY(pthread_timedjoin_np(reader, NULL, &next_year));
}

THREAD(epoll)
{
    int epoll = epoll_create1(0);
    STAY(epoll_wait(epoll, &(struct epoll_event){0}, 1, -1));
}

THREAD(cond)
{
    pthread_mutex_lock(&queue_lock);
    STAY(pthread_cond_wait(&work_ready, &queue_lock));
}

THREAD(cond_timed)
{
    pthread_mutex_lock(&queue_lock);
    STAY(pthread_cond_timedwait(&timer_due, &queue_lock, &next_year));
}

/* Once it has been signalled, a condition variable has its waiters on another word. */
THREAD(cond_used)
{
    pthread_mutex_lock(&queue_lock);
    for (;; wakeups++)
        pthread_cond_wait(&more_work, &queue_lock);
}

/* From 2.41 on, this takes another way into the kernel. */
THREAD(uncancelled)
{
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, NULL);
    STAY(read(silent_pipe[0], &(char){0}, 1));
}

static void on_signal(int number)
{
    STAY(read(silent_pipe[0], &number, 1));
}

THREAD(handler)
{
    signal(SIGUSR1, on_signal);
    STAY(raise(SIGUSR1));
}

static void play_idle(void)
{
    sem_init(&jobs, 0, 0);
    sem_init(&late_jobs, 0, 0);
    sem_init(&shared_jobs, 1, 0);
    sleeper = START(sleep);
    reader = START(read);
    START(recv), START(poll), START(select), START(pause), START(epoll), START(uncancelled);
    START(sem), START(sem_timed), START(sem_shared), START(join), START(join_timed);
    START(cond), START(cond_timed), START(cond_used), START(handler);
    for (int seen = 0; seen < 3; usleep(1000)) {
        pthread_mutex_lock(&queue_lock);
        seen = wakeups;
        if (seen < 3)
            pthread_cond_signal(&more_work);
        pthread_mutex_unlock(&queue_lock);
    }
}

/* knots */

/* The threads NAME_a and NAME_b each take their own lock, and then ask for the other's. */
#define KNOT(name, type, take, ask_a, ask_b)                                                       \
    static type name##_a, name##_b;                                                                \
    static pthread_barrier_t name##_taken;                                                         \
    THREAD(name##_a)                                                                               \
    {                                                                                              \
        take(&name##_a);                                                                           \
        pthread_barrier_wait(&name##_taken);                                                       \
        STAY(ask_a(&name##_b));                                                                    \
    }                                                                                              \
    THREAD(name##_b)                                                                               \
    {                                                                                              \
        take(&name##_b);                                                                           \
        pthread_barrier_wait(&name##_taken);                                                       \
        STAY(ask_b(&name##_a));                                                                    \
    }
#define MUTEX_KNOT(name)                                                                           \
    KNOT(name, pthread_mutex_t, pthread_mutex_lock, pthread_mutex_lock, pthread_mutex_lock)
#define RWLOCK_KNOT(name)                                                                          \
    KNOT(name, pthread_rwlock_t, pthread_rwlock_wrlock, pthread_rwlock_wrlock,                     \
         pthread_rwlock_rdlock)
#define TIE(name) (pthread_barrier_init(&name##_taken, NULL, 2), START(name##_a), START(name##_b))
#define TIE_MUTEXES(name, set, value)                                                              \
    (init_mutex(&name##_a, set, value), init_mutex(&name##_b, set, value), TIE(name))
#define TIE_RWLOCKS(name, set, value)                                                              \
    (init_rwlock(&name##_a, set, value), init_rwlock(&name##_b, set, value), TIE(name))

MUTEX_KNOT(plain)
MUTEX_KNOT(recursive)
MUTEX_KNOT(checking)
MUTEX_KNOT(adaptive)
MUTEX_KNOT(robust)
MUTEX_KNOT(shared)
RWLOCK_KNOT(rw)
RWLOCK_KNOT(rw_writers)
RWLOCK_KNOT(rw_shared)

static void init_mutex(pthread_mutex_t *mutex, int (*set)(pthread_mutexattr_t *, int), int value)
{
    pthread_mutexattr_t attributes;
    pthread_mutexattr_init(&attributes);
    if (set(&attributes, value) || pthread_mutex_init(mutex, &attributes))
        abort();
}

static void init_rwlock(pthread_rwlock_t *lock, int (*set)(pthread_rwlockattr_t *, int), int value)
{
    pthread_rwlockattr_t attributes;
    pthread_rwlockattr_init(&attributes);
    if (set(&attributes, value) || pthread_rwlock_init(lock, &attributes))
        abort();
}

static pthread_mutex_t joiners_lock = PTHREAD_MUTEX_INITIALIZER;

THREAD(join_b)
{
    STAY(pthread_mutex_lock(&joiners_lock));
}

THREAD(join_a)
{
    pthread_mutex_lock(&joiners_lock);
    STAY(pthread_join(START(join_b), NULL));
}

typedef FILE *stream_pointer;

static void take_stream(FILE **stream)
{
    flockfile(*stream);
}

#define PRINT_TO(stream) fputs("text", *(stream))
KNOT(stream, stream_pointer, take_stream, PRINT_TO, PRINT_TO)

/* The loader calls back with its lock held. */
static pthread_mutex_t plugins_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t loader_taken;

static int visit_library(struct dl_phdr_info *library, size_t size, void *unused)
{
    pthread_barrier_wait(&loader_taken);
    STAY(pthread_mutex_lock(&plugins_lock));
    return library && size && unused;
}

THREAD(loader_a)
{
    STAY(dl_iterate_phdr(visit_library, NULL));
}

THREAD(loader_b)
{
    pthread_mutex_lock(&plugins_lock);
    pthread_barrier_wait(&loader_taken);
    STAY(dl_iterate_phdr(visit_library, NULL));
}

/* A waiter that has been woken needs its mutex back. */
static pthread_mutex_t woken_lock = PTHREAD_MUTEX_INITIALIZER,
                       outer_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_barrier_t all_tied;
static pthread_cond_t all_awake = PTHREAD_COND_INITIALIZER;

/* With two waiters, a broadcast before 2.25 wakes this first one and moves the second. */
THREAD(early)
{
    pthread_mutex_lock(&woken_lock);
    wakeups++;
    STAY(pthread_cond_wait(&all_awake, &woken_lock));
}

THREAD(woken_a)
{
    pthread_mutex_lock(&outer_lock);
    pthread_mutex_lock(&woken_lock);
    wakeups++;
    STAY(pthread_cond_wait(&all_awake, &woken_lock));
}

static void lock_with_waiters(int count)
{
    for (;; pthread_mutex_unlock(&woken_lock)) {
        usleep(5000);
        pthread_mutex_lock(&woken_lock);
        if (wakeups == count)
            return;
    }
}

THREAD(woken_b)
{
    START(early);
    lock_with_waiters(1);
    pthread_mutex_unlock(&woken_lock);
    START(woken_a);
    lock_with_waiters(2);
    pthread_cond_broadcast(&all_awake);
    pthread_barrier_wait(&all_tied);
    STAY(pthread_mutex_lock(&outer_lock));
}

static void play_knots(void)
{
    TIE_MUTEXES(plain, pthread_mutexattr_settype, PTHREAD_MUTEX_NORMAL);
    TIE_MUTEXES(recursive, pthread_mutexattr_settype, PTHREAD_MUTEX_RECURSIVE);
    TIE_MUTEXES(checking, pthread_mutexattr_settype, PTHREAD_MUTEX_ERRORCHECK);
    TIE_MUTEXES(adaptive, pthread_mutexattr_settype, PTHREAD_MUTEX_ADAPTIVE_NP);
    TIE_MUTEXES(robust, pthread_mutexattr_setrobust, PTHREAD_MUTEX_ROBUST);
    TIE_MUTEXES(shared, pthread_mutexattr_setpshared, PTHREAD_PROCESS_SHARED);
    TIE_RWLOCKS(rw, pthread_rwlockattr_setkind_np, PTHREAD_RWLOCK_PREFER_READER_NP);
    TIE_RWLOCKS(rw_writers, pthread_rwlockattr_setkind_np,
                PTHREAD_RWLOCK_PREFER_WRITER_NONRECURSIVE_NP);
    TIE_RWLOCKS(rw_shared, pthread_rwlockattr_setpshared, PTHREAD_PROCESS_SHARED);
    stream_a = fopen("/dev/null", "w");
    stream_b = fopen("/dev/null", "w");
    TIE(stream);
    TIE(loader);
    START(join_a);
    pthread_barrier_init(&all_tied, NULL, 2);
    START(woken_b);
    pthread_barrier_wait(&all_tied);
}

/* held */

static pthread_mutex_t timed_lock = PTHREAD_MUTEX_INITIALIZER, inheriting_lock;
static pthread_rwlock_t being_read = PTHREAD_RWLOCK_INITIALIZER;
static pthread_rwlock_t being_written = PTHREAD_RWLOCK_INITIALIZER;
static pthread_barrier_t never_full, all_made, arena_taken;
static pthread_once_t set_up = PTHREAD_ONCE_INIT;
static uint32_t own_word[16] __attribute__((aligned(64))) = {[9] = 1};

THREAD(mutex_timed)
{
    STAY(pthread_mutex_timedlock(&timed_lock, &next_year));
}
THREAD(inheriting)
{
    STAY(pthread_mutex_lock(&inheriting_lock));
}
THREAD(behind_reader)
{
    STAY(pthread_rwlock_wrlock(&being_read));
}
THREAD(read_timed)
{
    STAY(pthread_rwlock_timedrdlock(&being_written, &next_year));
}
THREAD(write_timed)
{
    STAY(pthread_rwlock_timedwrlock(&being_written, &next_year));
}
THREAD(barrier)
{
    STAY(pthread_barrier_wait(&never_full));
}
THREAD(once)
{
    STAY(pthread_once(&set_up, abort));
}
THREAD(print)
{
    STAY(fprintf(stdout, "%ld", sink));
}

THREAD(trim)
{
    pthread_barrier_wait(&arena_taken);
    STAY(malloc_trim(0));
}

/* malloc_stats() prints with an arena locked, so it waits until all threads are made. */
THREAD(statistics)
{
    pthread_barrier_wait(&all_made);
    for (;;)
        malloc_stats();
}

static ssize_t write_never(void *unused, const char *text, size_t size)
{
    pthread_barrier_wait(&arena_taken);
    STAY(pause());
    return unused && text && size;
}

/* It has the contents of a semaphore with one waiter, but is the program's own. */
THREAD(lookalike)
{
    STAY(syscall(SYS_futex, &own_word[8], FUTEX_WAIT_BITSET_PRIVATE | FUTEX_CLOCK_REALTIME, 0, NULL,
                 NULL, FUTEX_BITSET_MATCH_ANY));
}

static void rest_in_once(void)
{
    START(once), START(trim);
    START(statistics);
    pthread_barrier_wait(&all_made);
    say_ready();
    STAY(pause());
}

static void play_held(void)
{
    init_mutex(&inheriting_lock, pthread_mutexattr_setprotocol, PTHREAD_PRIO_INHERIT);
    pthread_barrier_init(&never_full, NULL, 2);
    pthread_mutex_lock(&timed_lock);
    pthread_mutex_lock(&inheriting_lock);
    pthread_rwlock_rdlock(&being_read);
    pthread_rwlock_wrlock(&being_written);
    flockfile(stdout);
    setvbuf(stdout, NULL, _IONBF, 0);
    pthread_barrier_init(&all_made, NULL, 2);
    pthread_barrier_init(&arena_taken, NULL, 2);
    stderr = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_never});
    setvbuf(stderr, NULL, _IONBF, 0);
    START(mutex_timed), START(inheriting), START(behind_reader), START(read_timed);
    START(write_timed), START(barrier), START(print), START(lookalike);
    pthread_once(&set_up, rest_in_once);
}

/* crowd */

THREAD(brief)
{
    sink++;
}

THREAD(rival)
{
    for (unsigned turn = 0;; turn++) {
        pthread_mutex_lock(&plain_a);
        (turn % 3 ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&rw_a);
        pthread_mutex_unlock(&plain_a);
        flockfile(stream_a);
        pthread_rwlock_unlock(&rw_a);
        pthread_join(START(brief), NULL);
        funlockfile(stream_a);
        /* The other order, but never while it holds the first. */
        pthread_rwlock_wrlock(&rw_a);
        pthread_rwlock_unlock(&rw_a);
        fputs("text", stream_a);
    }
}

static void play_crowd(void)
{
    stream_a = fopen("/dev/null", "w");
    for (int i = 0; i < 12; i++)
        START(rival);
}

/* copy */

THREAD(copy)
{
    static char block[1 << 20];
    int zero = open("/dev/zero", O_RDONLY), random = open("/dev/urandom", O_WRONLY);
    for (;;) {
        for (int i = 0; i < 40; i++)
            sink = read(zero, block, sizeof(block));
        sink = write(random, block, sizeof(block));
    }
}

/* The vDSO, which the C library calls without entering the kernel. */
THREAD(clock)
{
    STAY(clock_gettime(CLOCK_MONOTONIC, &(struct timespec){0}));
}

int main(int argc, char **argv)
{
    if (argc != 2 || pipe(silent_pipe) || socketpair(AF_UNIX, SOCK_STREAM, 0, silent_socket))
        return 2;
    next_year.tv_sec = time(NULL) + 365 * 24 * 3600;
    if (strcmp(argv[1], "idle") == 0)
        play_idle();
    else if (strcmp(argv[1], "knots") == 0)
        play_knots();
    else if (strcmp(argv[1], "held") == 0)
        play_held();
    else if (strcmp(argv[1], "crowd") == 0)
        play_crowd();
    else if (strcmp(argv[1], "lookalike") == 0)
        START(lookalike);
    else if (strcmp(argv[1], "clock") == 0)
        START(clock);
    else
        START(copy);
    say_ready();
    STAY(pause());
}
