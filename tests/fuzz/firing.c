/* The records of a perf event. */
#include "firing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    exercise_firing(data, size, false);
    exercise_firing(data, size, true);
    return 0;
}
