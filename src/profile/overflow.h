/* Sums saturate rather than wrap around. This finds out whether one has. */
#pragma once

#include "profile/profile.h"

/** Whether a sum in @profile, or the total of one of its weights, is too large for 63 bits. */
bool profile_has_overflowed(const struct profile *profile);
