#include "heap/meter.h"

#include "heap/allocator.h"

struct heap_meter {
    struct address_space *space;
    uint64_t version; /* of the space, for which the allocators were found */
    struct allocators allocators;
    struct pages pages;
};

struct heap_meter *heap_meter_new(struct address_space *space)
{
    struct heap_meter *meter = MEM_NEW(struct heap_meter);
    meter->space = space;
    pages_init(&meter->pages, address_space_process(space));
    return meter;
}

void heap_meter_free(struct heap_meter *meter)
{
    if (!meter)
        return;
    pages_close(&meter->pages);
    free(meter);
}

bool heap_meter_read(struct heap_meter *meter, int64_t *bytes_ret)
{
    if (meter->version != address_space_version(meter->space)) {
        meter->version = address_space_version(meter->space);
        meter->allocators = allocators_find(meter->space);
    }
    if (!meter->allocators.glibc || meter->allocators.other_has_malloc)
        return false;

    struct malloc_state state = allocators_glibc_state(&meter->allocators, &meter->pages.source);
    struct malloc_parameters parameters;
    AUTO_VEC malloc_arena_list arenas = {0};
    if (!malloc_read_parameters(&state, &parameters) || !malloc_read_arenas(&state, &arenas))
        return false;
    uint64_t bytes = parameters.mapped_bytes;
    VEC_FOREACH (arena, &arenas)
        bytes += arena->system_bytes;
    if (!allocators_use_glibc(&meter->allocators, bytes))
        return false;
    *bytes_ret = (int64_t)bytes;
    return true;
}
