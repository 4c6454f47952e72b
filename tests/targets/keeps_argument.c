/* Exits with 0 if this kernel shows a tracer the first argument of a call that its stop has ended.
 */
#include <elf.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/epoll.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "target.h"

/** The number of the call that @pid is in, or -1. */
static long read_call(pid_t pid, unsigned long *first_ret)
{
    char path[40], text[256] = "", *rest;
    snprintf(path, sizeof(path), "/proc/%d/syscall", pid);
    FILE *file = fopen(path, "r");
    REQUIRE(file && fgets(text, sizeof(text), file));
    fclose(file);
    long number = strtol(text, &rest, 10);
    *first_ret = strtoul(rest, NULL, 16);
    return rest == text ? -1 : number;
}

int main(void)
{
    int poller = epoll_create1(0), number = SYS_epoll_pwait;
    unsigned long first;
    pid_t pid = fork();
    if (!pid)
        return epoll_pwait(poller, &(struct epoll_event){0}, 1, -1, NULL);
    while (read_call(pid, &first) != number)
        usleep(1000);
    REQUIRE(!ptrace(PTRACE_SEIZE, pid, 0, 0) && !ptrace(PTRACE_INTERRUPT, pid, 0, 0) &&
            waitpid(pid, NULL, 0) == pid);
    /* Only aarch64 has that set, and has forgotten the call without it. */
    ptrace(PTRACE_SETREGSET, pid, NT_ARM_SYSTEM_CALL, &(struct iovec){&number, sizeof(number)});
    bool is_kept = read_call(pid, &first) == number && first == (unsigned long)poller;
    kill(pid, SIGKILL);
    return !is_kept;
}
