/* The one place where findings become sentences. report/wording/ has a file for each topic. */
#pragma once

#include "profile/finding.h"

/**
 * The words for @finding, not yet printable, which the caller frees; NULL for NULL.
 * It may come from a file, so any member may be missing and any value odd.
 */
char *wording_of(const struct finding *finding);

/** The words for a @kind that has no members, and so is always worded alike; otherwise NULL. */
const char *wording_of_kind(enum finding_kind kind);
