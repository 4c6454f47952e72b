/* An ELF file: headers, symbols, CFI, DWARF, Go's table, PLT and MiniDebugInfo. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_binary(data, size);
    return 0;
}
