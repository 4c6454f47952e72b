/* Says what is behind the descriptors in a blocked call. Each result is in the profile. */
#pragma once

#include "inspect/inspection.h"

/** For a call whose first argument is a descriptor. */
const struct finding *descriptors_of_first(struct inspection *inspection,
                                           const struct syscall_state *call);

/** Likewise, and which process holds the lock on that file. */
const struct finding *descriptors_of_file_lock(struct inspection *inspection,
                                               const struct syscall_state *call);

/** The first few that such a call polls, and how many more; NULL if it polls none. */
const struct finding *descriptors_of_poll(struct inspection *inspection,
                                          const struct syscall_state *call);
const struct finding *descriptors_of_select(struct inspection *inspection,
                                            const struct syscall_state *call);
const struct finding *descriptors_of_epoll(struct inspection *inspection,
                                           const struct syscall_state *call);
