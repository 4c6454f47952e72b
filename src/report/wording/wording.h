/* The one place where findings become sentences. The other files here have a topic each. */
#pragma once

#include "profile/finding.h"

/**
 * The words for @finding, not yet printable, which the caller frees; NULL for NULL.
 * It may come from a file, so any member may be missing and any value odd.
 */
char *wording_of(const struct finding *finding);
