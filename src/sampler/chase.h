/* Follows the pointers that a capture plan lists, in the memory of a thread that is not running. */
#pragma once

#include "sampler/list_copy.h"

struct chase {
    const struct capture_plan *plan;
    uint64_t base;
    uint32_t tried, passed; /* a bit for each read */
    uint64_t addresses[PLAN_MAX_READS];
    uint64_t words[PLAN_MAX_READS][PLAN_MAX_READ_WORDS];
    struct block_cache cache;
    struct list_copy list;
};

/** The pointers are borrowed. @usual is the thread's, and may be NULL if @plan has no reads. */
void chase_begin(struct chase *chase, const struct capture_plan *plan, struct process *process,
                 struct usual_blocks *usual, uint64_t base);

/** Where to stop copying the planned stack that holds @address, or 0 if none does. */
uint64_t chase_stack_end(struct chase *chase, uint64_t address);

/** Where the read @id is made, or 0 if it fails or is none. */
uint64_t chase_address(struct chase *chase, plan_read_id id);

/** The stack pointer of a planned stack that the thread has left for the one of @sp, or 0. */
uint64_t chase_left_sp(struct chase *chase, uint64_t sp);

/** Make the reads that have a tag, and copy the list. The extras borrow from @chase. */
void chase_add_extras(struct chase *chase, struct snapshot *snapshot);
