/* SPDX-License-Identifier: MIT */
/*
 * For each site, how many of its followed blocks are live and how many were freed. This only steers
 * how densely it is sampled: a wrong answer costs precision, and biases nothing.
 */
#pragma once

#include "buffers.h"

/** The number of a site for which there was no room. */
#define SURVIVAL_NO_SITE SURVIVAL_SITES

/** How many blocks the site with @key has freed for each one that it keeps. 0 for a new site. */
INTERNAL uint64_t survival_freed_per_live(uint64_t key);

/** Count a live block, and return the number of its site. */
INTERNAL unsigned survival_add(uint64_t key);

INTERNAL void survival_remove(unsigned site, bool is_freed);

/** Forget the sites that have no live block. */
INTERNAL void survival_reset(void);
