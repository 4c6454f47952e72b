/* Machine code to trace, which also serves as a stack to walk. */
#include "exercise.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_code(data, size);
    return 0;
}
