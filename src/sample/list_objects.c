#include "sample/list_objects.h"

#include <string.h>

void list_objects_open(struct list_objects *objects, const struct snapshot_extra *extra,
                       size_t words)
{
    list_objects_free(objects);
    uint64_t address;
    size_t count = extra ? extra->size / sizeof(address) / (1 + words) : 0;
    for (size_t i = 0; i < count; i++) {
        memcpy(&address, extra->bytes + i * sizeof(address), sizeof(address));
        int_map_put(&objects->copies, address,
                    (uintptr_t)(extra->bytes + (count + i * words) * sizeof(address)));
    }
}
