#include "render.h"
#include "store/legacy.h"
#include "store/perf_read.h"
#include "store/perf_samples.h"

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    struct slice text = {(const char *)bytes, (const char *)bytes + size};
    error_free(legacy_refusal(text));
    if (!perf_samples_recognize(text))
        return 0;
    AUTO(profile_freep) struct profile *profile = profile_new();
    AUTO_ERROR struct error *error = perf_read(text, size % 4 ? NULL : "page-faults", profile);
    if (!error)
        render_every_way(profile);
    return 0;
}
