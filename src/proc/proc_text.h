/* Parsers for the small text files of /proc. Each takes a NUL-terminated text. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "arch/registers.h"

#define PROC_STAT_SIZE 1280
#define PROC_STATUS_SIZE 16384
#define PROC_NAME_SIZE 64

#define PROC_FLAG_EXITING 0x4
#define PROC_FLAG_IO_WORKER 0x10
#define PROC_FLAG_FORKED_NO_EXEC 0x40
#define PROC_FLAG_DUMPING_CORE 0x200
#define PROC_FLAG_KILLED_BY_SIGNAL 0x400
#define PROC_FLAG_KERNEL_THREAD 0x200000

/** Where a process's code and stack begin, which exec changes. Needs the right to trace it. */
struct program_id {
    uint64_t code_start, stack_start;
};

/** Not in the middle of exec, nor in a thread that has exited. */
static inline bool program_id_known(struct program_id id)
{
    return id.code_start && id.stack_start;
}

static inline bool program_id_equal(struct program_id a, struct program_id b)
{
    return a.code_start == b.code_start && a.stack_start == b.stack_start;
}

#define PROC_STAT_SIGNALS 31

static inline uint64_t signal_bit(int signal)
{
    return UINT64_C(1) << (signal - 1);
}

struct proc_stat {
    char name[PROC_NAME_SIZE];
    char state; /* R, S, D, T, t, Z, X, I, P */
    pid_t parent;
    uint64_t flags;
    uint64_t minor_faults, major_faults;
    uint64_t children_faults; /* grows whenever it has waited for a child */
    uint64_t cpu_ticks;       /* user and system */
    uint64_t system_ticks;
    uint64_t children_cpu_ticks; /* of the descendants that were waited for */
    uint64_t thread_count;
    uint64_t start_ticks;
    struct program_id program;
    uint64_t blocked_signals, ignored_signals, caught_signals; /* up to PROC_STAT_SIGNALS */
    int cpu;                                                   /* the core that it ran on last */
};

bool proc_parse_stat(const char *text, struct proc_stat *stat_ret);

struct proc_schedstat {
    int64_t run_ns;   /* lags by up to a scheduler tick while the thread is on a core */
    int64_t delay_ns; /* runnable but waiting; grows when the wait ends */
    int64_t runs;     /* how often it has been put on a core */
};

bool proc_parse_schedstat(const char *text, struct proc_schedstat *schedstat_ret);

/** Parse the `syscall` file of a blocked thread. False if it is running. */
bool proc_parse_syscall(const char *text, struct syscall_state *syscall_ret, uint64_t *sp_ret,
                        uint64_t *pc_ret);

/** What the sampler needs of a thread's `status` file. */
struct proc_status {
    int64_t voluntary_switches, forced_switches;
    uint64_t blocked_signals, caught_signals;
    uint64_t pending_signals, shared_signals; /* sent to the thread, and to its process */
    uint64_t queued_signals, signal_limit;    /* of its user */
    int64_t descriptor_slots;
    bool has_seccomp;
};

/** False if the text is cut short, as a very long list of groups can make it. */
bool proc_parse_status(const char *text, struct proc_status *status_ret);

/** What follows "@key:" and white space at the start of a line of a `status` file, or NULL. */
const char *proc_status_field(const char *text, const char *key);

/** The last decimal number on the line of @key, or @fallback. */
int64_t proc_status_last_number(const char *text, const char *key, int64_t fallback);
