/* Whether this process may place probes on this kernel. */
#pragma once

#include "util/error.h"

/** Why not, and what would help; or NULL. */
struct error *permission_check(void);

/** Before Linux 5.11, BPF's maps count as locked memory. */
void permission_raise_memory_limit(void);
