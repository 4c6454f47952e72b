/* probe/ samples allocation sites in a process as it is, through the kernel's probes on malloc. */
#pragma once

#include "alloc/site_source.h"

/** Why this process may not place probes on this kernel, and what would help; or NULL. */
struct error *probe_check_permitted(void);

extern const struct site_source site_source_probe;
