/* Finds the sources of allocation counters in a process, and picks the best that can be read. */
#pragma once

#include "alloc/source.h"
#include "profile/finding.h"

struct alloc_selector;

/** A source in one module. */
struct alloc_choice {
    const struct alloc_source *source;
    void *reader;
    uint64_t serial;  /* from 1, and different for each that a selector opens */
    bool loaded_late; /* after the selector was made, so its counters started at 0 since */
};

/** Copies @target and @sources. @only is the name of the one source to consider, or NULL. */
struct alloc_selector *alloc_selector_new(const struct alloc_target *target,
                                          const struct alloc_source_list *sources,
                                          const char *only);
void alloc_selector_free(struct alloc_selector *selector);

/**
 * The best source that is ready for a batch of reads, valid until the next call, or NULL. Once one
 * has been chosen, a worse one never is, and a better one as soon as it becomes readable.
 */
const struct alloc_choice *alloc_selector_choose(struct alloc_selector *selector, int64_t now_ns,
                                                 bool thorough);

/**
 * Whether a source that is present and better than the chosen one is not read, and why.
 * The finding's strings are valid until the next choice.
 */
bool alloc_selector_obstacle(const struct alloc_selector *selector, struct finding *why_ret);

/** Why nothing was chosen, and how to get counters. Its strings last as long. */
struct finding alloc_selector_explain(const struct alloc_selector *selector);
