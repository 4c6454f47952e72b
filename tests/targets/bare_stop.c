/*
 * Usage: bare_stop TID HZ SECONDS
 * The least that a ptrace sampler can do: seize, interrupt, get the registers, detach. It spins for
 * the stop, which is quicker than sleeping for it.
 */
#include <sys/ptrace.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "target.h"

int main(int argc, char **argv)
{
    REQUIRE(argc == 4);
    pid_t tid = atoi(argv[1]);
    int hz = atoi(argv[2]);
    for (int stops = hz * atoi(argv[3]); stops > 0; stops--) {
        struct user_regs_struct registers;
        usleep(1000000 / hz);
        REQUIRE(ptrace(PTRACE_SEIZE, tid, 0, 0) == 0 && ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0);
        while (waitpid(tid, NULL, __WALL | WNOHANG) == 0)
            continue;
        REQUIRE(ptrace(PTRACE_GETREGS, tid, 0, &registers) == 0);
        REQUIRE(ptrace(PTRACE_DETACH, tid, 0, 0) == 0);
    }
}
