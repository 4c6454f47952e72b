/*
 * Usage: guarded undumpable | set-user-id | zombie | traced-main | traced-thread
 * Puts itself or a child out of reach, and prints "ready" with the pid and the thread concerned.
 */
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "target.h"

static int channel[2];

static void *announce_and_rest(void *unused)
{
    pid_t tid = gettid();
    REQUIRE(write(channel[1], &tid, sizeof(tid)) == sizeof(tid));
    for (;;)
        pause();
    return unused;
}

static pid_t start_child(pid_t *thread_ret)
{
    REQUIRE(pipe(channel) == 0);
    pid_t child = fork();
    if (!child) {
        prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
        pthread_join(start_thread(announce_and_rest, NULL), NULL);
    }
    REQUIRE(read(channel[0], thread_ret, sizeof(*thread_ret)) == sizeof(*thread_ret));
    return child;
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    pid_t pid = getpid(), tid = pid;
    if (strcmp(argv[1], "undumpable") == 0) {
        REQUIRE(prctl(PR_SET_DUMPABLE, 0) == 0);
    } else if (strcmp(argv[1], "set-user-id") == 0) {
        REQUIRE(setresgid(65534, 65534, 65534) == 0 && setresuid(65534, 0, 0) == 0);
    } else if (strcmp(argv[1], "zombie") == 0) {
        if (!(pid = fork()))
            _exit(0);
        REQUIRE(waitid(P_PID, pid, &(siginfo_t){0}, WEXITED | WNOWAIT) == 0);
    } else {
        pid = start_child(&tid);
        tid = strcmp(argv[1], "traced-main") == 0 ? pid : tid;
        REQUIRE(ptrace(PTRACE_SEIZE, tid, 0, 0) == 0);
    }
    printf("ready %d %d\n", pid, tid);
    fflush(stdout);
    await_line();
}
