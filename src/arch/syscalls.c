#include "arch/syscalls.h"

#include <sys/syscall.h>

#include "util/macros.h"

/* From this number on, calls have the same one on every architecture. */
#define FIRST_COMMON 424

/* Newer than the oldest kernel headers that we build with. */
enum {
    NR_IO_URING_ENTER = 426,
    NR_EPOLL_PWAIT2 = 441,
    NR_FUTEX_WAITV = 449,
    NR_FUTEX_WAIT = 455,
};

/* clang-format off */
static const char *const common_names[] = {
    [0] = "pidfd_send_signal", "io_uring_setup", "io_uring_enter", "io_uring_register",
    [4] = "open_tree", "move_mount", "fsopen", "fsconfig", "fsmount", "fspick", "pidfd_open",
    [11] = "clone3", "close_range", "openat2", "pidfd_getfd", "faccessat2", "process_madvise",
    [17] = "epoll_pwait2", "mount_setattr", "quotactl_fd", "landlock_create_ruleset",
    [21] = "landlock_add_rule", "landlock_restrict_self", "memfd_secret", "process_mrelease",
    [25] = "futex_waitv", "set_mempolicy_home_node", "cachestat", "fchmodat2", "map_shadow_stack",
    [30] = "futex_wake", "futex_wait", "futex_requeue",
};
/* clang-format on */

const char *syscall_name(int64_t number)
{
    if ((uint64_t)number < arch_syscall_names.count)
        return arch_syscall_names.items[number];
    uint64_t index = (uint64_t)number - FIRST_COMMON;
    return index < ARRAY_SIZE(common_names) ? common_names[index] : NULL;
}

unsigned syscall_traits(int64_t number)
{
    switch (number) {
#ifdef SYS_epoll_wait
    case SYS_epoll_wait:
#endif
    case SYS_epoll_pwait:
    case NR_EPOLL_PWAIT2:
        return SYSCALL_WAITS | SYSCALL_LEAKS_EINTR | SYSCALL_ON_EPOLL;
    case SYS_rt_sigtimedwait:
    case SYS_io_getevents:
    case SYS_io_pgetevents:
    case SYS_semop:
    case SYS_semtimedop:
    case NR_IO_URING_ENTER:
        return SYSCALL_WAITS | SYSCALL_LEAKS_EINTR;
    /* These fail only on a socket with a timeout, and only before they have moved any data. */
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_recvmmsg:
        return SYSCALL_WAITS | SYSCALL_LEAKS_EINTR | SYSCALL_ON_SOCKET;
    case SYS_read:
    case SYS_readv:
    case SYS_preadv2:
        return SYSCALL_WAITS | SYSCALL_LEAKS_EINTR | SYSCALL_ON_DESCRIPTOR;
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendmmsg:
        return SYSCALL_LEAKS_EINTR | SYSCALL_ON_SOCKET;
    case SYS_write:
    case SYS_writev:
    case SYS_pwritev2:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_fallocate: /* which has undone its work */
        return SYSCALL_LEAKS_EINTR | SYSCALL_ON_DESCRIPTOR;
#ifdef SYS_poll
    case SYS_poll:
    case SYS_select:
    case SYS_pause:
#endif
    case SYS_futex:
    case NR_FUTEX_WAITV:
    case NR_FUTEX_WAIT:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
    case SYS_ppoll:
    case SYS_pselect6:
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

bool syscall_resumes_as_another(const struct syscall_state *call)
{
    switch (call->number) {
    case SYS_futex:
        return call->arguments[3]; /* a timeout */
#ifdef SYS_poll
    case SYS_poll:
#endif
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
        return true;
    default:
        return false;
    }
}
