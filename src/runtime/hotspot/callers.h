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
    bool allows_native;                      /* the virtual machine calls some stubs itself */
    uint32_t kept_for_java, kept_for_native; /* bit N: a stub preserves register N for its caller */
    bool lacked_register, lacked_bytes;
};

/** These two note what is missing. */
bool hotspot_search_register(struct hotspot_search *search, unsigned number, uint64_t *value_ret);
bool hotspot_search_stack(struct hotspot_search *search, uint64_t address, uint64_t *word_ret);

/** Try a caller with the frame pointer of this frame. */
bool hotspot_try_caller(struct hotspot_search *search, uint64_t pc, uint64_t sp);

/** The verdict for when all has been tried. */
enum step_verdict hotspot_search_verdict(struct hotspot_search *search, bool found);
