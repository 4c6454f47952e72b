/*
 * Names Java methods. A Method leads to its body (a ConstMethod), which is followed by the bytecode
 * and then the line table, and to its class's constant pool, which has the names.
 */
#pragma once

#include "runtime/hotspot/heap.h"
#include "runtime/hotspot/history.h"

#define HOTSPOT_CACHED_METHODS 16384
#define HOTSPOT_NO_BCI UINT32_MAX

struct hotspot_method {
    uint64_t address, klass;
    uint64_t bytecode;
    uint16_t bytecode_size;
    uint32_t line_table_size;    /* at most; 0 if it has none */
    const char *function, *file; /* the catalog's */

    uint64_t epoch;    /* in which it was last read */
    int64_t since_ns;  /* from when it is known to have been at its address */
    uint64_t survived; /* how often it was the same after a collection */
    bool was_alive;    /* in that epoch, so that it stays until the next */
    bool is_permanent;

    uint32_t last_bci, last_location; /* or PROFILE_NONE */
};

/** Set the first four fields; the rest start zeroed. */
struct hotspot_methods {
    const struct hotspot_vm *vm;
    const struct hotspot_heap *heap;
    struct hotspot_history *history;
    const struct frame_names *names;
    struct hotspot_method cached[HOTSPOT_CACHED_METHODS];
};

/**
 * The method that was at @address when the snapshot was taken, or NULL if there is no telling.
 * It is valid until the next call.
 */
struct hotspot_method *hotspot_method_at(struct hotspot_methods *methods, uint64_t address);

/** Whether its class is never unloaded. */
bool hotspot_method_is_permanent(const struct hotspot_methods *methods,
                                 struct hotspot_method *method);

/** The call of @method when it is at @bci, which may be HOTSPOT_NO_BCI. */
struct profile_frame hotspot_method_call(const struct hotspot_methods *methods,
                                         const struct hotspot_method *method, uint32_t bci);

/** The location of a frame that has only that call. */
uint32_t hotspot_method_location(const struct hotspot_methods *methods,
                                 struct hotspot_method *method, uint32_t bci);

/** Whether @method seems to call others: in the loop that ends at @bci, if one does. */
bool hotspot_method_makes_calls(const struct hotspot_methods *methods,
                                const struct hotspot_method *method, uint32_t bci);
