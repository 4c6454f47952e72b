/* What is parsed out of a .NET assembly: its metadata, unwind codes and epilogues. */
#include <stdlib.h>
#include <string.h>

#include "runtime/dotnet/metadata.h"
#include "runtime/dotnet/unwind.h"
#include "util/bytes.h"
#include "util/macros.h"

#define ROWS 6

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static size_t read_input(void *source, uint64_t address, void *buffer, size_t size)
{
    struct bytes input = *(struct bytes *)source;
    bytes_skip(&input, address);
    size = MIN(size, (size_t)(input.end - input.at));
    memcpy(buffer, input.at, size);
    return size;
}

static void name_methods(const struct dotnet_image *image)
{
    struct dotnet_metadata metadata;
    if (!dotnet_metadata_open(image, &metadata))
        return;
    free(dotnet_metadata_module_name(&metadata));
    for (uint32_t type = 0; type < ROWS; type++) {
        for (uint32_t method = 0; method < ROWS; method++)
            free(dotnet_metadata_method_name(&metadata, type, method));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes input = bytes_from(data, size, 0);
    struct code_reader memory = {read_input, &input};
    name_methods(&(struct dotnet_image){memory, 0, size, false});
    name_methods(&(struct dotnet_image){memory, 0, UINT32_MAX, true});

    struct frame_layout layout;
    dotnet_unwind_decode(&memory, 0, size % 256, &layout);
    dotnet_unwind_epilogue(&memory, 0, 0, size, &layout);
    return 0;
}
