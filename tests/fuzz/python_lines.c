/* A code object's table of lines, in each of its forms. */
#include <stdlib.h>

#include "runtime/python/lines.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int minor = 9; minor <= 11; minor++) {
        if (python_line_at(bytes_from(data, size, 0), minor, INT32_MAX, size) < 0)
            abort();
    }
    return 0;
}
