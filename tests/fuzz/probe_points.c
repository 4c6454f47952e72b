/* The machine code of a malloc(), in which to find places for probes. */
#include "probe_points.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (size_t max_points = 0; max_points <= 24; max_points += 12) {
        AUTO_VEC probe_point_list points = {0};
        find_sample_points((struct exercise_memory){data, .size = size}, max_points, &points);
    }
    return 0;
}
