/*
 * Findings: what was noticed about a target or a recording, as data. Code that notices something
 * fills in a kind and the facts, and only report/wording/wording.h makes a sentence of them:
 *
 *     profile_note(profile, &(struct finding){FINDING_FROZEN, .subject = directory});
 *
 * A new kind needs a name in finding.c and a wording. Its name, and the meaning of its members,
 * are then part of the saved format.
 */
#pragma once

#include "util/string_pool.h"

/** Each comment lists the members that the kind uses; [a, b] are its values. */
enum finding_kind {
    /* A sentence from a file that does not say what it means. */
    FINDING_TEXT, /* subject: the sentence; detail: the start of the build id that it names */

    /* The recording as a whole. */
    FINDING_RECORDING_FAILED,   /* detail and fix: the error and its hint, if any */
    FINDING_CHILD_REFUSED,      /* pid; detail: the error */
    FINDING_PROCESSES_LEFT_OUT, /* [count, the limit on open files] */
    FINDING_FILES_LEFT_OUT,     /* [the limit on open files] */
    FINDING_WORK_IN_CHILDREN,   /* [their CPU time, the duration] */
    FINDING_MISSED_TICKS,       /* [missed, due] */
    FINDING_LATE_TICKS,         /* [late, all] */
    FINDING_RATE_DROPPED,       /* [the frequency asked for, samples taken, samples due] */
    FINDING_REFUSED_STOPS,      /* [count] */
    FINDING_DROPPED_SNAPSHOTS,  /* [count] */
    FINDING_SHORT_BURSTS,       /* [threads, the length that their bursts stay under] */
    FINDING_THREADS_UNSAMPLED,  /* [runnable threads without a stack] */
    FINDING_CLOCKS_REFUSED, /* detail: the error; [threads, whether for descriptors, for memory] */

    /* For want of perf events that reach the kernel. detail and fix: why, and what would help. */
    FINDING_LEFT_ALONE, /* [threads, disturbed calls, whether their own code is still sampled] */
    FINDING_KERNEL_TIME_UNSEEN,   /* [system time, CPU time] */
    FINDING_KERNEL_CHAINS_DENIED, /* the kernel frames of running threads */

    FINDING_FROZEN,       /* subject: the cgroup's directory */
    FINDING_FOREIGN_UNIT, /* subject: the unit of another tool's values; [its samples, if few] */

    /* A file that was read. */
    FINDING_EVENTS_LEFT_OUT, /* subject: perf's event that was read; detail: the others */
    FINDING_PERF_LOST,       /* [samples] */
    FINDING_FILE_CUT_SHORT,  /* also why a stack is incomplete, as are the next three */
    FINDING_STACK_NOT_RECORDED,
    FINDING_STACK_PERF_LIMIT,
    FINDING_STACK_PERF_FAILED,
    FINDING_SUMS_OVERFLOWED,

    /* Why a stack is incomplete. */
    FINDING_STACK_NEEDS_REGISTER,
    FINDING_STACK_NEEDS_BYTES,
    FINDING_STACK_BEYOND_CLOCK,
    FINDING_STACK_LEFT,
    FINDING_STACK_UNKNOWN_CODE,
    FINDING_STACK_NO_RULE,
    FINDING_STACK_DAMAGED,
    FINDING_STACK_TOO_DEEP,
    FINDING_STACK_NO_MAPPINGS,
    FINDING_STACK_LIBRARY_REPLACED,
    FINDING_STACK_MARKED, /* by a folded file */
    FINDING_STACK_RUNTIME_UNREADABLE,
    FINDING_STACK_IN_HEAP,
    FINDING_STACK_CUT_BY_RUNTIME,
    FINDING_STACK_ON_THREAD, /* this and the next two are why goroutines have none at all */
    FINDING_STACK_KEPT_CHANGING,
    FINDING_STACK_OVER_LIMIT,

