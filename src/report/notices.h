/* The sentences that every report says about a profile, so that all formats agree. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"

/** From the most to the least pressing. */
enum notice_kind {
    NOTICE_TRIGGER, /* what made `watch` capture */
    NOTICE_DEADLOCK,
    NOTICE_EXIT,    /* a chosen process ended */
    NOTICE_EPISODE, /* a burst or stall */
    NOTICE_SLOWED,  /* the target was kept from running its own code */
    NOTICE_WARNING, /* the profile is incomplete or may mislead */
};

struct notice {
    enum notice_kind kind;
    char *text;                    /* not yet printable */
    const struct finding *finding; /* the warning that it words, or NULL */
    const char *word;              /* stable, for JSON: "burst", "throttled", "missed_ticks" */
    int64_t pid, tid;              /* that it is about, or 0 */
    int64_t from_ns, to_ns;        /* into the profile, if notice_has_time() */
};

static inline bool notice_has_time(const struct notice *notice)
{
    return notice->kind == NOTICE_TRIGGER || notice->kind == NOTICE_EXIT ||
           notice->kind == NOTICE_EPISODE;
}

/** What goes before its text: "Deadlock", "Burst", "Note" and so on. */
const char *notice_lead(const struct notice *notice);

/** A zeroed list is empty. */
struct notices {
    VEC(struct notice) all;
};

/**
 * Add the trigger, deadlocks and exits, what follows from the figures, and the profile's own
 * warnings, by kind, for a report that shows @measure.
 */
void notices_collect(const struct labels *labels, enum measure measure, struct notices *notices);

/** Likewise for a format that holds all frames: the sentences are still of those that are shown. */
void notices_collect_of_whole(const struct profile *whole, const struct report_options *options,
                              struct notices *notices);

/** Add one that takes over @text. The result is valid until the next. */
struct notice *notices_add(struct notices *notices, enum notice_kind kind, const char *word,
                           char *text);
void notices_free(struct notices *notices);
#define AUTO_NOTICES AUTO(notices_free)

/** The sentence for @deadlock, which the caller frees. */
char *notices_deadlock(const struct profile_deadlock *deadlock);

/** Why @process may be deadlocked although none was found, or NULL. The caller frees it. */
char *notices_deadlock_doubt(const struct profile *profile, const struct profile_process *process);
