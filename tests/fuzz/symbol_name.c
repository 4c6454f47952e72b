/* A symbol to demangle, and to shorten beside its like. */
#include <stdint.h>
#include <string.h>

#include "short_names.h"
#include "symbolize/demangle.h"
#include "util/cleanup.h"
#include "util/memory.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *name = mem_alloc(size + 1, 1);
    memcpy(name, data, size);
    AUTO_FREE char *demangled = demangle(name);
    AUTO_FREE char *readable = text_printable(demangled), *raw = text_printable(name);
    AUTO_FREE char *overload = mem_printf("%s(int)", readable);
    const char *names[] = {readable, raw, overload};
    if (short_names_fault(names, 3, size ? data[size - 1] % 64 : 0))
        abort();
    return 0;
}
