/* Prints where the preload library keeps what the tests look at. */
#include <stddef.h>
#include <stdio.h>

#include "preload/shared.h"

#define PRINT_OFFSET(member) printf("\"" #member "\": %zu, ", offsetof(struct site_memory, member))

int main(void)
{
    printf("{");
    PRINT_OFFSET(control.readers);
    PRINT_OFFSET(control.blocks.count);
    PRINT_OFFSET(ring);
    PRINT_OFFSET(ring.heads.sequence);
    PRINT_OFFSET(tags);
    printf("\"reader_bytes\": %zu, \"readers_bytes\": %zu, \"slots\": %d}\n",
           sizeof(struct reader_lease), SITE_READERS * sizeof(struct reader_lease), BLOCK_SLOTS);
    return 0;
}
