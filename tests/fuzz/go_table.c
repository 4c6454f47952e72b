/*
 * Go's table, its record of the binary and the code that sets g: changes to a valid binary. The
 * same bytes also pass for hand-written code for aarch64.
 */
#include "go_binary.h"
#include "runtime/go/aarch64_code.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/** Only what lies before the end of the input is asked for. */
static size_t read_input(void *source, uint64_t address, void *buffer, size_t size)
{
    memcpy(buffer, *(const uint8_t **)source + address, size);
    return size;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct go_binary binary;
    go_binary_make(&binary, size + 1);
    for (size_t i = 0; i + 3 <= size; i += 3)
        ((uint8_t *)&binary)[(data[i] | data[i + 1] << 8) % sizeof(binary)] = data[i + 2];
    go_binary_read(&binary);
    go_a64_read_progress(&(struct code_reader){read_input, &data}, 0, size,
                         &(struct go_a64_progress){0});
    go_a64_decode_g_setter(data, size, 0, &(struct variable_access){0});
    return 0;
}
