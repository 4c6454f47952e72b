/*
 * A server whose thread "server" works a tenth of the time, until a line of input brings trouble:
 *   calm MS      none yet
 *   burst MS     it runs in rehash_table() that long
 *   stall MS     the main thread holds the lock that it needs
 *   flock MS     the main thread holds a file lock that it needs
 *   crowd MS     two more threads each work half of that time
 *   grow MIB     the main thread touches that much memory, and keeps it
 *   deadlock     the two threads wait for each other
 *   churn        threads and children come and go from now on
 * The answer, when it is over, says when it began and ended, in nanoseconds since the epoch. The
 * last two are answered at once.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "target.h"

#define MS INT64_C(1000000)

pthread_mutex_t table_lock = PTHREAD_MUTEX_INITIALIZER, log_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic int64_t burst_ns, began_ns, ended_ns;
static atomic_bool wants_file, wants_both;
static sem_t answered;
static int files[2];

static inline __attribute__((always_inline)) void work_for(clockid_t clock, int64_t ns)
{
    for (int64_t end_ns = read_clock_ns(clock) + ns; read_clock_ns(clock) < end_ns;)
        burn(20000);
}

static NOINLINE void rehash_table(int64_t ns)
{
    began_ns = read_clock_ns(CLOCK_REALTIME);
    work_for(CLOCK_MONOTONIC, ns);
    ended_ns = read_clock_ns(CLOCK_REALTIME);
}

static NOINLINE void serve(void)
{
    work_for(CLOCK_THREAD_CPUTIME_ID, MS / 2);
}

static NOINLINE void look_up(void)
{
    pthread_mutex_lock(&table_lock);
    if (wants_both) {
        sem_post(&answered);
        pthread_mutex_lock(&log_lock);
    }
    pthread_mutex_unlock(&table_lock);
    if (atomic_exchange(&wants_file, false))
        REQUIRE(flock(files[1], LOCK_EX) == 0 && flock(files[1], LOCK_UN) == 0);
}

static NOINLINE void *server(void *unused)
{
    name_thread("server");
    sem_post(&answered);
    for (;;) {
        look_up();
        serve();
        usleep(4500);
        if (burst_ns) {
            rehash_table(atomic_exchange(&burst_ns, 0));
            sem_post(&answered);
        }
    }
    return unused;
}

static NOINLINE void *helper(void *milliseconds)
{
    name_thread("helper");
    for (int64_t end_ns = now_ns() + (intptr_t)milliseconds * MS; now_ns() < end_ns; usleep(2000))
        work_for(CLOCK_THREAD_CPUTIME_ID, 2 * MS);
    return NULL;
}

static NOINLINE void *churn(void *unused)
{
    for (;;) {
        pid_t child = fork();
        if (!child) {
            execlp("sleep", "sleep", "0.03", NULL);
            _exit(1);
        }
        pthread_t threads[4];
        for (int i = 0; i < 4; i++)
            threads[i] = start_thread(helper, (void *)3);
        for (int i = 0; i < 4; i++)
            pthread_join(threads[i], NULL);
        waitpid(child, NULL, 0);
    }
    return unused;
}

static void answer(void)
{
    printf("{\"began\": %" PRId64 ", \"ended\": %" PRId64 "}\n", began_ns, ended_ns);
    fflush(stdout);
}

static NOINLINE void reload_config(long milliseconds)
{
    pthread_mutex_lock(&table_lock);
    usleep(milliseconds * 1000);
    pthread_mutex_unlock(&table_lock);
}

static NOINLINE void embrace(void)
{
    pthread_mutex_lock(&log_lock);
    wants_both = true;
    sem_wait(&answered);
    answer();
    pthread_mutex_lock(&table_lock);
}

static void cause(const char *trouble, long amount)
{
    if (strcmp(trouble, "calm") == 0) {
        usleep(amount * 1000);
    } else if (strcmp(trouble, "stall") == 0) {
        reload_config(amount);
    } else if (strcmp(trouble, "flock") == 0) {
        REQUIRE(flock(files[0], LOCK_EX) == 0);
        wants_file = true;
        usleep(amount * 1000);
        REQUIRE(flock(files[0], LOCK_UN) == 0);
    } else if (strcmp(trouble, "crowd") == 0) {
        pthread_t first = start_thread(helper, (void *)amount);
        pthread_join(start_thread(helper, (void *)amount), NULL);
        pthread_join(first, NULL);
    } else if (strcmp(trouble, "grow") == 0) {
        REQUIRE(mmap(NULL, amount << 20, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0) != MAP_FAILED);
    } else if (strcmp(trouble, "deadlock") == 0) {
        embrace();
    } else {
        REQUIRE(strcmp(trouble, "churn") == 0);
        start_thread(churn, NULL);
    }
}

int main(void)
{
    char line[64];
    files[0] = memfd_create("lock", MFD_CLOEXEC);
    snprintf(line, sizeof(line), "/proc/self/fd/%d", files[0]);
    files[1] = open(line, O_RDONLY | O_CLOEXEC);
    sem_init(&answered, 0, 0);
    start_thread(server, NULL);
    sem_wait(&answered);
    say_ready();
    while (fgets(line, sizeof(line), stdin)) {
        size_t length = strcspn(line, " \n");
        long amount = strtol(line + length, NULL, 10);
        line[length] = '\0';
        began_ns = read_clock_ns(CLOCK_REALTIME);
        if (strcmp(line, "burst") == 0) {
            burst_ns = amount * MS;
            sem_wait(&answered);
        } else {
            cause(line, amount);
            ended_ns = read_clock_ns(CLOCK_REALTIME);
        }
        answer();
    }
    _exit(0);
}
