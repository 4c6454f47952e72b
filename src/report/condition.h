/* The conditions that --fail-on and --when share, and the sentence for one that holds. */
#pragma once

#include "profile/profile.h"

/** For help and hints. */
#define CONDITION_FORMS                                                                            \
    "deadlock, exit, 'cpu>90', 'process-cpu>150', 'alloc>100MiB', 'rss>2GiB', 'growth>10MiB' or "  \
    "'blocked>2s'"

/** Each comment gives the unit of its limit and its amounts. */
enum condition_kind {
    CONDITION_DEADLOCK,
    CONDITION_EXIT,
    CONDITION_CPU,         /* a thread's nanoseconds a second */
    CONDITION_PROCESS_CPU, /* a process's */
    CONDITION_ALLOC,       /* a thread's bytes a second */
    CONDITION_RSS,         /* bytes */
    CONDITION_GROWTH,      /* bytes a second */
    CONDITION_BLOCKED,     /* nanoseconds */
};

struct condition {
    const char *text; /* as it was typed; borrowed */
    enum condition_kind kind;
    double limit; /* it holds above this */
};

typedef VEC(struct condition) condition_list;

/** False if @text is none. */
bool condition_parse(const char *text, struct condition *condition_ret);

/** "worker (tid 8) used 99.0% CPU", where @who is the thread or process. The caller frees it. */
char *condition_sentence(enum condition_kind kind, const char *who, double amount);

/** "cpu>90 held at 04:12:09.120 UTC, 30.0 s in: ..." for a capture. The caller frees it. */
char *condition_trigger_sentence(const struct profile *profile);
