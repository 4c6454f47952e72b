/* An archive with a member at its end, and a library in memory: changes to a valid one. */
#include "displaced.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct tiny_library library = tiny_library_make();
    for (size_t i = 0; i + 2 <= MIN(size, 16); i += 2)
        ((uint8_t *)&library)[data[i] % sizeof(library)] ^= data[i + 1];
    free(read_as_copied(&library));

    AUTO_FREE uint8_t *archive = mem_alloc(size + sizeof(library), 1);
    memcpy(mempcpy(archive, data, size), &library, sizeof(library));
    uint64_t copied;
    free(read_as_archive(archive, size + sizeof(library), size, &copied));
    return 0;
}
