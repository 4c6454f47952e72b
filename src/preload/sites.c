/* SPDX-License-Identifier: MIT */
/*
 * Chooses the allocations whose stacks go into the ring, in two steps. Each step keeps the expected
 * weight of every allocation equal to its size.
 *
 * 1. Marks lie at random distances along the bytes that a thread allocates. An allocation that
 *    covers marks is a candidate, and weighs one mean distance for each.
 * 2. Candidates are thinned out (thinning.h).
 */
#include "sites.h"

#include <sys/param.h>

#include "blocks.h"
#include "first.h"
#include "sanitizers.h"
#include "stack.h"
#include "survival.h"
#include "thinning.h"
#include "writer.h"

/** How much a thread allocates between two checks for a reader, and so may miss at the start. */
#define IDLE_DISTANCE (16 << 10)

EXPORT uint8_t attach_prof_is_bypassed;

__thread int64_t bytes_until_sample;
static __thread uint64_t mean_distance; /* between its marks, or 0 if it has none */

/** Lay marks as if they had been there before the allocation of @size bytes. */
static void start_marks(uint64_t distance, size_t size, int64_t now_ns)
{
    /* Threads that follow one another within a tick of the clock are alike in all else. */
    static uint64_t starts;
    thinning_restart((uint64_t)now_ns + FETCH_ADD(starts, 1) * HASH_FACTOR);
    /* From an arbitrary byte, the way to the next mark is distributed as the lesser of two. */
    uint64_t first = random_below(2 * distance), second = random_below(2 * distance);
    bytes_until_sample = (int64_t)MIN(first, second) - (int64_t)size;
    mean_distance = distance;
}

static uint64_t weigh_by_marks(uint64_t distance, size_t size)
{
    if (size >= 2 * distance) {
        /* It is certain to be a candidate, so it can weigh its exact size and use up no marks. */
        bytes_until_sample += (int64_t)size;
        return size;
    }
    uint64_t weight = 0;
    for (; bytes_until_sample < 0; weight += distance)
        bytes_until_sample += (int64_t)random_below(2 * distance + 1);
    return weight;
}

void sites_restart(void)
{
    mean_distance = 0;
    bytes_until_sample = 0;
}

/** By a call, since the address of the program's malloc() may be a stub's or a wrapper's. */
static bool is_malloc_bypassed(void)
{
    void *(*first_malloc)(size_t) = (void *(*)(size_t))first_find("malloc");
    int64_t before = bytes_until_sample;
    void *block = first_malloc ? first_malloc(1) : NULL;
    bool is_bypassed = block && bytes_until_sample == before;
    first_free(block);
    return is_bypassed;
}

__attribute__((constructor)) static void sites_start(void)
{
    if (has_sanitizer())
        return;
    /* What we allocate here is not the program's. */
    struct attach_prof_counters before = attach_prof_counters;
    bytes_until_sample = INT64_MAX;
    attach_prof_is_bypassed = is_malloc_bypassed();
    site_key_prepare();
    stack_prepare();
    /* A command that the tool started could otherwise be over before it has found the ring. */
    lease_await_first();
    attach_prof_counters = before;
    sites_restart();
}

static void rest(void)
{
    mean_distance = 0;
    bytes_until_sample = IDLE_DISTANCE;
}

static NOINLINE void consider_with_readers(void *block, size_t size, const struct caller *caller)
{
    int64_t now_ns = lease_clock_ns();
    struct lease_terms terms = lease_review(now_ns);
    blocks_tidy(&terms, now_ns);
    /* An earlier block here went by a way that we do not see, such as jemalloc's dallocx(). */
    if (blocks_may_have(block))
        blocks_remove(block);
    if (!terms.is_held) {
        rest();
        return;
    }
    uint64_t distance = terms.wants_blocks ? KEEPER_INTERVAL : COMMON_INTERVAL;
    if (mean_distance != distance)
        start_marks(distance, size, now_ns);
    struct candidate candidate = {weigh_by_marks(distance, size), now_ns, writer_backlog(&terms),
                                  .is_followed = terms.wants_blocks};
    if (!candidate.weight)
        return;

    uint64_t key = 0;
    if (candidate.is_followed) {
        buffers_prepare_tables();
        key = site_key(caller, size);
        candidate.followed_blocks = blocks_count();
        candidate.freed_per_live = survival_freed_per_live(key);
    }
    enum budget budget;
    uint64_t weight = thinning_choose(&candidate, &budget);
    if (!weight)
        return;
    /* The block comes first, so that a reader that has the sample finds it in the table. */
    struct site_trailer trailer = {0};
    if (candidate.is_followed)
        trailer = blocks_add(block, key);
    thinning_charge(&candidate, budget, writer_publish(caller, weight, trailer, &terms));
}

void sites_consider(void *block, size_t size, void *return_address, void *frame_end, void *frame)
{
    if (!lease_has_readers() && !blocks_count()) {
        rest();
        return;
    }
    consider_with_readers(block, size,
                          &(struct caller){(uintptr_t)return_address, (uintptr_t)frame_end,
                                           *(const uintptr_t *)frame});
}
