/*
 * Usage: shapes NAME...
 * One thread for each named shape of stack. Every function that belongs in a stack starts with in_.
 */
#include <alloca.h>
#include <poll.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/epoll.h>
#include <ucontext.h>

#include "target.h"

#define STACK_BYTES (1 << 20)
#define RECURSION_DEPTH 5000
#define USE(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

static atomic_int arrived;
static volatile int forever = 1;
static volatile size_t unknown_size = 3000;

static NOINLINE void in_spin(void)
{
    arrived++;
    while (forever)
        burn(1000);
}

static NOINLINE void *in_plain(void *unused)
{
    in_spin();
    KEEP_FRAME();
    return unused;
}

/** Leaves whole frames, with their links, where the next callee's buffer will be. */
static NOINLINE void in_stale(int depth)
{
    USE(__builtin_frame_address(0));
    if (depth)
        in_stale(depth - 1);
    KEEP_FRAME();
}

static NOINLINE void in_poll(void)
{
    struct epoll_event events[200];
    int fd = epoll_create1(0);
    arrived++;
    while (forever)
        epoll_wait(fd, events, 200, -1);
}

static NOINLINE void *in_epoll(void *unused)
{
    in_stale(60);
    in_poll();
    KEEP_FRAME();
    return unused;
}

static NOINLINE void *in_condition(void *unused)
{
    static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
    static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
    pthread_mutex_lock(&mutex);
    arrived++;
    while (forever)
        pthread_cond_wait(&condition, &mutex);
    return unused;
}

static NOINLINE void in_handler(int number)
{
    (void)number;
    in_spin(); // NOLINT(bugprone-signal-handler)
    KEEP_FRAME();
}

static NOINLINE void in_raise(int number, int flags)
{
    sigaction(number, &(struct sigaction){.sa_handler = in_handler, .sa_flags = flags}, NULL);
    raise(number);
    KEEP_FRAME();
}

static NOINLINE void *in_signal(void *unused)
{
    in_raise(SIGUSR1, 0);
    KEEP_FRAME();
    return unused;
}

static NOINLINE void *in_altstack(void *unused)
{
    static char stack[STACK_BYTES];
    REQUIRE(sigaltstack(&(stack_t){.ss_sp = stack, .ss_size = sizeof(stack)}, NULL) == 0);
    in_raise(SIGUSR2, SA_ONSTACK);
    KEEP_FRAME();
    return unused;
}

static NOINLINE void *in_plt(void *unused)
{
    arrived++;
    while (forever)
        USE(pthread_getspecific(0));
    return unused;
}

/** The PLT entry of getppid(), and the slot through which it jumps. */
static char *find_plt_entry(char **slot_ret)
{
    char *entry;
#if defined(__x86_64__)
    __asm__("lea getppid@PLT(%%rip), %0" : "=r"(entry));
    char *jump = memmem(entry, 8, "\xff\x25", 2); /* jmp *slot(%rip) */
    REQUIRE(jump);
    int32_t distance;
    memcpy(&distance, jump + 2, sizeof(distance));
    *slot_ret = jump + 6 + distance;
#elif defined(__aarch64__)
    int32_t *code;
    __asm__("adr %0, 1f; b 2f; 1: b getppid; 2:" : "=r"(code));
    code += (int32_t)((uint32_t)*code << 6) >> 6;
    entry = (char *)code;
    code += *code == (int32_t)0xd503245f; /* bti c, and then adrp and ldr */
    intptr_t pages = ((int32_t)((uint32_t)code[0] << 8) >> 11 & ~3) | (code[0] >> 29 & 3);
    *slot_ret = (char *)((intptr_t)code & -4096) + pages * 4096 + (code[1] >> 10 & 0xfff) * 8L;
#endif
    return entry;
}

/** Some processors take no interrupt at a PLT entry's jump, so this one's is led back to itself. */
static NOINLINE void *in_plt_loop(void *unused)
{
    char *slot, *entry = find_plt_entry(&slot);
    memcpy(slot, &entry, sizeof(entry));
    arrived++;
    USE(getppid());
    return unused;
}

static NOINLINE void *in_vdso(void *unused)
{
    arrived++;
    for (struct timespec time; forever;)
        clock_gettime(CLOCK_MONOTONIC, &time);
    return unused;
}

static NOINLINE void in_realigned(void)
{
    _Alignas(256) char aligned[256];
    USE(aligned);
    USE(alloca(unknown_size));
    in_spin();
    KEEP_FRAME();
}

