/*
 * Uses the malloc family on request. Each line of input names a function of the table at the end,
 * and is answered with a number. The blocks whose bytes a test counts are so large and rare that
 * each is sampled, at its own size.
 */
#include <errno.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#ifdef __GLIBC__
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <ucontext.h>
#endif

#include "target.h"

#define UNIT 65536
#define PAIRS 20000
#define CODE_BYTES 2048
#define RACERS 4
#define WRAPPED_BYTES 12000

static void *volatile escape;
static volatile size_t too_much = SIZE_MAX / 4;
static void *volatile null;
static unsigned char original_code[CODE_BYTES];
static char **arguments;

#define SITE(name, ...)                                                                            \
    NOINLINE static void *name(void)                                                               \
    {                                                                                              \
        void *block = NULL;                                                                        \
        __VA_ARGS__;                                                                               \
        return escape = block;                                                                     \
    }

SITE(by_malloc, block = malloc(UNIT))
SITE(by_calloc, block = calloc(2, UNIT))
SITE(by_realloc_of_null, block = realloc(null, 3 * UNIT))
SITE(by_posix_memalign, REQUIRE(!posix_memalign(&block, 256, 4 * UNIT)))
SITE(by_aligned_alloc, block = aligned_alloc(256, 5 * UNIT))
SITE(by_memalign, block = memalign(8, 6 * UNIT))
SITE(by_valloc, block = valloc(7 * UNIT))
SITE(before_growth, block = malloc(8 * UNIT))
SITE(by_growth, block = realloc(before_growth(), 90 * UNIT))
SITE(before_failure, block = malloc(10 * UNIT))
SITE(by_failure, REQUIRE(!realloc(before_failure(), too_much) && !(escape = malloc(too_much)) &&
                         !(escape = calloc(too_much, 8)) && posix_memalign(&block, 64, too_much)))
SITE(before_free, block = malloc(11 * UNIT))
SITE(before_shrinking, block = malloc(12 * UNIT))
SITE(by_shrinking, block = realloc(before_shrinking(), UNIT))
SITE(before_emptying, block = malloc(13 * UNIT))
SITE(in_child, block = malloc(14 * UNIT))
SITE(at_depth, block = malloc(15 * UNIT))

static void *free_block(void *block)
{
    free(block);
    return NULL;
}

static long family(void)
{
    void *(*const sites[])(void) = {
        by_malloc,   by_calloc, by_realloc_of_null, by_posix_memalign, by_aligned_alloc,
        by_memalign, by_valloc, by_growth,          by_failure,        by_shrinking,
    };
    for (size_t i = 0; i < sizeof(sites) / sizeof(sites[0]); i++)
        sites[i]();
    pthread_join(start_thread(free_block, before_free()), NULL);
    free(realloc(before_emptying(), (size_t)null));
    return 0;
}

/** Not in every C library, nor in jemalloc. */
static long pages(void)
{
#ifdef __GLIBC__
    escape = pvalloc(UNIT);
#endif
    return 0;
}

/** The CPU time of a malloc() and a free(), in nanoseconds. */
NOINLINE static long pairs(void)
{
    int64_t start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < PAIRS; i++)
        free(escape = malloc(40));
    return (read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / PAIRS;
}

static long is_patched(void)
{
    return memcmp(original_code, (const void *)malloc, CODE_BYTES) != 0;
}

/** Allocate for as long as that is probed. Answers with the CPU time that it took. */
static long spend(void)
{
    int64_t start_ns = read_clock_ns(CLOCK_THREAD_CPUTIME_ID);
    while (is_patched()) {
        for (int i = 0; i < 100; i++)
            free(escape = malloc(40));
    }
    return read_clock_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
}

/** Most of the pages of its frames are never touched. */
NOINLINE static void descend(int levels)
{
    volatile char buffer[10000];
    buffer[0] = 0;
    levels ? descend(levels - 1) : (void)at_depth();
    (void)buffer[0];
}

NOINLINE static long deep(void)
{
    descend(20);
    KEEP_FRAME();
    return 0;
}

NOINLINE static long too_deep(void)
{
    descend(40);
    KEEP_FRAME();
    return 0;
}

/** Passes blocks from thread to thread, so that addresses are reused at once. Keeps the last. */
NOINLINE static void *race(void *unused)
{
    static void *_Atomic shared;
    for (unsigned seed = (unsigned)syscall(SYS_gettid), i = 0; i < PAIRS / 4; i++) {
        free(atomic_exchange(&shared, realloc(malloc(2000), 2000 + rand_r(&seed) % 20000)));
    }
    free(atomic_exchange(&shared, NULL));
    return unused;
}

static long races(void)
{
    pthread_t threads[RACERS];
    for (int i = 0; i < RACERS; i++)
        threads[i] = start_thread(race, NULL);
    for (int i = 0; i < RACERS; i++)
        pthread_join(threads[i], NULL);
    return 0;
}

