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
