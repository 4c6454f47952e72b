/*
 * Finds the burst or stall that stands out in a profile: a stretch of time in which a thread ran or
 * waited in one function, as it otherwise does only rarely or briefly. docs/time.md has the rules.
 */
#pragma once

#include "report/labels.h"

struct episode {
    bool is_stall; /* it waited, rather than ran */
    uint32_t thread;
    int64_t from_ns, to_ns;
    size_t repeats;       /* how many more like it that thread had */
    size_t other_threads; /* that had one of their own at that time */
    char *place;          /* "memset < rehash_table"; printable */
};

/** The longest episode in the profile of @labels, whose place the caller frees. False if none. */
bool episode_find(const struct labels *labels, struct episode *episode_ret);

/** "150 ms from 6.02s to 6.17s: ...", not yet printable. The caller frees it. */
char *episode_sentence(const struct profile *profile, const struct episode *episode);