NOINLINE static void *wrapper(size_t size)
{
    void *block = malloc(size);
    REQUIRE(block);
    return block;
}

/* Only a return address further up the stack tells these apart. */
SITE(wrapped_most, block = wrapper(WRAPPED_BYTES))
SITE(wrapped_some, block = wrapper(WRAPPED_BYTES))
SITE(wrapped_little, block = wrapper(WRAPPED_BYTES))
SITE(wrapped_churn, block = wrapper(WRAPPED_BYTES))

/** Leaks 70/20/10 through one wrapper, beside a hundred times as much. Answers with the bytes. */
static long wrapped(void)
{
    const int blocks = 200;
    for (int i = 0; i < blocks; i++) {
        (i % 10 < 7 ? wrapped_most : i % 10 < 9 ? wrapped_some : wrapped_little)();
        for (int j = 0; j < 100; j++)
            free(wrapped_churn());
    }
    return (long)blocks * WRAPPED_BYTES;
}

static long status_of(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child);
    return status;
}

/** Answers once the child, which keeps allocating, has lost the breakpoint that it would hit. */
static long forks(void)
{
    pid_t child = fork();
    if (child)
        return status_of(child);
    in_child();
    const volatile unsigned char *code = (const void *)malloc;
    size_t first = 0;
    while (first < CODE_BYTES && code[first] == original_code[first])
        first++;
    while (first < CODE_BYTES && code[first] != original_code[first])
        free(escape = malloc(40));
    _exit(0);
}

static long vforks(void)
{
    pid_t child = vfork(); // NOLINT
    if (!child) {
        in_child(); // NOLINT
        _exit(0);
    }
    return status_of(child);
}

static long execs(void)
{
    return execv(arguments[0], arguments);
}

static void *serve(void *unused);

/** A child answers from here on, first with its pid. */
static long hands_over(void)
{
    pid_t child = fork();
    if (child)
        _exit(status_of(child) != 0);
    return getpid();
}

static long leaves(void)
{
    start_thread(serve, NULL);
    say("0");
    pthread_exit(NULL);
}

#ifdef __GLIBC__
static volatile long traces, cut_traces;
static void *outermost;

static void trace(int signal)
{
    (void)signal;
    void *frames[64];
    // NOLINTNEXTLINE(bugprone-signal-handler): its first call, outside, has loaded libgcc
    cut_traces += frames[backtrace(frames, 64) - 1] != outermost;
    traces++;
}

/** How many backtraces from signals that interrupt the allocator fail to reach the end. */
static long signals(void)
{
    void *frames[64];
    outermost = frames[backtrace(frames, 64) - 1];
    signal(SIGALRM, trace);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 2000}, {0, 2000}}, NULL);
    while (traces < 100) {
        void *block;
        REQUIRE(!posix_memalign(&block, 64, 40));
        free(block);
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    return cut_traces;
}

NOINLINE static void coroutine(void)
{
    escape = malloc(UNIT);
}

static long switches(void)
{
    static char stack[UNIT];
    ucontext_t outer, inner;
    getcontext(&inner);
    inner.uc_stack = (stack_t){.ss_sp = stack, .ss_size = sizeof(stack)};
    inner.uc_link = &outer;
    makecontext(&inner, coroutine, 0);
    return swapcontext(&outer, &inner);
}

/** From now on, die of the system calls that some kernels make a probed process use. */
static long sandbox(void)
{
    enum {
        URETPROBE = 335,
        UPROBE = 336
    };
    struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),     BPF_JUMP(BPF_JMP | BPF_JEQ, URETPROBE, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ, UPROBE, 1, 0), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET, SECCOMP_RET_KILL),
    };
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
                 &(struct sock_fprog){sizeof(code) / sizeof(code[0]), code});
}
#endif

#define COMMAND(name)                                                                              \
    {                                                                                              \
#name "\n", name                                                                           \
    }

static void *serve(void *unused)
{
    static const struct {
        const char *line;
        long (*run)(void);
    } commands[] = {
        COMMAND(family),  COMMAND(pages),    COMMAND(pairs),   COMMAND(is_patched), COMMAND(spend),
        COMMAND(deep),    COMMAND(too_deep), COMMAND(races),   COMMAND(forks),      COMMAND(vforks),
        COMMAND(execs),   COMMAND(leaves),   COMMAND(wrapped), COMMAND(hands_over),
#ifdef __GLIBC__
        COMMAND(signals), COMMAND(switches), COMMAND(sandbox),
#endif
    };
    for (char line[64]; fgets(line, sizeof(line), stdin); fflush(stdout)) {
        for (size_t i = 0; i < sizeof(commands) / sizeof(commands[0]); i++) {
            if (strcmp(line, commands[i].line) == 0)
                printf("%ld\n", commands[i].run());
        }
    }
    exit(0);
    return unused;
}

int main(int argc, char **argv)
{
    (void)argc;
    arguments = argv;
    memcpy(original_code, (const void *)malloc, CODE_BYTES);
    say_ready();
    serve(NULL);
}
