/* Finding the malloc that serves a process, and making sure that it is safe to probe. */
#pragma once

#include "modules/address_space.h"
#include "probe/plan.h"

/** Sets *@module_ret to NULL if it is yet to be loaded. An error tells that it never will be. */
struct error *allocator_find(struct address_space *space, const struct loaded_module **module_ret);

/** A descriptor of the very file that is mapped, or -1 with errno set. */
int allocator_open_file(struct address_space *space, const struct loaded_module *module);

/** Refuse code that differs from its file, in which a breakpoint could split an instruction. */
struct error *allocator_check_code(struct process *process, const struct loaded_module *module,
                                   const struct probe_plan *plan);

/** The size of the pages with points that are not resident, as probes will make them. */
int64_t allocator_count_absent_bytes(struct process *process, const struct loaded_module *module,
                                     const struct probe_plan *plan);
