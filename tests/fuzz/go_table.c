/* Go's table, its record of the binary and the code that sets g: changes to a valid binary. */
#include "go_binary.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_binary binary;
    go_binary_make(&binary, size + 1);
    for (size_t i = 0; i + 3 <= size; i += 3)
        ((uint8_t *)&binary)[(data[i] | data[i + 1] << 8) % sizeof(binary)] = data[i + 2];
    go_binary_read(&binary);
    return 0;
}
