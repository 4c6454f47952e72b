/* From --name, --unit, --cgroup and --container to pids. */
#pragma once

#include "cli/options.h"

/**
 * Append what the selectors of @options match to its pids. One that matches nothing is a warning as
 * long as there is another process. Call it before any fork, so that none of ours can be chosen.
 */
struct error *choosing_add_matches(struct options *options);
