/*
 * Holds libdw to the budget of debug_budget.h, although one call of it can take any time and memory
 * and cannot be interrupted. While a task is *guarded*, a timer checks the budget. Once that is
 * spent, the task's *regions* of memory are *blanked*: they read as zeros, like a file that has
 * been truncated, so that the call finds nothing more to do. What it returns must be thrown away.
 */
#pragma once

#include "util/debug_budget.h"

/** Let the whole pages at @start, which hold @data, be blanked until they are removed. */
void debug_guard_add_region(struct debug_account *account, enum debug_data data, void *start,
                            size_t size);

/** Accepts a @start that was never added. */
void debug_guard_remove_region(struct debug_account *account, const void *start);

struct debug_guard {
    struct debug_budget *budget; /* NULL if there is nothing to end */
};

/** Guard @task, which must last longer. Within another guard, only that one counts. */
struct debug_guard debug_guard_begin(const struct debug_task *task);
void debug_guard_end(const struct debug_guard *guard);
#define AUTO_DEBUG_GUARD __attribute__((cleanup(debug_guard_end), unused)) const struct debug_guard

/** Whether regions that hold @data have been blanked, and not yet removed. */
bool debug_guard_has_struck(const struct debug_account *account, enum debug_data data);

/** Release what guards have left in @budget. */
void debug_guard_close(struct debug_budget *budget);
