/* What kind of thing a blocked system call waits for, by its number and arguments alone. */
#pragma once

#include <stdbool.h>

#include "arch/registers.h"

enum call_kind {
    CALL_OTHER,
    CALL_READ, /* these five have a descriptor as their first argument */
    CALL_WRITE,
    CALL_FILE, /* work on a file, or making a connection */
    CALL_FILE_LOCK,
    CALL_DESCRIPTOR,
    CALL_POLL,
    CALL_SELECT,
    CALL_EPOLL,
    CALL_WAIT4,
    CALL_WAITID,
    CALL_VFORK,
    CALL_PATH,    /* which is the first argument */
    CALL_PATH_AT, /* or the second, after a directory */
    CALL_KIND_COUNT,
};

enum call_kind call_kind_of(const struct syscall_state *call);

static inline bool call_is_poll(const struct syscall_state *call)
{
    enum call_kind kind = call_kind_of(call);
    return kind == CALL_POLL || kind == CALL_SELECT || kind == CALL_EPOLL;
}
