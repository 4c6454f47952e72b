/* SPDX-License-Identifier: MIT */
/*
 * Keeps fewer candidates when they come faster than they should be copied, and gives those more
 * weight. A candidate's chance depends only on what came before it, so there is no bias.
 */
#pragma once

#include "macros.h"

/** The densest sampling, in bytes for each sample: of all sites, and of those that keep blocks. */
#define COMMON_INTERVAL (UINT64_C(32) << 10)
#define KEEPER_INTERVAL (UINT64_C(4) << 10)

/**
 * While blocks are followed, half of the copying is set aside for the sites that have not been seen
 * to free theirs. Otherwise a site that frees a hundred times more would starve a leak of samples.
 */
enum budget {
    BUDGET_COMMON,
    BUDGET_KEEPERS,
    BUDGETS,
};

struct candidate {
    uint64_t weight;
    int64_t now_ns;
    unsigned backlog; /* of the ring */
    bool is_followed;
    uint64_t followed_blocks, freed_per_live; /* in the table, and at its site */
};

/** The weight that @candidate is kept with, or 0. */
INTERNAL uint64_t thinning_choose(const struct candidate *candidate, enum budget *budget_ret);

/** Charge @budget for having kept @candidate, with @bytes of stack. */
INTERNAL void thinning_charge(const struct candidate *candidate, enum budget budget, size_t bytes);

/** Start this thread afresh, with random numbers from @seed. */
INTERNAL void thinning_restart(uint64_t seed);

/** Uniform in [0, @bound). */
INTERNAL uint64_t random_below(uint64_t bound);