    /* Allocation. */
    FINDING_COUNTERS_NEED_PRELOAD,
    FINDING_COUNTERS_NEED_HEADER,
    FINDING_COUNTERS_MANAGED_HEAP, /* subject: the runtime */
    FINDING_COUNTERS_NO_SYMBOL,    /* subject: the variable that was asked for */
    FINDING_COUNTERS_NO_SOURCE,    /* subject: the source that was asked for */
    FINDING_COUNTERS_UNREADABLE,   /* subject: the module; detail: the error */
    FINDING_COUNTERS_REPLACED,     /* subject: the source used; next: the UNREADABLE better one */
    FINDING_COUNTERS_LOST,         /* pid, which called exec */
    FINDING_SITES_UNREADABLE,      /* pid; detail and fix: the error and its hint, if any */
    FINDING_SITES_UNMANAGED,   /* in older files; subject: the source that counts a managed heap */
    FINDING_SITES_ONLY_MALLOC, /* pid; subject: the runtime that has a heap of its own */
    FINDING_SITES_LOST,        /* pid; [samples] */
    FINDING_SITES_LAPSED,      /* pid; [the time without sampling] */
    FINDING_SITES_BEFORE_EXEC, /* pid, whose present program has none */
    FINDING_SITES_UNFOLLOWED,  /* pid; [bytes] */
    FINDING_SITES_OVER_BUDGET, /* pid; [the probes' cost, after how long they went] */
    FINDING_SITES_UNCOLLECTED, /* pid; [bytes that no collection has judged, all bytes] */
    FINDING_SITES_LATE,        /* some process ran for a while before its probes were in place */
    FINDING_SITES_UNTIMED,     /* and so left out of a part of the profile */

    /* Why a process has no allocation sites, or no live blocks; SITES_UNREADABLE is one more. */
    FINDING_SITES_NEED_SOURCE,
    FINDING_SITES_NOT_PRELOADED, /* [whether the program is static] */
    FINDING_SITES_MANAGED_HEAP,  /* subject: the runtime */
    FINDING_SITES_NOT_ASKED,     /* subject: the runtime, whose profile is read only on request */
    FINDING_SITES_NOT_PROBED,
    FINDING_SITES_OLD_LIBRARY,
    FINDING_SITES_NO_COLLECTION,

    /* Why frames lack names or lines. A module is given by its file's name. */
    FINDING_MODULE_STRIPPED,    /* subject: the module; detail: its build id, if any; next: a FIX */
    FINDING_MODULE_UNOPENED,    /* likewise */
    FINDING_MODULE_OVERWRITTEN, /* subject: the module */
    FINDING_DEBUG_FILE_REFUSED, /* subject: the module; detail: the debug file's path */
    FINDING_DWZ_FILE_MISSING,   /* subject: the module; detail: the dwz file's build id */
    FINDING_DWARF_UNREADABLE,   /* subject: the module; detail and fix: the error and its hint */
    FINDING_DOWNLOAD_FAILED,    /* detail and fix: the error and its hint */
    FINDING_UNNAMED_JIT_CODE,   /* pid; subject: the map's path; [enum finding_map_state]; fix */
    FINDING_DEBUG_FILE_PRIVATE, /* subject: the module; detail: the debug file's path */

    /* What was over the budget. subject: the module; detail: its build id; [enum finding_limit] */
    FINDING_LINES_LEFT_OUT,
    FINDING_TABLES_LEFT_OUT,
    FINDING_DEBUG_FILE_LEFT_OUT,
    FINDING_PERF_MAP_LEFT_OUT, /* pid; subject: the map's path */
    FINDING_MORE_LEFT_OUT,     /* only [the number of modules that have no finding of their own] */

    /* What a runtime's frames lack. subject: the runtime. */
    FINDING_RUNTIME_UNREADABLE, /* detail and fix: the error and its hint */
    FINDING_RUNTIME_CAVEAT,     /* detail and fix: what only that runtime's reader can say */

    /* Why a dump lacks goroutines. */
    FINDING_GOROUTINES_UNREADABLE, /* pid; detail: the error */
    FINDING_GOROUTINES_LEFT_OUT,   /* pid; [the records that were not read] */

    /* Why kernel frames, or their names, are missing. */
    FINDING_KERNEL_STACKS_DENIED,     /* those of blocked threads */
    FINDING_KERNEL_STACKS_ABSENT,     /* likewise */
    FINDING_KERNEL_STACKS_UNREADABLE, /* likewise; detail: the error */
    FINDING_KERNEL_SYMBOLS_HIDDEN,
    FINDING_KERNEL_SYMBOLS_UNREADABLE, /* detail: the error */

    /* What would mend a gap in a module. */
    FINDING_FIX_RUN_AS_ROOT,
    FINDING_FIX_COPY_THE_FILE,
    FINDING_FIX_DEBUG_PACKAGE,
    FINDING_FIX_UNSTRIPPED_BUILD,
    FINDING_FIX_DEBUG_BUILD,
    FINDING_FIX_UNWIND_TABLES,
    FINDING_FIX_DWARF, /* detail and fix: the error and its hint, if any */

