/* /proc/kallsyms, and a thread's `stack` file. */
#include "kernel_text.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_kernel_text(data, size);
    return 0;
}
