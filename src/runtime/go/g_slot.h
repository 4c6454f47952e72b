/*
 * The thread-local variable that points to a thread's present g. In a program of pure Go it is the
 * only one, or on some machines unused. With C's beside it, or in a library, the linker or the
 * loader chooses its place.
 */
#pragma once

#include "runtime/runtime.h"

enum go_slot_state {
    GO_SLOT_FOUND,
    GO_SLOT_UNKNOWN,
    GO_SLOT_PENDING, /* the loader has yet to choose */
};

/** Whether the code of @image tells where the variable is. */
bool go_g_slot_is_known(struct image *image);

/** Its distance from the thread pointer, for the Go binary @module of @process. */
enum go_slot_state go_g_slot_find(struct process *process, const struct loaded_module *module,
                                  int32_t *offset_ret);
