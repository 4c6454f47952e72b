/* Says which of the descriptors that a thread polls are most likely to tell why it waits. */
#pragma once

#include "inspect/inspection.h"

/** Fill in @wait for @call, which is a CALL_POLL, CALL_SELECT or CALL_EPOLL. */
void polls_describe_wait(struct inspection *inspection, const struct syscall_state *call,
                         struct profile_wait *wait);
