/* A thread that is blocked while it holds an interpreter's global lock stops all the others. */
#pragma once

#include "profile/profile.h"

/** Such a thread, unless a deadlock says so already; or NULL. */
const struct profile_thread *gil_find_blocked_holder(const struct profile *profile);

/** What to say of @holder. The caller frees it. */
char *gil_sentence(const struct profile *profile, const struct profile_thread *holder);
