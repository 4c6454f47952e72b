/*
 * A profile as people are shown it. In a stack that has frames of Python, Java and the like, they
 * see those and the native code that those call, but not the runtime's own, unless they ask.
 * Nor do they see the stubs through which the C library enters the kernel.
 */
#pragma once

#include "report/report.h"

/** Has its own threads, stacks and history, and borrows all else. */
struct shown_profile {
    struct profile profile;
    bool is_copy;
};

/** @whole must outlive the result, and not change. */
struct shown_profile shown_profile_of(const struct profile *whole,
                                      const struct report_options *options);
void shown_profile_free(struct shown_profile *shown);
#define AUTO_SHOWN AUTO(shown_profile_free)
