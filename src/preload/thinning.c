/* SPDX-License-Identifier: MIT */
/*
 * Each kind of pressure doubles the interval, the bytes that a sample stands for, at even steps. A
 * candidate that is heavier than the interval is kept as it is. The lighter ones are laid end to
 * end and cut into strides of that length. Of each stride one is kept, at a random place, and
 * weighs as much as the stride.
 */
#include "thinning.h"

#include <sys/param.h>

#include "blocks.h"
#include "writer.h"

/* Copying runs up a debt that time pays off: at most 8,000 samples or 16 MiB a second. */
#define DEBT_UNIT_BYTES 2048
#define DEBT_UNIT_NS INT64_C(125000)
#define COMMON_FREE_UNITS 512
#define UNITS_PER_DOUBLING 128

/* A leak may come in one burst, so its first doublings take longer. */
#define KEEPER_SLOW_DOUBLINGS 4
#define KEEPER_SLOW_UNITS 1024

/* A leak that doubles adds this many blocks to the table, which thus has room for any. */
#define BLOCKS_PER_DOUBLING 2048

#define FREED_PER_DOUBLING 2
#define FREE_BACKLOG (WRITER_FULL * 5 / 8)
#define MAX_DOUBLINGS 40

/** A stride that is this many times longer than the interval dates from pressure that is over. */
#define STALE_STRIDE 8

struct stride {
    uint64_t length, left;
    uint64_t chosen; /* the place that is kept, counted from the end */
};

static __thread uint64_t random_state;
static __thread struct stride strides[BUDGETS];
static int64_t debt_paid_ns[BUDGETS];

/* From the high bits of a linear congruential generator. */
uint64_t random_below(uint64_t bound)
{
    random_state = random_state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (uint64_t)(((__uint128_t)random_state * bound) >> 64);
}

void thinning_restart(uint64_t seed)
{
    random_state = (seed ^ (uintptr_t)&random_state) * HASH_FACTOR;
    for (int budget = 0; budget < BUDGETS; budget++)
        strides[budget].left = 0;
}

static uint64_t doubled(uint64_t interval, uint64_t doublings)
{
    return interval << MIN(doublings, MAX_DOUBLINGS);
}

static uint64_t excess(uint64_t amount, uint64_t limit)
{
    return amount > limit ? amount - limit : 0;
}

static int64_t unit_ns(const struct candidate *candidate)
{
    return candidate->is_followed ? BUDGETS * DEBT_UNIT_NS : DEBT_UNIT_NS;
}

static uint64_t debt_units(const struct candidate *candidate, enum budget budget)
{
    uint64_t debt_ns = excess(LOAD(debt_paid_ns[budget]), candidate->now_ns);
    return debt_ns / DEBT_UNIT_NS / (candidate->is_followed ? BUDGETS : 1);
}

/* A race may forgive one sample's debt, which biases nothing. */
void thinning_charge(const struct candidate *candidate, enum budget budget, size_t bytes)
{
    int64_t from_ns = MAX(LOAD(debt_paid_ns[budget]), candidate->now_ns);
    STORE(debt_paid_ns[budget],
          from_ns + (int64_t)(1 + bytes / DEBT_UNIT_BYTES) * unit_ns(candidate));
}

static uint64_t keeper_doublings(const struct candidate *candidate)
{
    uint64_t units = debt_units(candidate, BUDGET_KEEPERS);
    uint64_t fast_units = excess(units, KEEPER_SLOW_DOUBLINGS * KEEPER_SLOW_UNITS);
    return (units - fast_units) / KEEPER_SLOW_UNITS + fast_units / UNITS_PER_DOUBLING;
}

/** What keeps the ring and the table from running over, whichever budget pays. */
static uint64_t least_interval(const struct candidate *candidate)
{
    uint64_t for_table = excess(candidate->followed_blocks, BLOCKS_CROWDED) / BLOCKS_PER_DOUBLING;
    return doubled(KEEPER_INTERVAL, MAX(for_table, excess(candidate->backlog, FREE_BACKLOG)));
}

static uint64_t keep_by_stride(struct stride *stride, uint64_t weight, uint64_t interval)
{
    if (weight >= interval)
        return weight;
    /* The second is for a signal handler that has allocated in the middle of the loop. */
    if (stride->length / STALE_STRIDE >= interval || stride->left > stride->length)
        stride->left = 0;
    uint64_t kept = 0;
    while (weight) {
        if (!stride->left)
            *stride = (struct stride){interval, interval, random_below(interval)};
        uint64_t covered = MIN(weight, stride->left);
        if (stride->left - covered <= stride->chosen && stride->chosen < stride->left)
            kept += stride->length;
        stride->left -= covered;
        weight -= covered;
    }
    return kept;
}

uint64_t thinning_choose(const struct candidate *candidate, enum budget *budget_ret)
{
    uint64_t weight = candidate->weight, least = least_interval(candidate);
    uint64_t common_units = excess(debt_units(candidate, BUDGET_COMMON), COMMON_FREE_UNITS);
    uint64_t common = MAX(least, doubled(COMMON_INTERVAL, common_units / UNITS_PER_DOUBLING));
    if (candidate->is_followed) {
        uint64_t for_site = candidate->freed_per_live / FREED_PER_DOUBLING;
        uint64_t own = MAX(least, doubled(KEEPER_INTERVAL, keeper_doublings(candidate) + for_site));
        *budget_ret = BUDGET_KEEPERS;
        if (!for_site && own <= common)
            return keep_by_stride(&strides[BUDGET_KEEPERS], weight, own);
        /* Sites with intervals of their own cannot share strides. */
        if (own < common)
            return random_below(own) < weight ? MAX(weight, own) : 0;
    }
    *budget_ret = BUDGET_COMMON;
    return keep_by_stride(&strides[BUDGET_COMMON], weight, common);
}
