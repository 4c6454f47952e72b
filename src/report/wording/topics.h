/*
 * The wordings that take facts, by topic. Each gives NULL for a kind that is not its own.
 *
 * None calls wording_of() for what follows in a chain, but reads each link as the kind that belongs
 * there. So whatever chain a file holds, its sentence grows only in proportion to it.
 */
#pragma once

#include "profile/finding.h"

char *wording_of_recording(const struct finding *finding);
char *wording_of_allocation(const struct finding *finding);
char *wording_of_names(const struct finding *finding);
char *wording_of_waits(const struct finding *finding);

/** A string that a finding should have, and one from a damaged file may lack. */
static inline const char *wording_fact(const char *text)
{
    return text ?: "?";
}

/** Likewise for the link after @finding: a missing one has no facts. */
static inline const struct finding *wording_next(const struct finding *finding)
{
    static const struct finding missing;
    return finding->next ?: &missing;
}
