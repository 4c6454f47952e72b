/*
 * Drives the library's own thinning and table with a made-up clock and made-up addresses, through
 * an hour in which three sites leak argv[1] GiB as 70/20/10 beside one that frees far more. Prints
 * the truth, what the table stands for in the end, and how much of the leak found no slot.
 */
#include <stdio.h>
#include <stdlib.h>

#include "preload/blocks.h"
#include "preload/survival.h"
#include "preload/thinning.h"

#define STEPS 3000000
#define SECOND_NS INT64_C(1000000000)
#define STEP_NS (3600 * SECOND_NS / STEPS)
#define SITES 4
#define CHURNER 3
#define CHURN_FACTOR 100

static uint64_t truth[SITES], found[SITES], unfollowed;

static void allocate(int site, uint64_t size, int64_t now_ns)
{
    static uintptr_t top = 1 << 20;
    const void *block = (const void *)top;
    if (site != CHURNER)
        top += size;
    truth[site] += size;

    uint64_t key = (uint64_t)(site + 1) * HASH_FACTOR;
    struct candidate candidate = {size, now_ns,         0,
                                  true, blocks_count(), survival_freed_per_live(key)};
    enum budget budget;
    uint64_t weight = thinning_choose(&candidate, &budget);
    if (!weight)
        return;
    thinning_charge(&candidate, budget, 0);
    if (blocks_add(block, key).slot == BLOCK_SLOTS)
        unfollowed += site == CHURNER ? 0 : weight;
    else if (site == CHURNER)
        blocks_remove(block);
    else
        found[site] += weight;
}

int main(int argc, char **argv)
{
    uint64_t mean = (uint64_t)(strtod(argv[argc - 1], NULL) * (1 << 30) / STEPS);
    thinning_restart(1);
    for (int64_t step = 0; step < STEPS; step++) {
        uint64_t choice = random_below(10), size = random_below(2 * mean) / 16 * 16 + 16;
        allocate((choice >= 7) + (choice >= 9), size, step * STEP_NS);
        allocate(CHURNER, CHURN_FACTOR * size, step * STEP_NS);
    }
    printf("{\"truth\": [%lu, %lu, %lu], \"found\": [%lu, %lu, %lu], \"unfollowed\": %lu}\n",
           truth[0], truth[1], truth[2], found[0], found[1], found[2], unfollowed);
    return 0;
}
