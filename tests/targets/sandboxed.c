/*
 * Usage: sandboxed looping|asleep [deep]
 * An event loop whose seccomp filter allows just the calls that it makes. So it dies of the
 * restart_syscall by which the kernel resumes an interrupted poll. It is either in and out of poll
 * all the time, or asleep in it under a frame that only its frame pointer can unwind. It answers
 * each line of input with the number of its polls so far.
 *
 * aarch64 has only ppoll, which restarts as itself. There the loop waits on a futex instead.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>

#include "habits.h"

#define ALLOW(number)                                                                              \
    BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1), BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)

static uint64_t work_rounds;
static int timeout_ms;

#ifdef SYS_poll
#define WAITING_CALLS ALLOW(SYS_poll), ALLOW(SYS_read)

static void prepare_input(void)
{
}

static bool poll_for_line(void)
{
    int events = poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, timeout_ms);
    REQUIRE(events >= 0);
    if (events && read(STDIN_FILENO, &(char){0}, 1) != 1)
        _exit(0);
    return events;
}
#else
#define WAITING_CALLS ALLOW(SYS_futex), ALLOW(SYS_clock_nanosleep)

static atomic_int *has_line;

/** A child reads the input, outside the sandbox. */
static void prepare_input(void)
{
    has_line = mmap(NULL, sizeof(int), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(has_line != MAP_FAILED);
    pid_t parent = getpid();
    if (fork())
        return;
    close(STDOUT_FILENO);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    while (getchar() != EOF) {
        *has_line = 1;
        syscall(SYS_futex, has_line, FUTEX_WAKE, 1);
    }
    kill(parent, SIGKILL);
    _exit(0);
}

/** Not inlined, or the caller of syscall() could be told only by a stop. */
static NOINLINE bool poll_for_line(void)
{
    static unsigned turn;
    struct timespec timeout = {timeout_ms / 1000, timeout_ms % 1000 * 1000000L};
    if (!timeout.tv_sec && turn++ % 2)
        REQUIRE(clock_nanosleep(CLOCK_MONOTONIC, 0, &timeout, NULL) == 0);
    else if (syscall(SYS_futex, has_line, FUTEX_WAIT, 0, &timeout))
        REQUIRE(errno == ETIMEDOUT || errno == EAGAIN);
    return atomic_exchange(has_line, 0);
}
#endif

static void enter_sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        WAITING_CALLS,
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
        if (poll_for_line())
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
    prepare_input();
    enter_sandbox();
    under_alloca(is_deep, serve, NULL);
}
