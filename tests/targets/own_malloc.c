/* Has its own allocator, older than C23, and frees a block with whichever free_sized() there is. */
#include <dlfcn.h>
#include <string.h>

#include "target.h"

#define ALIGNMENT 16

static _Alignas(ALIGNMENT) char pool[1 << 20];
static size_t used;
static void *last_freed;

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */
void *malloc(size_t size)
{
    void *block = pool + used;
    used += (size + ALIGNMENT) / ALIGNMENT * ALIGNMENT;
    return used < sizeof(pool) ? block : NULL;
}

void *calloc(size_t count, size_t size)
{
    return malloc(count * size ?: 1);
}

void *realloc(void *block, size_t size)
{
    void *moved = malloc(size);
    return block && moved ? memmove(moved, block, size) : moved;
}

void free(void *block)
{
    last_freed = block;
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */

int main(void)
{
    typedef void sized_function(void *block, size_t size);
    sized_function *free_with_size = (sized_function *)dlsym(RTLD_DEFAULT, "free_sized");
    void *block = malloc(100);
    REQUIRE(free_with_size);
    free_with_size(block, 100);
    say(last_freed == block ? "freed" : "lost");
    return 0;
}
