/*
 * Trying out where a frame's caller is. A candidate counts only if its pc is a place that Java code
 * returns to. Each function that succeeds has put the caller's registers in the step.
 */
#pragma once

#include "runtime/hotspot/interpreter.h"
#include "runtime/hotspot/sites.h"

struct hotspot_search {
    const struct hotspot_interpreter *interpreter;
    struct hotspot_sites *sites;
    struct frame_step *step;
    bool allows_native; /* the virtual machine calls some stubs itself */
    bool is_leaf;       /* it preserves registers as a C function does */
    bool lacked_register, lacked_bytes;
};

/** These two note what is missing. */
bool hotspot_search_register(struct hotspot_search *search, unsigned number, uint64_t *value_ret);
bool hotspot_search_stack(struct hotspot_search *search, uint64_t address, uint64_t *word_ret);

/** Try a caller with the frame pointer of this frame. */
bool hotspot_try_caller(struct hotspot_search *search, uint64_t pc, uint64_t sp);

bool hotspot_try_layout(struct hotspot_search *search, const struct frame_layout *layout);

/** Try each of a few words from @offset above the stack pointer, as a guess at a frame's top. */
bool hotspot_try_nearby(struct hotspot_search *search, uint32_t offset, bool has_saved_fp);

/** The verdict for when all has been tried. */
enum step_verdict hotspot_search_verdict(struct hotspot_search *search, bool found);
