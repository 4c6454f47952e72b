#pragma once

#include "profile/profile.h"

/** Whether @thread was last seen in @state. Its own may be unknown. */
static inline bool thread_is(const struct profile_thread *thread, const char *state)
{
    return thread->state && strcmp(thread->state, state) == 0;
}
