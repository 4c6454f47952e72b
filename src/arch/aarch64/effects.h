/* What a run of instructions does to the registers and the stack, in terms of how they began. */
#pragma once

#include "arch/aarch64/fetch.h"

#define A64_MAX_SLOTS 16

struct a64_value {
    enum {
        A64_UNKNOWN,
        A64_FIXED,  /* offset */
        A64_FIRST,  /* offset plus the first value of `base` */
        A64_LOADED, /* offset plus the word that was at `slot` from the first value of `base` */
    } kind : 8;
    uint8_t base;
    int32_t slot;
    uint64_t offset;
};

struct a64_state {
    uint64_t address;
    struct a64_value registers[A64_REGISTERS];
    bool has_called;

    /* Where the path has stored the link register, or one that a call preserves. */
    size_t slot_count;
    struct a64_slot {
        struct a64_value address, value;
    } slots[A64_MAX_SLOTS];
};

void a64_start(struct a64_state *state, uint64_t address);

/** Apply @instruction, and move on to the one after it. A call is taken to return. */
void a64_execute(struct a64_state *state, const struct a64_instruction *instruction);

/** The frame at the start of the path, if its end returns to the address in register @number. */
bool a64_layout_before_exit(const struct a64_state *state, unsigned number,
                            struct frame_layout *layout_ret);

/**
 * The frame at the end of a path that began at a function's entry. @sp_varies says that other paths
 * may come with another stack pointer.
 */
struct entry_trace a64_layout_since_entry(const struct a64_state *state, bool sp_varies);
