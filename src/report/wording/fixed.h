/* The wordings that take no facts. */
#pragma once

#include "profile/finding.h"

/** The words for a @kind that has no members, and so is always worded alike; otherwise NULL. */
const char *wording_of_kind(enum finding_kind kind);
