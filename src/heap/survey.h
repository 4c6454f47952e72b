/*
 * heap/ says what the heap of a live process holds, without stopping it or changing a page of it.
 *
 * A survey (here) is one reading of a process. allocator.h finds glibc's malloc, whose structures
 * are in libc/malloc_state.h. contents.h has walk.h go through each arena, scan.h search for mapped
 * blocks and free_lists.h (with fast_tally.h) count the small freed ones; all three feed census.h,
 * for which types.h names vtables. residency.h then accounts for the resident memory. growth.h
 * compares two surveys, subject.h follows a process from the one to the other, and group.h several.
 * meter.h reads just the total.
 */
#pragma once

#include "heap/contents.h"
#include "heap/residency.h"
#include "runtime/table.h"

struct heap_survey {
    int64_t time_ns;
    char name[PROC_NAME_SIZE];
    char *command_line; /* or NULL */

    bool has_glibc;    /* its malloc serves the process, or a part of it */
    bool has_contents; /* and could be read */
    struct heap_contents contents;

    const char *other_allocator; /* or NULL */
    int64_t other_system_bytes;  /* what that has from the system, or PROFILE_UNKNOWN */
    bool has_preload;            /* so that finding a leak's code takes no probes */
    bool is_partial;             /* it was given up */
    struct runtime_list runtimes;

    heap_thread_list threads;
    struct residency residency;
};

/** Fill the zeroed @survey. Call heap_survey_free() either way. */
struct error *heap_survey_take(struct address_space *space, struct heap_progress *progress,
                               struct heap_survey *survey);

/** The allocator that the figures are of, or NULL if none is known. */
static inline const char *heap_survey_allocator(const struct heap_survey *survey)
{
    return survey->has_glibc ? "glibc" : survey->other_allocator;
}

/** Leaves it zeroed. */
void heap_survey_free(struct heap_survey *survey);
