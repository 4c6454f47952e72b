#include "render.h"
#include "store/folded_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    struct slice text = {(const char *)bytes, (const char *)bytes + size};
    AUTO_VEC text_buffer decoded = {0};
    AUTO_ERROR struct error *error = lines_decode(&text, &decoded) ?: folded_read(text, profile);
    if (!error)
        render_every_way(profile);
    return 0;
}
