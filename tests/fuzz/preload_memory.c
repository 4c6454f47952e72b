/* The preload library's ring and table of blocks, as a hostile process might leave them. */
#include "preload_memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_preload_memory(data, size);
    return 0;
}
