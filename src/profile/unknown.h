/* What is not known is NULL, PROFILE_UNKNOWN or PROFILE_NONE, and never zero. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define PROFILE_UNKNOWN INT64_MIN /* a number */
#define PROFILE_NONE UINT32_MAX   /* an index */

static inline bool profile_known(int64_t value)
{
    return value != PROFILE_UNKNOWN;
}

/** Add @amount to *@total, where either may be unknown. Saturates. */
static inline void profile_accumulate(int64_t *total, int64_t amount)
{
    if (!profile_known(amount))
        return;
    if (!profile_known(*total))
        *total = amount;
    else if (__builtin_add_overflow(*total, amount, total) || !profile_known(*total))
        *total = amount < 0 ? -INT64_MAX : INT64_MAX;
}
