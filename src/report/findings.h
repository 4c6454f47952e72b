/* The sentences that every report says about a profile, so that all formats agree. */
#pragma once

#include "profile/profile.h"

/** From the most to the least pressing. */
enum finding_kind {
    FINDING_DEADLOCK,
    FINDING_SLOWED,  /* the target was kept from running */
    FINDING_WARNING, /* the profile is incomplete or may mislead */
};

struct finding {
    enum finding_kind kind;
    char *text; /* not yet printable */
};

/** A zeroed list is empty. */
struct findings {
    VEC(struct finding) all;
};

/** Add the deadlocks, what follows from the figures, and the profile's own warnings, by kind. */
void findings_collect(const struct profile *profile, struct findings *findings);
void findings_free(struct findings *findings);
#define AUTO_FINDINGS AUTO(findings_free)
