/* Steps through Go's frames by its table, and from a thread's own stack back to its goroutine. */
#pragma once

#include "unwind/hooks.h"

extern const struct unwind_hooks go_unwind_hooks;
