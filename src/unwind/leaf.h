/*
 * A thread that is read without a stop has no link register, and so a leaf has no return address.
 * But the leaf's caller has saved its own, and the call before that one names the caller. If just
 * one call of the leaf in there has a frame that puts the word where it was found, that is the
 * call.
 */
#pragma once

#include "unwind/code_map.h"
#include "util/hash.h"

/** Remembers what the code has shown. A zeroed one is empty. */
struct leaf_memo {
    struct int_map answers;
};

void leaf_memo_free(struct leaf_memo *memo);

/** The return address of the leaf at @pc, whose caller has the stack pointer @sp; or 0. */
uint64_t leaf_find_return(struct leaf_memo *memo, const struct code_map *map,
                          const struct snapshot *snapshot, uint64_t pc, uint64_t sp);
