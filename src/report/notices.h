/* The sentences that every report says about a profile, so that all formats agree. */
#pragma once

#include "report/measure.h"

/** From the most to the least pressing. */
enum notice_kind {
    NOTICE_DEADLOCK,
    NOTICE_SLOWED,  /* the target was kept from running its own code */
    NOTICE_WARNING, /* the profile is incomplete or may mislead */
};

struct notice {
    enum notice_kind kind;
    char *text;                    /* not yet printable */
    const struct finding *finding; /* the warning that it words, or NULL */
};

/** A zeroed list is empty. */
struct notices {
    VEC(struct notice) all;
};

/**
 * Add the deadlocks, what follows from the figures, and the profile's own warnings, by kind, for a
 * report that shows @measure.
 */
void notices_collect(const struct profile *profile, enum measure measure, struct notices *notices);
void notices_free(struct notices *notices);
#define AUTO_NOTICES AUTO(notices_free)

/** The sentence for @deadlock, which the caller frees. */
char *notices_deadlock(const struct profile_deadlock *deadlock);

/** Why @process may be deadlocked although none was found, or NULL. The caller frees it. */
char *notices_deadlock_doubt(const struct profile *profile, const struct profile_process *process);
