/*
 * Has eight busy threads. On each line of input, a child attaches to all of them, as a crash
 * handler or LeakSanitizer does, and the answer is the number of threads that it was refused.
 */
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target.h"

#define THREADS 8

static pthread_barrier_t started;

static NOINLINE void *spin(void *tid)
{
    *(pid_t *)tid = gettid();
    pthread_barrier_wait(&started);
    for (;;)
        burn(1000);
    return NULL;
}

int main(void)
{
    static pid_t tids[THREADS];
    pthread_barrier_init(&started, NULL, THREADS + 1);
    for (int i = 0; i < THREADS; i++)
        start_thread(spin, &tids[i]);
    pthread_barrier_wait(&started);
    say_ready();
    for (;;) {
        await_line();
        pid_t child = fork();
        if (!child) {
            int refused = 0;
            for (int i = 0; i < THREADS; i++)
                refused += ptrace(PTRACE_SEIZE, tids[i], NULL, NULL) != 0;
            _exit(refused);
        }
        int status;
        REQUIRE(waitpid(child, &status, 0) == child && WIFEXITED(status));
        printf("%d\n", WEXITSTATUS(status));
        fflush(stdout);
    }
}
