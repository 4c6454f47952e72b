/*
 * Usage: calls [WORD...]
 * Runs through the table of system calls in calls/, and compares each result with the one that the
 * same call gave before "ready", when nothing was sampling it. The words are:
 *
 *   threads     a thread for each row, two of them at work at a time; otherwise one for all in turn
 *   deep        a deep stack, and about 0.2 ms of work before each call
 *   busy        about 2 ms of work before each call
 *   blocked     every signal is blocked, as far as libc lets a program do that
 *   sealed      every signal is blocked, libc's own too
 *   handler     SIGURG has a handler that counts
 *
 * It says: ready {"rows": [ROW...], "missing": {ROW: ERROR}}
 * The missing rows are those whose call this kernel lacks or forbids. Each line of input, of the
 * form "MILLISECONDS ROW...", repeats each of those rows for that long, and is answered with:
 *
 *   {"handled": N, "pending": MASK,
 *    "rows": {ROW: {"tid": N, "calls": N, "disturbed": N, "expected": N, "got": N}}}
 *
 * The mask has each signal that was ever found pending after a row.
 */
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/syscall.h>

#include "calls/files.h"
#include "calls/process.h"
#include "calls/sockets.h"
#include "calls/waits.h"
#include "habits.h"

#define MAX_ROWS 128
#define UNSAMPLED_CALLS 3
#define LEAST_CALLS 2
/** More would leave each row so little of a core that it is hardly ever sampled on one. */
#define ROWS_AT_ONCE 2

struct worker {
    sem_t start;
    struct job *job;
    pid_t tid;
};

/** A row, and how it fared in the last round. */
static struct job {
    const struct row *row;
    struct kit kit;
    struct worker *worker;
    int missing_errno;
    long calls, disturbed, odd_result;
} jobs[MAX_ROWS];

static struct worker workers[MAX_ROWS];
static sem_t idle_workers;
static int64_t slice_ns;
static uint64_t mean_work_rounds;
static bool is_deep, is_sealed;
static atomic_long handled;
static _Atomic uint64_t pending;

static void compute(void)
{
    /* Of random length, so that a stop may be due at any distance from the call. */
    static __thread unsigned seed;
    if (mean_work_rounds)
        burn(rand_r(&seed) % (2 * mean_work_rounds));
}

static void run_unsampled(struct job *job)
{
    const struct row *row = job->row;
    for (int i = 0; i < UNSAMPLED_CALLS; i++) {
        long result = row->call(&job->kit);
        if (result == row->expected)
            continue;
        if (i == 0 &&
            (result == -ENOSYS || result == -EINVAL || result == -EOPNOTSUPP || result == -EPERM)) {
            job->missing_errno = -result;
            return;
        }
        fprintf(stderr, "unsampled, %s gives %ld and not %ld\n", row->name, result, row->expected);
        exit(99);
    }
}

static void repeat(void *argument)
{
    struct job *job = argument;
    job->calls = job->disturbed = 0;
    job->odd_result = job->row->expected;
    for (int64_t end_ns = now_ns() + slice_ns; job->calls < LEAST_CALLS || now_ns() < end_ns;) {
        long result = job->row->call(&job->kit);
        job->calls++;
        if (result != job->row->expected) {
            job->disturbed++;
            job->odd_result = result;
        }
    }
    uint64_t signals;
    REQUIRE(syscall(SYS_rt_sigpending, &signals, sizeof(signals)) == 0);
    pending |= signals;
}

static void wait_for(sem_t *semaphore)
{
    while (sem_wait(semaphore))
        REQUIRE(errno == EINTR);
}

static void *work(void *argument)
{
    struct worker *worker = argument;
    worker->tid = gettid();
    if (is_sealed)
        REQUIRE(syscall(SYS_rt_sigprocmask, SIG_BLOCK, &(uint64_t){UINT64_MAX}, NULL, 8) == 0);
    for (;;) {
        sem_post(&idle_workers);
        wait_for(&worker->start);
        under_alloca(is_deep, repeat, worker->job);
    }
    return NULL;
}

static void start_worker(struct worker *worker)
{
    sem_init(&worker->start, 0, 0);
    start_thread(work, worker);
    wait_for(&idle_workers);
}

static struct job *job_named(const char *name)
{
    struct job *job = jobs;
    while (job->row && strcmp(job->row->name, name) != 0)
        job++;
    REQUIRE(job->row && !job->missing_errno);
    return job;
}

static void run_round(char *request, int at_once)
{
    struct job *chosen[MAX_ROWS];
    int count = 0;
    slice_ns = strtol(request, &request, 10) * 1000000;
    for (char *name; (name = strtok(count ? NULL : request, " \n")); count++) {
        REQUIRE(count < MAX_ROWS);
        chosen[count] = job_named(name);
    }
    for (int started = 0, ended = 0; ended < count; ended++) {
        for (; started < count && started < ended + at_once; started++) {
            chosen[started]->worker->job = chosen[started];
            sem_post(&chosen[started]->worker->start);
        }
        wait_for(&idle_workers);
    }
    printf("{\"handled\": %ld, \"pending\": %llu, \"rows\": {", (long)handled,
           (unsigned long long)pending);
    for (int i = 0; i < count; i++) {
        const struct job *job = chosen[i];
        printf("%s\"%s\": {\"tid\": %d, \"calls\": %ld, \"disturbed\": %ld, \"expected\": %ld, "
               "\"got\": %ld}",
               i ? ", " : "", job->row->name, job->worker->tid, job->calls, job->disturbed,
               job->row->expected, job->odd_result);
    }
    say("}}");
}

static void announce_rows(void)
{
    const char *separator = "";
    printf("ready {\"rows\": [");
    for (const struct job *job = jobs; job->row; job++) {
        if (!job->missing_errno) {
            printf("%s\"%s\"", separator, job->row->name);
            separator = ", ";
        }
    }
    separator = "";
    printf("], \"missing\": {");
    for (const struct job *job = jobs; job->row; job++) {
        if (job->missing_errno) {
            printf("%s\"%s\": \"%s\"", separator, job->row->name, strerror(job->missing_errno));
            separator = ", ";
        }
    }
    say("}}");
}

static void count_signal(int number)
{
    handled++;
}

int main(int argc, char **argv)
{
    int job_count = __stop_rows - __start_rows;
    REQUIRE(job_count < MAX_ROWS);
    for (int i = 0; i < job_count; i++) {
        jobs[i].row = __start_rows[i];
        jobs[i].row->prepare(&jobs[i].kit);
        run_unsampled(&jobs[i]);
    }

    bool has_threads = has_word(argv, "threads");
    is_deep = has_word(argv, "deep");
    is_sealed = has_word(argv, "sealed");
    mean_work_rounds = rounds_per_us() * (has_word(argv, "busy") ? 2000 : is_deep ? 200 : 0);
    if (has_word(argv, "handler"))
        sigaction(SIGURG, &(struct sigaction){.sa_handler = count_signal}, NULL);
    if (has_word(argv, "blocked") || is_sealed) {
        sigset_t all;
        sigfillset(&all);
        pthread_sigmask(SIG_BLOCK, &all, NULL);
    }
    sem_init(&idle_workers, 0, 0);
    for (int i = 0; i < job_count; i++) {
        jobs[i].worker = &workers[has_threads ? i : 0];
        if (!jobs[i].worker->tid)
            start_worker(jobs[i].worker);
    }

    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    announce_rows();
    for (char request[4096]; fgets(request, sizeof(request), stdin);)
        run_round(request, has_threads ? ROWS_AT_ONCE : 1);
    _exit(0);
}
