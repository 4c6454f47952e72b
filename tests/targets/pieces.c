/*
 * Usage: pieces SWITCH LEAF PIECES CALLS
 * Recurses on PIECES further stacks, with CALLS calls of 1 KiB on each, and then pauses, polls or
 * spins, as LEAF says. The switch keeps the old stack pointer in the frame pointer ("rbp", as
 * Rust's psm does), in "rbx", or on the new stack ("slot", as corosensei does); "bare" has no CFI,
 * and with "none" -fsplit-stack is left to do it. "roam" spins on new stacks and at a new depth
 * each time. On aarch64 the first two stand for x29 and x19.
 */
#include <stdbool.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>

#include "target.h"

typedef void switcher(int piece, void (*function)(int), char *top);
switcher by_rbp, by_rbx, by_slot, by_bare;

#define BEGIN(name) ".text\n.globl " name "\n.type " name ",@function\n" name ":\n"
#define END(name) ".size " name ",.-" name "\n"

#if defined(__x86_64__)
#define SPOIL_REGISTERS "mov $1,%%ebp; mov $1,%%ebx; mov $1,%%r12d"
#define SPOILED "rbp", "rbx", "r12"
#define BY_REGISTER(name, r)                                                                       \
    BEGIN(name)                                                                                    \
    ".cfi_startproc\n push %" r "\n .cfi_def_cfa_offset 16\n .cfi_offset %" r ",-16\n"             \
    "mov %rsp,%" r "\n .cfi_def_cfa_register %" r "\n mov %rdx,%rsp\n call *%rsi\n"                \
    "mov %" r ",%rsp\n pop %" r "\n .cfi_def_cfa %rsp,8\n ret\n .cfi_endproc\n" END(name)

// clang-format off
__asm__(BY_REGISTER("by_rbp", "rbp") BY_REGISTER("by_rbx", "rbx")
        BEGIN("by_slot") ".cfi_startproc\n mov %rsp,-16(%rdx)\n lea -16(%rdx),%rsp\n"
        ".cfi_escape 0x0f,5, 0x77,0, 0x06, 0x23,8\n" /* the CFA is *rsp + 8 */
        "call *%rsi\n mov (%rsp),%rsp\n .cfi_def_cfa %rsp,8\n ret\n .cfi_endproc\n" END("by_slot")
        BEGIN("by_bare") "push %r12\n mov %rsp,%r12\n mov %rdx,%rsp\n call *%rsi\n"
        "mov %r12,%rsp\n pop %r12\n ret\n" END("by_bare"));
// clang-format on
#elif defined(__aarch64__)
#define SPOIL_REGISTERS "mov x19,#1; mov x20,#1"
#define SPOILED "x19", "x20"
#define BY_REGISTER(name, r)                                                                       \
    BEGIN(name)                                                                                    \
    ".cfi_startproc\n stp " r ",x30,[sp,#-16]!\n .cfi_def_cfa_offset 16\n .cfi_offset " r ",-16\n" \
    ".cfi_offset x30,-8\n mov " r ",sp\n .cfi_def_cfa_register " r "\n mov sp,x2\n blr x1\n"       \
    "mov sp," r "\n ldp " r ",x30,[sp],#16\n .cfi_def_cfa sp,0\n ret\n .cfi_endproc\n" END(name)

// clang-format off
__asm__(BY_REGISTER("by_rbp", "x29") BY_REGISTER("by_rbx", "x19")
        BEGIN("by_slot") ".cfi_startproc\n str x30,[sp,#-16]!\n .cfi_offset x30,-16\n mov x9,sp\n"
        "str x9,[x2,#-16]!\n mov sp,x2\n"
        ".cfi_escape 0x0f,5, 0x8f,0, 0x06, 0x23,16\n" /* the CFA is *sp + 16 */
        "blr x1\n ldr x9,[sp]\n mov sp,x9\n ldr x30,[sp],#16\n ret\n .cfi_endproc\n" END("by_slot")
        BEGIN("by_bare") "stp x20,x30,[sp,#-16]!\n mov x20,sp\n mov sp,x2\n blr x1\n"
        "mov sp,x20\n ldp x20,x30,[sp],#16\n ret\n" END("by_bare"));
// clang-format on
#endif

#define PAGE 4096

static switcher *switch_stacks;
static void (*leaf)(void);
static int pieces, calls, poller;
static volatile bool forever = true;

static NOINLINE void arrive(void)
{
    static int visits;
    if (!visits++)
        say_ready();
}

/* They save no register. */
static NOINLINE void in_pause(void)
{
    arrive();
    for (;;)
        pause();
}

static NOINLINE void in_epoll(void)
{
    struct epoll_event event;
    arrive();
    epoll_wait(poller, &event, 1, -1);
    abort();
}

static NOINLINE void in_spin(void)
{
    arrive();
    do
        burn(3000000);
    while (forever);
}

static void in_piece(int piece);

static NOINLINE void in_grow(int piece)
{
    /* With a guard page at each end, and not always at the address of the last. */
    static unsigned turn;
    size_t size = (size_t)(calls / 3 + 16 + turn++ % 3 * 4) * PAGE;
    char *memory = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(mprotect(memory + PAGE, size - PAGE - PAGE, PROT_READ | PROT_WRITE) == 0);
    switch_stacks(piece, in_piece, memory + size - PAGE);
    munmap(memory, size);
}

static NOINLINE void in_call(int piece, int left)
{
    char ballast[1024];
    /* As code without frame pointers does, it has other uses for those registers. */
    __asm__ volatile(SPOIL_REGISTERS : : "r"(ballast) : "memory", SPOILED);
    if (left > 1)
        in_call(piece, left - 1);
    else if (piece < pieces)
        in_grow(piece + 1);
    else
        leaf();
    KEEP_FRAME();
}

static NOINLINE void in_piece(int piece)
{
    if (calls)
        in_call(piece, calls);
    else
        leaf();
    KEEP_FRAME();
}

static NOINLINE void in_sink(unsigned depth)
{
    char ballast[3000];
    __asm__ volatile("" : : "r"(ballast) : "memory");
    if (depth)
        in_sink(depth - 1);
    else if (pieces)
        in_grow(1);
    else
        in_piece(0);
    KEEP_FRAME();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 5);
    switch_stacks = strcmp(argv[1], "rbp") == 0    ? by_rbp
                    : strcmp(argv[1], "rbx") == 0  ? by_rbx
                    : strcmp(argv[1], "slot") == 0 ? by_slot
                                                   : by_bare;
    leaf = strcmp(argv[2], "pause") == 0   ? in_pause
           : strcmp(argv[2], "epoll") == 0 ? in_epoll
                                           : in_spin;
    forever = strcmp(argv[2], "roam") != 0;
    pieces = atoi(argv[3]);
    calls = atoi(argv[4]);
    poller = epoll_create1(0);
    for (unsigned turn = 0;; turn++)
        in_sink(turn % 11);
}