static NOINLINE void *in_alloca(void *unused)
{
    USE(alloca(unknown_size));
    in_realigned();
    KEEP_FRAME();
    return unused;
}

static NOINLINE _Noreturn void in_never(void)
{
    in_spin();
    abort();
}

/** Its return address is the first byte after its end. */
static NOINLINE void *in_noreturn(void *unused)
{
    (void)unused;
    in_never();
}

static NOINLINE void in_recurse(int depth)
{
    char local[64];
    USE(local);
    if (depth > 1)
        in_recurse(depth - 1);
    else
        in_spin();
    KEEP_FRAME();
}

static NOINLINE void *in_deep(void *unused)
{
    in_recurse(RECURSION_DEPTH);
    KEEP_FRAME();
    return unused;
}

static NOINLINE int in_compare(const void *a, const void *b)
{
    in_spin();
    return *(const int *)a - *(const int *)b;
}

static NOINLINE void *in_callback(void *unused)
{
    int numbers[] = {3, 1, 2, 5, 4};
    qsort(numbers, 5, sizeof(*numbers), in_compare);
    KEEP_FRAME();
    return unused;
}

#ifdef __GLIBC__
static NOINLINE void in_body(void)
{
    in_spin();
    KEEP_FRAME();
}

static NOINLINE void *in_coroutine(void *unused)
{
    static ucontext_t outside, inside;
    getcontext(&inside);
    inside.uc_stack = (stack_t){.ss_sp = malloc(STACK_BYTES), .ss_size = STACK_BYTES};
    makecontext(&inside, in_body, 0);
    swapcontext(&outside, &inside);
    return unused;
}
#endif

/** Overwrites its own return address with @address. */
static NOINLINE void in_vandal(uintptr_t address)
{
    ((volatile uintptr_t *)__builtin_frame_address(0))[1] = address;
    in_spin();
    KEEP_FRAME();
}

static NOINLINE void *in_smashed(void *unused)
{
    in_vandal(0x4141414141414141);
    KEEP_FRAME();
    return unused;
}

static NOINLINE void *in_misled(void *unused)
{
    in_vandal((uintptr_t)in_recurse + 1);
    KEEP_FRAME();
    return unused;
}

/** Waits in a frame whose size only its frame pointer knows, with stale frames inside it. */
static NOINLINE void in_variable(void)
{
    struct epoll_event *events = alloca(unknown_size);
    int fd = epoll_create1(0);
    arrived++;
    while (forever)
        epoll_wait(fd, events, 1, -1);
}

static NOINLINE void *in_unknowable(void *unused)
{
    in_stale(60);
    in_variable();
    KEEP_FRAME();
    return unused;
}

/** Likewise, but in a call that a stop leaves alone, so that the frame pointer can be fetched. */
static NOINLINE void *in_dozing(void *unused)
{
    USE(alloca(unknown_size));
    arrived++;
    while (forever)
        poll(NULL, 0, -1);
    return unused;
}

static const struct shape {
    const char *name;
    void *(*run)(void *);
} shapes[] = {
    {"plain", in_plain},         {"epoll", in_epoll},           {"condition", in_condition},
    {"signal", in_signal},       {"altstack", in_altstack},     {"plt", in_plt},
    {"vdso", in_vdso},           {"alloca", in_alloca},         {"noreturn", in_noreturn},
    {"deep", in_deep},           {"callback", in_callback},     {"smashed", in_smashed},
    {"misled", in_misled},       {"unknowable", in_unknowable}, {"dozing", in_dozing},
    {"plt_loop", in_plt_loop},
#ifdef __GLIBC__
    {"coroutine", in_coroutine},
#endif
};

static NOINLINE void in_main(void)
{
    say_ready();
    await_line();
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    pthread_key_t key;
    pthread_key_create(&key, NULL);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_BYTES);
    for (int i = 1; i < argc; i++) {
        const struct shape *shape = shapes, *end = shapes + sizeof(shapes) / sizeof(*shapes);
        while (shape < end && strcmp(shape->name, argv[i]) != 0)
            shape++;
        REQUIRE(shape < end);
        /* A new thread takes its name from its creator. */
        name_thread(shape->name);
        pthread_t thread;
        REQUIRE(pthread_create(&thread, &attributes, shape->run, NULL) == 0);
    }
    name_thread("main");
    while (arrived < argc - 1)
        sched_yield();
    in_main();
    return 0;
}
