#include "inspect/calls.h"

#include <fcntl.h>
#include <sched.h>
#include <stdio.h>
#include <string.h>

#include "arch/code.h"
#include "arch/syscalls.h"
#include "arch/thread.h"

/* Each between spaces. */
static const char *const names[CALL_KIND_COUNT] = {
    [CALL_OTHER] = "",
    [CALL_READ] = " read readv pread64 preadv preadv2 recvfrom recvmsg recvmmsg ",
    [CALL_WRITE] = " write writev pwrite64 pwritev pwritev2 sendto sendmsg sendmmsg sendfile"
                   " mq_timedsend ",
    [CALL_FILE] = " connect fsync fdatasync syncfs sync_file_range fallocate ftruncate fstat"
                  " fstatfs getdents64 ",
    [CALL_FILE_LOCK] = " flock ",
    [CALL_DESCRIPTOR] = " accept accept4 vmsplice fcntl ioctl io_uring_enter mq_timedreceive ",
    [CALL_POLL] = " poll ppoll ",
    [CALL_SELECT] = " select pselect6 ",
    [CALL_EPOLL] = " epoll_wait epoll_pwait epoll_pwait2 ",
    [CALL_WAIT4] = " wait4 ",
    [CALL_WAITID] = " waitid ",
    [CALL_VFORK] = " vfork ",
    [CALL_PATH] = " open creat stat lstat statfs access readlink unlink rename mkdir rmdir chdir"
                  " truncate execve ",
    [CALL_PATH_AT] = " openat openat2 newfstatat statx faccessat faccessat2 readlinkat unlinkat"
                     " renameat renameat2 mkdirat ",
};

static bool has_call(const char *name)
{
    for (size_t i = 0; i < arch_syscall_names.count; i++) {
        if (arch_syscall_names.items[i] && strcmp(arch_syscall_names.items[i], name) == 0)
            return true;
    }
    return false;
}

enum call_kind call_kind_of(const struct syscall_state *call)
{
    const char *name = syscall_name(call->number);
    if (!name)
        return CALL_OTHER;
    int command = (int)call->arguments[1];
    if (strcmp(name, "fcntl") == 0 && (command == F_SETLKW || command == F_OFD_SETLKW))
        return CALL_FILE_LOCK;
    if (strcmp(name, "clone") == 0 && call->arguments[0] & CLONE_VFORK && !has_call("vfork"))
        return CALL_VFORK;
    char word[40];
    snprintf(word, sizeof(word), " %s ", name);
    for (enum call_kind kind = 0; kind < CALL_KIND_COUNT; kind++) {
        if (strstr(names[kind], word))
            return kind;
    }
    return CALL_OTHER;
}

bool call_is_hidden_by_stop(void)
{
    return arch_thread.confirm_call;
}

/* The kernel has set the pc back to make the call again. */
bool stopped_place_holds(const struct stopped_place *place, uint64_t sp, uint64_t pc)
{
    return place->pc && place->sp == sp && place->pc - pc <= code_arch.call_length;
}
