/* Copying what a plan asks for, without reading any file: the thread may be stopped meanwhile. */
#pragma once

#include "sampler/chase.h"

#define STACK_AHEAD_BYTES (32 * KIB)

/** What a thread's recent copies needed. The part of its stack is at most STACK_AHEAD_BYTES. */
struct usual_range {
    uint64_t start, end;
    bool is_likely;              /* to hold the next one too */
    uint64_t stand_in;           /* for the register that is the base of its plan */
    struct usual_blocks *blocks; /* NULL until a plan has reads; for the thread's owner to free */
};

/** A thread whose stack is to be copied. */
struct stack_source {
    struct process process;
    uint64_t main_stack_start; /* as in its program_id */
    const struct capture_plan *plan;
    struct usual_range *usual;
};

/** Owns the memory that a snapshot borrows, until the next copy. */
struct stack_copier;

/** It lasts as long as the process. */
struct stack_copier *stack_copier_new(void);

/**
 * Copy the part of its stack that a stopped thread is likely to be using, before its registers
 * are known. Empty if there is no telling.
 */
struct stack_range stack_copy_ahead(struct stack_copier *copier, struct stack_source source);

/**
 * Fill the ranges and extras of @snapshot, whose stack pointer and thread pointer are set. @ahead,
 * unless empty, must be from the same stop.
 */
void stack_copy(struct stack_copier *copier, struct stack_source source, struct stack_range ahead,
                struct snapshot *snapshot);

/**
 * Drop what a clock copied beyond the end of the stack from @snapshot, whose thread pointer is set.
 * False if the copy is known to fall short of that end.
 */
bool stack_copy_trim(struct stack_source source, struct snapshot *snapshot);

/**
 * Go through the motions of a copy, and throw it away. Between ticks the caches go cold, and it is
 * better to refill them before a stop than during it.
 */
void stack_copy_rehearse(struct stack_copier *copier, struct stack_source source,
                         uint64_t thread_pointer);

/**
 * Tells whether a thread is still where it was. It covers what a read without a stop would find of
 * @snapshot, which must be the last that was copied.
 */
uint64_t stack_copy_hash(const struct stack_copier *copier, const struct snapshot *snapshot);
