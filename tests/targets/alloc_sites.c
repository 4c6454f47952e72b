/*
 * Three functions allocate 70, 20 and 10 percent of the bytes, and a fourth only burns CPU time.
 * Usage: alloc_sites HOW SIZE_70 SIZE_20 SIZE_10 ROUNDS, with the size of each one's blocks.
 * With 0 rounds it says "ready", and each line gives a number of rounds.
 */
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <malloc.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "target.h"

#define ROUND_BYTES 40000000L
#define COROUTINE_STACK_BYTES 65536

static long sizes[3], rounds;
static const char *how;

#ifndef VARIABLES_BYTES
#define VARIABLES_BYTES 1
#endif
static __thread volatile char variables[VARIABLES_BYTES];

static inline __attribute__((always_inline)) void allocate(long bytes, long size)
{
    while (bytes > 0) {
        void *volatile block = malloc(size);
        bytes -= (long)malloc_usable_size(block);
        free(block);
    }
}

static NOINLINE void site_70(void)
{
    allocate(ROUND_BYTES / 10 * 7, sizes[0]);
}

static NOINLINE void site_20(void)
{
    allocate(ROUND_BYTES / 10 * 2, sizes[1]);
}

static NOINLINE void site_10(void)
{
    allocate(ROUND_BYTES / 10, sizes[2]);
}

static NOINLINE void only_burns(void)
{
    burn(2000000);
}

static NOINLINE void run_rounds(void)
{
    for (long i = 0; i < rounds; i++) {
        site_70();
        only_burns();
        site_20();
        site_10();
    }
}

static void *run_thread(void *unused)
{
    /* In a sandbox, more than a page is copied only from a stack whose end is known. */
    volatile char ballast[strstr(how, "sandbox") ? 8192 : 1];
    ballast[0] = variables[0];
    run_rounds();
    variables[0] = ballast[0];
    return unused;
}

static void run_in_short_threads(void)
{
    long threads = rounds;
    for (rounds = 1; threads; threads--)
        pthread_join(start_thread(run_thread, NULL), NULL);
}

/** The stack ends at a page that cannot be read, as does any that a careless copy overruns. */
static void run_coroutine(void)
{
    size_t page = (size_t)getpagesize();
    char *stack = mmap(NULL, COROUTINE_STACK_BYTES + page, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(stack + COROUTINE_STACK_BYTES, page, PROT_NONE) == 0);
    ucontext_t caller, coroutine;
    getcontext(&coroutine);
    coroutine.uc_stack = (stack_t){.ss_sp = stack, .ss_size = COROUTINE_STACK_BYTES};
    coroutine.uc_link = &caller;
    makecontext(&coroutine, run_rounds, 0);
    swapcontext(&caller, &coroutine);
}

static void enter_sandbox(void)
{
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_process_vm_readv, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof(filter) / sizeof(*filter), filter};
    REQUIRE(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
    REQUIRE(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0);
}

static void run(void)
{
    if (strstr(how, "coroutine"))
        run_coroutine();
    else if (strstr(how, "churn"))
        run_in_short_threads();
    else if (strstr(how, "thread"))
        pthread_join(start_thread(run_thread, NULL), NULL);
    else
        run_rounds();
    KEEP_FRAME();
}

/** Like a daemon: the child does the work, and has closed every descriptor that it can spare. */
static void daemonize(void)
{
    if (fork()) {
        wait(NULL);
        _exit(0);
    }
    for (int fd = 3; fd < 1024; fd++)
        close(fd);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 6);
    how = argv[1];
    for (int i = 0; i < 3; i++)
        sizes[i] = atol(argv[2 + i]);
    rounds = atol(argv[5]);
    if (strstr(how, "daemon"))
        daemonize();
    if (strstr(how, "sandbox"))
        enter_sandbox();
    if (rounds) {
        run();
        return 0;
    }
    say_ready();
    while (scanf("%ld", &rounds) == 1) {
        run();
        say("{}");
    }
    return 0;
}
