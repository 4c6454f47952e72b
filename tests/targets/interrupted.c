/*
 * Usage: interrupted [sandboxed] [nodefer]
 * Waits in one call after another, and a child ends each wait with a signal that has a handler. The
 * calls take turns, and so do the handlers, of which one runs on an alternate stack. With
 * "sandboxed", restart_syscall is fatal. With "nodefer", a handler does not block its signal.
 *
 * Each line of input is answered with {"CALL HANDLER": {COUNTER: N, ...}, ...}. The counters are:
 *
 *   calls       that have returned
 *   wrong       calls that gave anything but EINTR, as one with another first argument does
 *   spurious    EINTRs for which no handler ran
 *   hidden      signals that were sent during a call, and did not end it
 *   swallowed   those of them whose handler had seen the call fail already
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/futex.h>
#include <linux/seccomp.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>

#include "habits.h"

#ifdef __aarch64__
#define RESULT_IN(context) ((context)->uc_mcontext.regs[0])
#else
#define RESULT_IN(context) ((context)->uc_mcontext.gregs[REG_RAX])
#endif

#define HOUR_S 3600
#define ALTERNATE_STACK_BYTES (256 << 10)

static int quiet_epoll, ready_epoll, quiet_socket;
static sigset_t both_signals, no_signals;
static uint64_t work_rounds;

static long in_epoll_wait(void)
{
    return epoll_wait(quiet_epoll, &(struct epoll_event){0}, 1, -1);
}

/** The signals can come only during the call. */
static long in_epoll_pwait(void)
{
    pthread_sigmask(SIG_BLOCK, &both_signals, NULL);
    long result = epoll_pwait(quiet_epoll, &(struct epoll_event){0}, 1, -1, &no_signals);
    sigset_t after;
    pthread_sigmask(SIG_UNBLOCK, &both_signals, &after);
    REQUIRE(sigismember(&after, SIGUSR1) && sigismember(&after, SIGUSR2));
    return result;
}

static long in_recv(void)
{
    return recv(quiet_socket, &(char){0}, 1, 0);
}

static long in_futex(void)
{
    return syscall(SYS_futex, &(int){0}, FUTEX_WAIT_PRIVATE, 0, &(struct timespec){HOUR_S, 0});
}

static const struct {
    const char *name;
    long (*wait)(void);
} calls[] = {{"epoll_wait", in_epoll_wait},
             {"epoll_pwait", in_epoll_pwait},
             {"recv", in_recv},
             {"futex", in_futex}};

/** Round N is of case N % CASES, which has the call of half that number. Odd ones get SIGUSR2. */
#define CASES (2 * sizeof(calls) / sizeof(calls[0]))

static struct {
    atomic_long round, handled;
    atomic_int tid;
    atomic_bool saw_eintr;
    struct counters {
        atomic_long calls, wrong, spurious, hidden, swallowed;
    } cases[CASES];
} * shared;

/**
 * On aarch64 a result is in the register of the first argument. So a call that is taken to have had
 * the first argument of the return from here would succeed.
 */
static long on_signal(int number, siginfo_t *info, ucontext_t *context)
{
    shared->saw_eintr = (long)RESULT_IN(context) == -EINTR;
    shared->handled++;
    return ready_epoll;
}

static void enter_sandbox(void)
{
    struct sock_filter steps[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_restart_syscall, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog filter = {sizeof(steps) / sizeof(steps[0]), steps};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
}

static void *wait_in_turn(void *argv)
{
    name_thread("waiter");
    stack_t stack = {.ss_sp = malloc(ALTERNATE_STACK_BYTES), .ss_size = ALTERNATE_STACK_BYTES};
    REQUIRE(sigaltstack(&stack, NULL) == 0);
    if (has_word(argv, "sandboxed"))
        enter_sandbox();
    shared->tid = gettid();
    for (unsigned seed = 1;; shared->round++) {
        burn(rand_r(&seed) % work_rounds);
        long handled = shared->handled, index = shared->round % CASES;
        struct counters *counters = &shared->cases[index];
        if (calls[index / 2].wait() != -1 || errno != EINTR)
            counters->wrong++;
        else if (shared->handled == handled)
            counters->spurious++;
        counters->calls++;
    }
    return NULL;
}

static bool is_asleep(int stat_fd)
{
    char text[128] = "";
    REQUIRE(pread(stat_fd, text, sizeof(text) - 1, 0) > 0);
    return strstr(text, ") S ");
}

/** No time is measured: a waiter that sleeps on in the same round has missed its signal. */
static void send_signals(pid_t pid)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    prctl(PR_SET_TIMERSLACK, 1);
    while (!shared->tid)
        usleep(100);
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, shared->tid);
    int stat_fd = open(path, O_RDONLY);
    for (long sent = 0, last_round = -1;; usleep(20)) {
        long round = shared->round;
        if (shared->handled < sent || !is_asleep(stat_fd) || shared->round != round)
            continue;
        if (round == last_round) {
            shared->cases[round % CASES].hidden++;
            shared->cases[round % CASES].swallowed += shared->saw_eintr;
        }
        REQUIRE(tgkill(pid, shared->tid, round % 2 ? SIGUSR2 : SIGUSR1) == 0);
        sent++;
        last_round = round;
    }
}

static void prepare(int handler_flags)
{
    quiet_epoll = epoll_create1(0);
    ready_epoll = epoll_create1(0);
    struct epoll_event event = {.events = EPOLLIN};
    REQUIRE(epoll_ctl(ready_epoll, EPOLL_CTL_ADD, eventfd(1, 0), &event) == 0);
    int pair[2];
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, pair) == 0);
    quiet_socket = pair[0];
    struct timeval limit = {HOUR_S, 0};
    REQUIRE(setsockopt(quiet_socket, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) == 0);

    struct sigaction action = {.sa_sigaction = (void *)on_signal,
                               .sa_flags = SA_SIGINFO | handler_flags};
    sigaction(SIGUSR1, &action, NULL);
    action.sa_flags |= SA_ONSTACK;
    sigaction(SIGUSR2, &action, NULL);
    sigaddset(&both_signals, SIGUSR1);
    sigaddset(&both_signals, SIGUSR2);
}

int main(int argc, char **argv)
{
    shared = mmap(NULL, sizeof(*shared), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    REQUIRE(shared != MAP_FAILED);
    work_rounds = rounds_per_us() * 40;
    prepare(has_word(argv, "nodefer") ? SA_NODEFER : 0);
    pid_t pid = getpid();
    if (!fork())
        send_signals(pid);
    start_thread(wait_in_turn, argv);
    for (say_ready();; say("}")) {
        await_line();
        for (size_t i = 0; i < CASES; i++) {
            const struct counters *counters = &shared->cases[i];
            printf("%s\"%s %s\": {\"calls\": %ld, \"wrong\": %ld, \"spurious\": %ld, "
                   "\"hidden\": %ld, \"swallowed\": %ld}",
                   i ? ", " : "{", calls[i / 2].name, i % 2 ? "alternate" : "plain",
                   counters->calls, counters->wrong, counters->spurious, counters->hidden,
                   counters->swallowed);
        }
    }
}
