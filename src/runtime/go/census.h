/* Goes through the runtime's list of all goroutines, and groups those that are alike. */
#pragma once

#include "runtime/go/g.h"
#include "runtime/goroutines.h"
#include "util/error.h"

#define GO_CENSUS_MAX_RECORDS 2000000
#define GO_CENSUS_MAX_STACKS 20000 /* distinct ones */
#define GO_CENSUS_MAX_CALLS 250000 /* in all of those */

/** What has to be found in a program first. */
struct go_globals {
    struct go_g_layout layout;
    uint64_t all_gs;       /* the address of runtime.allgs, a slice of pointers */
    uint64_t wait_reasons; /* that of an array of strings, or 0 */
};

/** Whether @address has what runtime.allgs would. */
bool go_census_is_list(const struct go_target *target, const struct go_g_layout *layout,
                       uint64_t address);

/** Whether @address has the names of the reasons to wait. */
bool go_census_is_wait_reasons(const struct go_target *target, uint64_t address);

/** As for a goroutine_lister. */
struct error *go_census_take(const struct go_target *target, const struct go_globals *globals,
                             int64_t deadline_ns, struct goroutine_census *census);
