/* What is parsed out of HotSpot: lines, scopes, fields, names and the interpreter's code. */
#include "runtime/hotspot/encodings.h"
#include "runtime/hotspot/machine.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int variant = 0; variant < 2; variant++) {
        const struct hotspot_stream start = {bytes_from(data, size, 0), variant};
        struct hotspot_stream lines = start, scopes = start, fields = start, array = start;
        hotspot_stream_line(&lines, size);
        hotspot_stream_scope(&scopes);
        while (!fields.bytes.overrun)
            hotspot_stream_field(&fields);
        hotspot_array_field(&array.bytes);

        AUTO_VEC hotspot_gaps gaps = {0};
        hotspot_find_gaps(data, size, 0, variant, &gaps);
        uint64_t end = 0;
        VEC_FOREACH (gap, &gaps) {
            if (gap->start < end || gap->end <= gap->start || gap->end > size)
                abort();
            end = gap->end;
        }
    }
    AUTO_FREE char *name = hotspot_decode_name(data, size);
    if (name)
        hotspot_tidy_class_name(name);
    return 0;
}
