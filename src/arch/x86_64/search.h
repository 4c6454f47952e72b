/*
 * Follows every path through machine code once, and keeps track of the registers and of what has
 * been stored on the stack. Paths with fewer guesses come first: a call may never return, and the
 * target of an indirect jump is unknown.
 */
#pragma once

#include "arch/code.h"
#include "arch/x86_64/effects.h"
#include "util/hash.h"
#include "util/vec.h"

#define X86_MAX_SLOTS 20
#define X86_WINDOW_BYTES 512

/** A word of memory and what it holds. */
struct x86_slot {
    struct x86_value address, value;
};

struct x86_path {
    struct x86_state state;
    bool has_popped, has_called;
    bool has_guessed_case;       /* of a switch */
    struct x86_value sp_at_call; /* the highest that it was at any call */
    size_t slot_count;
    struct x86_slot slots[X86_MAX_SLOTS]; /* what it has stored that a frame may rest on */
};

struct x86_search {
    const struct code_reader *code;
    const struct function_finder *functions; /* NULL where they are not known */
    uint64_t lowest, highest;                /* paths end outside these addresses */
    size_t steps_left;

    struct x86_path path;               /* the present one, if is_following */
    struct x86_instruction instruction; /* the last that it executed */
    bool is_following;
    VEC(struct x86_path) branches, doubtful;
    size_t next_doubtful;
    struct int_map visited; /* the origin of rsp at each instruction */
    bool sp_varies;         /* paths met with unrelated stack pointers, as after alloca */
    uint32_t next_origin;
    VEC(struct x86_slot) loads; /* from memory that no path had written */

    uint8_t window[X86_WINDOW_BYTES];
    uint64_t window_start;
    size_t window_size;
};

/** It will follow at most @steps instructions. */
void x86_search_start(struct x86_search *search, const struct code_reader *code, uint64_t address,
                      size_t steps);
void x86_search_free(struct x86_search *search);

/** Move to an instruction that no path has reached yet. False when there is none. */
bool x86_search_advance(struct x86_search *search);

/** Execute that instruction, and queue whatever may come after it. */
enum x86_flow x86_search_execute(struct x86_search *search);

/** Note that the present path has just come back from a call. False if its function ends there. */
bool x86_search_resume(struct x86_search *search);

/** Where @value, less its offset, was loaded from, if it was in memory from the start. */
const struct x86_value *x86_search_source(const struct x86_search *search, struct x86_value value);

/** What @path has stored at @address, or NULL. */
const struct x86_value *x86_path_stored(const struct x86_path *path, struct x86_value address);
