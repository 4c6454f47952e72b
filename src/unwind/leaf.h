/*
 * A thread that is read without a stop has no link register, and so a leaf has no return address.
 * But the leaf's caller has saved its own, and the call before that one names the caller. If just
 * one call of the leaf in there has a frame that puts the word where it was found, and constants
 * that fit the thread's system call, that is the call.
 */
#pragma once

#include "unwind/code_map.h"
#include "util/hash.h"

struct leaf_call {
    uint64_t return_address;
    struct call_forecast forecast;
};

/** Remembers what the code has shown. A zeroed one is empty. */
struct leaf_memo {
    VEC(struct leaf_call) calls;
    struct int_map firsts; /* in calls */
};

void leaf_memo_free(struct leaf_memo *memo);

/** The return address of the leaf at @pc, whose caller has the stack pointer @sp; or 0. */
uint64_t leaf_find_return(struct leaf_memo *memo, const struct code_map *map,
                          const struct snapshot *snapshot, uint64_t pc, uint64_t sp);