    /*
     * A lock. subject: the global variable that holds it, if any; [its address, its offset in that
     * variable, whether it was locked before a fork].
     */
    FINDING_FUTEX_WORD,
    FINDING_MUTEX,
    FINDING_RWLOCK,
    FINDING_CONDITION,
    FINDING_SEMAPHORE,
    FINDING_RUNTIME_LOCK, /* detail: what its runtime calls it; subject: its type, if any */
    FINDING_FILE_LOCK,    /* subject: the file */

    /* Other things that are waited for, and who waits. */
    FINDING_LOCKED_ELSEWHERE, /* [the owner, a thread of another process]; next: the lock */
    FINDING_THREAD,           /* subject: its name, if it is alive; [tid]; pid, if another one */
    FINDING_THREAD_END,       /* likewise */
    FINDING_PATH,             /* subject */
    FINDING_DESCRIPTOR,  /* subject: what it is, if known; [fd or -1, in older files its locker] */
    FINDING_DESCRIPTORS, /* next: each DESCRIPTOR listed; [unlisted, whether there are more] */
    FINDING_CHILD,       /* pid; subject: its name */
    FINDING_CHILDREN,    /* next: each CHILD listed; [unlisted] */
    FINDING_VFORK_CHILD, /* pid */
    FINDING_CHILD_END,
    FINDING_PIPE_ROOM, /* subject: the pipe */
    FINDING_PIPE_DATA, /* likewise */

    /*
     * After a lock or DESCRIPTOR, the processes behind it. pid; subject: its name; [unlisted,
     * whether it is the one that waits].
     */
    FINDING_LOCKED_BY,
    FINDING_READ_BY,
    FINDING_WRITTEN_BY,
    FINDING_CONNECTED_TO,

    /* The search for deadlocks. */
    FINDING_DEADLOCK,       /* pid; next: in turn a THREAD and what it waits for, in a cycle */
    FINDING_UNCLEAR_CYCLE,  /* next: likewise; pid: one in it that was not chosen, if that is why */
    FINDING_ABANDONED_LOCK, /* pid; next: a THREAD, the lock; [other waiters, the exited owner] */
    FINDING_UNKNOWN_HOLDER, /* pid; next: a THREAD, the lock */
    FINDING_HIDDEN_LOCKS,   /* pid; subject: the runtime; fix: a command that checks them, if any */
    FINDING_GLIBC_LOCKS,    /* in older files, the kinds of lock that were searched */
    FINDING_LOCKS_CHECKED,  /* likewise; next: one more for each runtime, with that as subject */

    FINDING_KIND_COUNT,
};

/** Why a map of JIT code does not name it. These numbers are saved. */
enum finding_map_state {
    FINDING_MAP_MISSING,
    FINDING_MAP_STALE,
    FINDING_MAP_FOREIGN,
    FINDING_MAP_INCOMPLETE,
    FINDING_MAP_LINKED,
};

/** What debug data was over. These numbers are saved. */
enum finding_limit {
    FINDING_LIMIT_TIME,
    FINDING_LIMIT_MEMORY,
    FINDING_LIMIT_SIZE,
};

#define FINDING_VALUE_COUNT 3

/** What a kind does not use is zero. Times are in nanoseconds. */
struct finding {
    enum finding_kind kind;
    int64_t pid;
    const char *subject, *detail;
    const char *fix; /* advice that only its source can give: an error's hint, a runtime's switch */
    int64_t values[FINDING_VALUE_COUNT];
    const struct finding *next; /* its cause, its fix or its parts, each of which has the next */
};

/** The stable word for @kind, such as "missed_ticks". */
const char *finding_kind_name(enum finding_kind kind);

/** Interned findings: equal ones share an address, and last as long as the pool. Start zeroed. */
struct finding_pool {
    VEC(struct finding *) findings;
    struct hash_index index;
    struct string_pool strings;
};

/** The pool's copy of @finding, with its strings and all that follow it; NULL for NULL. */
const struct finding *finding_pool_add(struct finding_pool *pool, const struct finding *finding);

/** Likewise for a chain given as an array, whatever `next` holds; NULL if @count is 0. */
const struct finding *finding_pool_add_chain(struct finding_pool *pool, const struct finding *links,
                                             size_t count);

void finding_pool_free(struct finding_pool *pool);

typedef VEC(const struct finding *) finding_list;

/** Add a finding from the pool that the others on @list are in, unless it is NULL or among them. */
void finding_list_add(finding_list *list, const struct finding *interned);
