/* The tables of V8's optimized code: source positions, safepoints and translations. */
#include "runtime/v8/maglev.h"
#include "runtime/v8/positions.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    uint32_t offset = size ? data[size - 1] : 0, literals[4];
    AUTO_VEC v8_runs runs = {0};
    v8_positions_decode(data, size, &runs);
    v8_runs_find(&runs, offset);
    int32_t exit;
    v8_safepoints_find(data, size, offset, &exit);
    v8_translation_read(data, size, offset, literals, ARRAY_SIZE(literals));
    return 0;
}
