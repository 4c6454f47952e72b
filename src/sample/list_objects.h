/* Finds the copy of an object among those that a plan's list has brought. */
#pragma once

#include "sample/snapshot.h"
#include "util/hash.h"

/** A zeroed one is empty. */
struct list_objects {
    struct int_map copies; /* by address */
};

/** Begin again with @extra, whose copies have @words each. It may be NULL, and is borrowed. */
void list_objects_open(struct list_objects *objects, const struct snapshot_extra *extra,
                       size_t words);

/** Not necessarily aligned; NULL if there is none. */
static inline const void *list_objects_find(const struct list_objects *objects, uint64_t address)
{
    return int_map_pointer(&objects->copies, address);
}

static inline void list_objects_free(struct list_objects *objects)
{
    int_map_free(&objects->copies);
}
