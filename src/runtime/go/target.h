/* A running Go program as the reading of goroutines sees it, so that a model can stand in. */
#pragma once

#include "runtime/go/table.h"

struct go_target {
    /** Copy exactly @size bytes of its memory. */
    bool (*read)(void *source, uint64_t address, void *buffer, size_t size);
    /** As go_table_function(), for an address less `bias`. */
    bool (*find_function)(void *source, uint64_t address, struct go_function *function_ret);
    void *source;
    uint64_t bias;
};

static inline bool go_target_read(const struct go_target *target, uint64_t address, void *buffer,
                                  size_t size)
{
    return target->read(target->source, address, buffer, size);
}

/** The function at @address, which is one in the process. */
static inline bool go_target_function(const struct go_target *target, uint64_t address,
                                      struct go_function *function_ret)
{
    return target->find_function(target->source, address - target->bias, function_ret);
}
