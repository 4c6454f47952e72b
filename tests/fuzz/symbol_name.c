/* A symbol to demangle. */
#include <stdint.h>
#include <string.h>

#include "symbolize/demangle.h"
#include "util/cleanup.h"
#include "util/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = mem_alloc(size + 1, 1);
    memcpy(name, data, size);
    free(demangle(name));
    return 0;
}
