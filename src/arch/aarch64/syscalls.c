#include "arch/syscalls.h"

#include "util/macros.h"

/* clang-format off */
static const char *const names[] = {
    [0] = "io_setup", "io_destroy", "io_submit", "io_cancel", "io_getevents", "setxattr",
    [6] = "lsetxattr", "fsetxattr", "getxattr", "lgetxattr", "fgetxattr", "listxattr", "llistxattr",
    [13] = "flistxattr", "removexattr", "lremovexattr", "fremovexattr", "getcwd", "lookup_dcookie",
    [19] = "eventfd2", "epoll_create1", "epoll_ctl", "epoll_pwait", "dup", "dup3", "fcntl",
    [26] = "inotify_init1", "inotify_add_watch", "inotify_rm_watch", "ioctl", "ioprio_set",
    [31] = "ioprio_get", "flock", "mknodat", "mkdirat", "unlinkat", "symlinkat", "linkat",
    [38] = "renameat", "umount2", "mount", "pivot_root", "nfsservctl", "statfs", "fstatfs",
    [45] = "truncate", "ftruncate", "fallocate", "faccessat", "chdir", "fchdir", "chroot", "fchmod",
    [53] = "fchmodat", "fchownat", "fchown", "openat", "close", "vhangup", "pipe2", "quotactl",
    [61] = "getdents64", "lseek", "read", "write", "readv", "writev", "pread64", "pwrite64",
    [69] = "preadv", "pwritev", "sendfile", "pselect6", "ppoll", "signalfd4", "vmsplice", "splice",
    [77] = "tee", "readlinkat", "newfstatat", "fstat", "sync", "fsync", "fdatasync",
    [84] = "sync_file_range", "timerfd_create", "timerfd_settime", "timerfd_gettime", "utimensat",
    [89] = "acct", "capget", "capset", "personality", "exit", "exit_group", "waitid",
    [96] = "set_tid_address", "unshare", "futex", "set_robust_list", "get_robust_list", "nanosleep",
    [102] = "getitimer", "setitimer", "kexec_load", "init_module", "delete_module", "timer_create",
    [108] = "timer_gettime", "timer_getoverrun", "timer_settime", "timer_delete", "clock_settime",
    [113] = "clock_gettime", "clock_getres", "clock_nanosleep", "syslog", "ptrace",
    [118] = "sched_setparam", "sched_setscheduler", "sched_getscheduler", "sched_getparam",
    [122] = "sched_setaffinity", "sched_getaffinity", "sched_yield", "sched_get_priority_max",
    [126] = "sched_get_priority_min", "sched_rr_get_interval", "restart_syscall", "kill", "tkill",
    [131] = "tgkill", "sigaltstack", "rt_sigsuspend", "rt_sigaction", "rt_sigprocmask",
    [136] = "rt_sigpending", "rt_sigtimedwait", "rt_sigqueueinfo", "rt_sigreturn", "setpriority",
    [141] = "getpriority", "reboot", "setregid", "setgid", "setreuid", "setuid", "setresuid",
    [148] = "getresuid", "setresgid", "getresgid", "setfsuid", "setfsgid", "times", "setpgid",
    [155] = "getpgid", "getsid", "setsid", "getgroups", "setgroups", "uname", "sethostname",
    [162] = "setdomainname", "getrlimit", "setrlimit", "getrusage", "umask", "prctl", "getcpu",
    [169] = "gettimeofday", "settimeofday", "adjtimex", "getpid", "getppid", "getuid", "geteuid",
    [176] = "getgid", "getegid", "gettid", "sysinfo", "mq_open", "mq_unlink", "mq_timedsend",
    [183] = "mq_timedreceive", "mq_notify", "mq_getsetattr", "msgget", "msgctl", "msgrcv", "msgsnd",
    [190] = "semget", "semctl", "semtimedop", "semop", "shmget", "shmctl", "shmat", "shmdt",
    [198] = "socket", "socketpair", "bind", "listen", "accept", "connect", "getsockname",
    [205] = "getpeername", "sendto", "recvfrom", "setsockopt", "getsockopt", "shutdown", "sendmsg",
    [212] = "recvmsg", "readahead", "brk", "munmap", "mremap", "add_key", "request_key", "keyctl",
    [220] = "clone", "execve", "mmap", "fadvise64", "swapon", "swapoff", "mprotect", "msync",
    [228] = "mlock", "munlock", "mlockall", "munlockall", "mincore", "madvise", "remap_file_pages",
    [235] = "mbind", "get_mempolicy", "set_mempolicy", "migrate_pages", "move_pages",
    [240] = "rt_tgsigqueueinfo", "perf_event_open", "accept4", "recvmmsg",
    [260] = "wait4", "prlimit64", "fanotify_init", "fanotify_mark", "name_to_handle_at",
    [265] = "open_by_handle_at", "clock_adjtime", "syncfs", "setns", "sendmmsg", "process_vm_readv",
    [271] = "process_vm_writev", "kcmp", "finit_module", "sched_setattr", "sched_getattr",
    [276] = "renameat2", "seccomp", "getrandom", "memfd_create", "bpf", "execveat", "userfaultfd",
    [283] = "membarrier", "mlock2", "copy_file_range", "preadv2", "pwritev2", "pkey_mprotect",
    [289] = "pkey_alloc", "pkey_free", "statx", "io_pgetevents", "rseq", "kexec_file_load",
};
/* clang-format on */

const struct syscall_names arch_syscall_names = {names, ARRAY_SIZE(names)};
