/* Says what a blocked thread waits for. */
#pragma once

#include "inspect/inspection.h"

/** As far as @call and the thread's @state tell, with nothing read. */
struct profile_wait waits_outline(struct catalog *catalog, const struct syscall_state *call,
                                  enum thread_state state);

/** All that can be read of it now, but how long it has lasted. Its owner may be @thread itself. */
struct profile_wait waits_describe(struct inspection *inspection,
                                   const struct inspection_thread *thread, enum thread_state state);
