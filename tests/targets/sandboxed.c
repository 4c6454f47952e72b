/*
 * Usage: sandboxed looping|asleep [deep]
 * An event loop whose seccomp filter allows just the calls that it makes. So it dies of the
 * restart_syscall by which the kernel resumes an interrupted poll. It is either in and out of poll
 * all the time, or asleep in it under a frame that only its frame pointer can unwind. It answers
 * each line of input with the number of its polls so far.
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stddef.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "habits.h"

#define ALLOW(number)                                                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static uint64_t work_rounds;
static int timeout_ms;

static void enter_sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        ALLOW(SYS_poll),
        ALLOW(SYS_read),
        ALLOW(SYS_write),
        ALLOW(SYS_exit_group),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static NOINLINE void serve(void *unused)
{
    char text[32];
    unsigned seed = 1;
    REQUIRE(write(STDOUT_FILENO, "ready\n", 6) == 6);
    for (long polls = 1;; polls++) {
        burn(rand_r(&seed) % work_rounds);
        int events = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, timeout_ms);
        REQUIRE(events >= 0);
        if (!events)
            continue;
        if (read(STDIN_FILENO, text, 1) != 1)
            _exit(0);
        REQUIRE(write(STDOUT_FILENO, text, snprintf(text, sizeof(text), "%ld\n", polls)) > 0);
    }
}

int main(int argc, char **argv)
{
    bool is_deep = has_word(argv, "deep");
    timeout_ms = has_word(argv, "asleep") ? 3600000 : 1;
    work_rounds = rounds_per_us() * (is_deep ? 400 : 40);
    /* A death leaves no core behind. */
    REQUIRE(setrlimit(RLIMIT_CORE, &(struct rlimit){0}) == 0);
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    enter_sandbox();
    under_alloca(is_deep, serve, NULL);
}
