/* One program of one process, from its first survey to its second or to its end. */
#pragma once

#include "heap/growth.h"
#include "heap/meter.h"
#include "proc/program_mark.h"

enum subject_fate {
    SUBJECT_RUNS,
    SUBJECT_EXITED,
    SUBJECT_CALLED_EXEC,
};

/** The totals that are cheap enough to read all along. */
struct heap_totals {
    int64_t time_ns, resident_bytes;
    int64_t heap_bytes; /* as heap_meter_read() has them, or PROFILE_UNKNOWN */
};

struct heap_subject {
    struct process process;
    struct program_mark mark;
    struct address_space *space;
    struct heap_meter *meter;

    enum subject_fate fate;
    struct heap_totals first, last; /* from while it ran */
    struct heap_survey survey;      /* the latest */
    bool was_resurveyed;
    struct heap_growth growth; /* without a second survey, at most that of the totals */

    /* Kept by the group. */
    bool is_newborn;   /* a descendant that was not there at the start */
    bool is_abandoned; /* it has called exec, and the new program may not be read */
    int execs;         /* that the process was seen to call before this program */
};

/** Check that @pid may be read, and take the first survey. @cache is borrowed. */
struct error *heap_subject_open(pid_t pid, struct module_cache *cache,
                                struct heap_progress *progress, struct heap_subject **subject_ret);
void heap_subject_free(struct heap_subject *subject);

/** Bring its fate and its totals up to date. Returns whether it still runs the same program. */
bool heap_subject_poll(struct heap_subject *subject);

/** Take the second survey, and find the growth. If the program ends first, the first one stays. */
struct error *heap_subject_resurvey(struct heap_subject *subject, struct heap_progress *progress);
