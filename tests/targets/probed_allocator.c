/* An allocator that the tool does not know, under the name ENTRY. It never reuses a block. */
#include <stdatomic.h>
#include <stddef.h>

#define ALIGNMENT 16

static _Alignas(ALIGNMENT) char arena[64 << 20];
static _Atomic size_t used;

void *ENTRY(size_t size);
void free(void *block);

void *ENTRY(size_t size)
{
    size_t rounded = (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    size_t start = atomic_fetch_add(&used, rounded);
    return size < sizeof(arena) && start + rounded <= sizeof(arena) ? arena + start : NULL;
}

void free(void *block)
{
    (void)block;
}
