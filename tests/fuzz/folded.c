#include "render.h"
#include "store/folded_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    struct loaded_profile loaded = {profile, NULL};
    AUTO_ERROR struct error *error = folded_read((const char *)bytes, size, &loaded);
    if (!error)
        render_every_way(profile);
    return 0;
}
