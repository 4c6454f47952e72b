/* SPDX-License-Identifier: MIT */
/* A site is one word, so that it changes atomically. It keeps its place while it has blocks. */
#include "survival.h"

#define WAYS 4

#define FREED_BITS 22
#define LIVE_BITS 18
#define MAX_FREED ((UINT64_C(1) << FREED_BITS) - 1)
#define ONE_LIVE (UINT64_C(1) << FREED_BITS)
#define NAME_SHIFT (FREED_BITS + LIVE_BITS)

_Static_assert(BLOCK_SLOTS < 1 << LIVE_BITS, "one site may have every block");

static uint64_t freed_of(uint64_t word)
{
    return word & MAX_FREED;
}

static uint64_t live_of(uint64_t word)
{
    return (word >> FREED_BITS) % (1 << LIVE_BITS);
}

/** The word of a site without blocks. It has the bits of @key that follow those of its place. */
static uint64_t name_of(uint64_t key)
{
    return key << SURVIVAL_SITE_BITS >> NAME_SHIFT << NAME_SHIFT;
}

/** The site of @key, or else the one that it may replace, or else none. */
static unsigned find(uint64_t key, uint64_t *word_ret)
{
    unsigned home = key >> (64 - SURVIVAL_SITE_BITS), found = SURVIVAL_NO_SITE;
    for (unsigned way = 0; way < WAYS; way++) {
        uint64_t word = LOAD(shared.sites[home ^ way]);
        if ((word ^ name_of(key)) >> NAME_SHIFT == 0) {
            *word_ret = word;
            return home ^ way;
        }
        if (!live_of(word) && (found == SURVIVAL_NO_SITE || freed_of(word) < freed_of(*word_ret))) {
            *word_ret = word;
            found = home ^ way;
        }
    }
    return found;
}

/** @word if it is the site of @key, or else a new one. */
static uint64_t as_site_of(uint64_t key, uint64_t word)
{
    return (word ^ name_of(key)) >> NAME_SHIFT ? name_of(key) : word;
}

uint64_t survival_freed_per_live(uint64_t key)
{
    uint64_t word = 0;
    /* Nothing can be learned of a site without a place, so it gets no benefit of the doubt. */
    if (find(key, &word) == SURVIVAL_NO_SITE)
        return MAX_FREED;
    word = as_site_of(key, word);
    return (uint32_t)freed_of(word) / (uint32_t)(live_of(word) + 1);
}

unsigned survival_add(uint64_t key)
{
    for (;;) {
        uint64_t word = 0;
        unsigned site = find(key, &word);
        if (site == SURVIVAL_NO_SITE ||
            SWAP_IF(shared.sites[site], word, as_site_of(key, word) + ONE_LIVE))
            return site;
    }
}

void survival_remove(unsigned site, bool is_freed)
{
    if (site >= SURVIVAL_NO_SITE)
        return;
    uint64_t word = LOAD(shared.sites[site]);
    while (!SWAP_IF(shared.sites[site], word,
                    word - ONE_LIVE + (is_freed && freed_of(word) < MAX_FREED)))
        continue;
}

void survival_reset(void)
{
    for (unsigned site = 0; site < SURVIVAL_SITES; site++) {
        uint64_t word = LOAD(shared.sites[site]);
        if (word && !live_of(word))
            SWAP_IF(shared.sites[site], word, 0);
    }
}
