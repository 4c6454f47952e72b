#include "arch/thread.h"

#include <signal.h>
#include <string.h>
#include <sys/syscall.h>
#include <ucontext.h>

/* Newer than the oldest kernel headers that we build with. */
enum {
    NR_IO_PGETEVENTS = 333,
    NR_IO_URING_ENTER = 426,
    NR_EPOLL_PWAIT2 = 441,
    NR_FUTEX_WAITV = 449,
    NR_FUTEX_WAIT = 455,
};

#define USER_CODE_SEGMENT 0x33

static void decode(const raw_registers *raw, struct registers *registers_ret,
                   struct syscall_state *syscall_ret, uint64_t *thread_pointer_ret)
{
    *registers_ret = (struct registers){
        .value = {raw->rax, raw->rdx, raw->rcx, raw->rbx, raw->rsi, raw->rdi, raw->rbp, raw->rsp,
                  raw->r8, raw->r9, raw->r10, raw->r11, raw->r12, raw->r13, raw->r14, raw->r15,
                  raw->rip},
        .known = (UINT64_C(1) << REGISTER_COUNT) - 1,
    };
    *syscall_ret = (struct syscall_state){
        .number = (int64_t)raw->orig_rax < 0 ? SYSCALL_NONE : (int64_t)raw->orig_rax,
        .arguments = {raw->rdi, raw->rsi, raw->rdx, raw->r10, raw->r8, raw->r9},
    };
    *thread_pointer_ret = raw->fs_base;
}

static int64_t syscall_result(const raw_registers *raw)
{
    return (int64_t)raw->rax;
}

static void set_syscall_result(raw_registers *raw, int64_t result)
{
    raw->rax = result;
}

static unsigned syscall_traits(int64_t number)
{
    switch (number) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case NR_EPOLL_PWAIT2:
    case SYS_rt_sigtimedwait:
    case SYS_semop:
    case SYS_semtimedop:
    case SYS_io_getevents:
    case NR_IO_PGETEVENTS:
    case NR_IO_URING_ENTER:
    /* These fail only on a socket with a timeout, and only before they have moved any data. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return SYSCALL_WAITS | SYSCALL_LEAKS_EINTR;
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_fallocate: /* which has undone its work */
        return SYSCALL_LEAKS_EINTR;
    case SYS_futex:
    case NR_FUTEX_WAITV:
    case NR_FUTEX_WAIT:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_pause:
    case SYS_rt_sigsuspend:
    case SYS_wait4:
    case SYS_waitid:
    case SYS_flock:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case SYS_restart_syscall:
        return SYSCALL_WAITS | SYSCALL_RESUMES;
    default:
        return 0;
    }
}

static uint64_t word_at(const unsigned char *bytes, size_t offset)
{
    uint64_t word;
    memcpy(&word, bytes + offset, sizeof(word));
    return word;
}

/* The ABI has the first word of the thread block hold its own address; glibc has the third too. */
static uint64_t find_thread_pointer(const unsigned char *bytes, size_t size, uint64_t start)
{
    for (size_t end = size; end >= 24; end -= 8) {
        uint64_t address = start + end - 24;
        if (address % 64 == 0 && word_at(bytes, end - 24) == address &&
            word_at(bytes, end - 8) == address)
            return address;
    }
    return 0;
}

static bool find_alternate_stack(const unsigned char *bytes, size_t size, uint64_t start,
                                 struct alternate_stack *stack_ret)
{
    const size_t saved = offsetof(ucontext_t, uc_mcontext.gregs);
    for (size_t at = -start % 16; at + offsetof(ucontext_t, uc_sigmask) <= size; at += 16) {
        const unsigned char *context = bytes + at;
        if ((uint16_t)word_at(context, saved + REG_CSGSFS * 8) != USER_CODE_SEGMENT ||
            word_at(context, offsetof(ucontext_t, uc_link)))
            continue;
        uint64_t base = word_at(context, offsetof(ucontext_t, uc_stack.ss_sp));
        uint64_t length = word_at(context, offsetof(ucontext_t, uc_stack.ss_size));
        uint64_t sp = word_at(context, saved + REG_RSP * 8);
        if (start + arch_thread.red_zone - base < length && start + at - base < length &&
            sp - base >= length) {
            *stack_ret = (struct alternate_stack){base + length, sp};
            return true;
        }
    }
    return false;
}

const struct arch_thread arch_thread = {
    .red_zone = 128,
    .argument_registers = {5, 4, 1, 10, 8, 9}, /* rdi, rsi, rdx, r10, r8, r9 */
    .perf_register_mask = 0xff01ff,            /* all but the flags and the segments */
    .perf_registers = {0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15},
    .decode = decode,
    .syscall_result = syscall_result,
    .set_syscall_result = set_syscall_result,
    .syscall_traits = syscall_traits,
    .find_thread_pointer = find_thread_pointer,
    .find_alternate_stack = find_alternate_stack,
};
