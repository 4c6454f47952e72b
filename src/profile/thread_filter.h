/* The meaning of --thread. */
#pragma once

#include "profile/profile.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Whether one of @filters is @tid in decimal, or a glob that matches @name, which may be NULL. */
bool thread_filter_matches(const char *const *filters, size_t count, int64_t tid, const char *name);

/** Likewise for either of the names of @thread. */
static inline bool thread_filter_keeps(const char *const *filters, size_t count,
                                       const struct profile_thread *thread)
{
    return thread_filter_matches(filters, count, thread->tid, thread->name) ||
           thread_filter_matches(filters, count, thread->tid, thread->runtime_name);
}
