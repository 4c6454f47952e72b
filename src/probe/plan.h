/* Which functions of an allocator are probed, and where. */
#pragma once

#include "arch/probes.h"
#include "elf/image.h"

/** What a function's arguments mean. Each member counts them from 1, and is 0 for none. */
struct signature {
    uint8_t size, count; /* it allocates their product */
    uint8_t old_block;   /* which it frees */
    uint8_t result;      /* where it stores the new block, in place of returning it */
};

/** A zeroed one is empty. */
struct probe_plan {
    probe_point_list points;          /* by ELF address */
    VEC(struct signature) signatures; /* by a point's `function` */
    bool follows_blocks;
};

/** Whether @image has a malloc() of its own that a program may be using. */
bool plan_has_allocator(struct image *image);

/**
 * Plan for the allocator in @image, which is called @name in errors. Where each probe takes long to
 * remove, ask for @few of them, at the price of some slower hits.
 */
struct error *plan_make(struct image *image, const char *name, bool follows_blocks, bool few,
                        struct probe_plan *plan);
void plan_free(struct probe_plan *plan);

/** Whether @index is the first of the points that have its address, and so counts the hits. */
static inline bool plan_is_distinct(const struct probe_plan *plan, size_t index)
{
    return !index || plan->points.items[index - 1].address != plan->points.items[index].address;
}
