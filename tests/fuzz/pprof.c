#include "render.h"
#include "store/pprof_read.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    AUTO(profile_freep) struct profile *profile = profile_new();
    AUTO_ERROR struct error *error = pprof_read(bytes, size, profile);
    (void)pprof_starts_recording(bytes, size);
    if (!error)
        render_every_way(profile);
    return 0;
}
