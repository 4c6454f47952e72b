/* A binary with split DWARF, followed by its .dwo file or package. */
#include "split_dwarf.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *split = size ? memmem(data + 1, size - 1, ELFMAG, SELFMAG) : NULL;
    if (split)
        exercise_split_dwarf(data, split - data, split, data + size - split);
    return 0;
}
