/* A library that holds a block until its destructor, which runs after that of one preloaded. */
#include "target.h"

static void *volatile block;

void frees_in_destructor(void);

void frees_in_destructor(void)
{
    block = malloc(1 << 20);
}

__attribute__((destructor)) static void end(void)
{
    free(block);
}
