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

/**
 * Some kernels forget the call of a thread that a signal has stopped, so that /proc shows none.
 * Only its registers then tell, and they hold for as long as the thread stays in that place.
 */
bool call_is_hidden_by_stop(void);

/** Where a stopped thread was when its registers were read. Zeroed if they were not. */
struct stopped_place {
    uint64_t sp, pc;
};

/** Whether a thread with this @sp and @pc, as /proc shows them, is still there. */
bool stopped_place_holds(const struct stopped_place *place, uint64_t sp, uint64_t pc);

static inline bool call_is_poll(const struct syscall_state *call)
{
    enum call_kind kind = call_kind_of(call);
    return kind == CALL_POLL || kind == CALL_SELECT || kind == CALL_EPOLL;
}
