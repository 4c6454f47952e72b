/*
 * The time and memory that a recording may spend on its targets' symbols, DWARF and perf maps,
 * whose size and shape are the targets' choice.
 *
 * All of them draw on one *budget*. Each binary and each perf map has an *account*, which remembers
 * what had to be left out of it. The work is done in *tasks*, which may nest. Time is CPU time, so
 * that a busy machine leaves out no more than an idle one, and time between tasks is given back.
 * Memory is all that the process holds, since libdw does not tell its share.
 *
 * Every function accepts NULL for an account, which has no limits.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

#include "util/clock.h"

/** Lines are given up first, then perf maps, and symbols last. */
enum debug_data {
    DEBUG_LINES,
    DEBUG_LINKED_FILE, /* one that has to be read whole for its checksum */
    DEBUG_PERF_MAP,
    DEBUG_TABLES, /* of symbols, of CFI, or a runtime's own */
    DEBUG_NAMES,  /* looking addresses up in those */
    DEBUG_DATA_KINDS,
};

enum debug_limit {
    DEBUG_WITHIN_LIMITS,
    DEBUG_OVER_TIME,
    DEBUG_OVER_MEMORY,
    DEBUG_OVER_SIZE, /* far larger than any that a compiler writes */
};

/** Start zeroed, and keep it at its address. */
struct debug_budget {
    int64_t spent_ns;     /* before the present task */
    int64_t start_cpu_ns; /* of the outermost task */
    int64_t idle_since_ns;
    unsigned depth;

    /* For debug_guard.h. */
    bool has_timer;
    timer_t timer;
    struct debug_account *volatile guarded;
    volatile enum debug_data guarded_data;
};

struct debug_account {
    struct debug_budget *budget;
    int64_t spent_ns;
    volatile enum debug_limit left_out[DEBUG_DATA_KINDS];

    /* For debug_guard.h. */
    struct debug_region *volatile regions;
};

struct debug_task {
    struct debug_account *account;
    enum debug_data data;
};

struct debug_task debug_task_begin(struct debug_account *account, enum debug_data data);
void debug_task_end(const struct debug_task *task);
#define AUTO_DEBUG_TASK __attribute__((cleanup(debug_task_end), unused)) const struct debug_task

/** Whether @task may go on, and take @bytes more memory. If not, its account remembers why. */
bool debug_task_may_take(const struct debug_task *task, size_t bytes);

/** Pay now for @ns of work that will be done outside any task, if as much is left for others. */
bool debug_task_prepay(const struct debug_task *task, int64_t ns);

/** Note that what @task reads is left out. */
void debug_task_give_up(const struct debug_task *task, enum debug_limit limit);

/** The limit, if any, that @bytes more of @data would be over. Safe in a signal handler. */
enum debug_limit debug_budget_check(const struct debug_budget *budget, enum debug_data data,
                                    size_t bytes);

/** Start afresh, for work that has no bearing on what went before. */
void debug_budget_restore(struct debug_budget *budget);

enum debug_limit debug_account_left_out(const struct debug_account *account, enum debug_data data);

/** Forget that @data was left out, before another attempt. */
void debug_account_forget(struct debug_account *account, enum debug_data data);

/** Whether @data was left out for time that others took, and that has been given back since. */
bool debug_account_deserves_retry(const struct debug_account *account, enum debug_data data);
