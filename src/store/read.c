#include "store/read.h"

#include <ctype.h>

#include "report/measure.h"
#include "store/folded_read.h"
#include "store/pprof_read.h"
#include "util/gzip.h"

static bool starts_with(const uint8_t *bytes, size_t size, const char *prefix)
{
    return size >= strlen(prefix) && memcmp(bytes, prefix, strlen(prefix)) == 0;
}

/** Every pprof file holds a NUL, the length of its first string. Of texts, only UTF-16 does. */
static bool is_pprof(const uint8_t *bytes, size_t size)
{
    if (starts_with(bytes, size, "\xff\xfe") || starts_with(bytes, size, "\xfe\xff"))
        return false;
    size_t text = 0;
    while (text < size && bytes[text] >= ' ')
        text++;
    bool first_line_is_folded = text > 2 && text < size && isdigit(bytes[text - 1]) &&
                                memchr(bytes, ' ', text) && isspace(bytes[text]);
    return !first_line_is_folded && memchr(bytes, '\0', size);
}

static const char *unit_of(const struct profile *profile)
{
    for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (profile_has_weight(profile, weight))
            return measure_name(weight);
    }
    return profile->processes.count && !profile->stacks.count ? measure_name(MEASURE_CPU)
                                                              : "counts of unknown unit";
}

static struct error *read_plain(const uint8_t *bytes, size_t size, struct loaded_profile *loaded)
{
    if (!size)
        return error_new(ERROR_FAILURE, "it is empty");
    bool pprof = is_pprof(bytes, size);
    struct error *error =
        pprof ? pprof_read(bytes, size, loaded) : folded_read((const char *)bytes, size, loaded);
    if (!error || error->hint)
        return error;
    if (starts_with(bytes, size, "PERFILE"))
        return error_hint(error, "this is perf's own format: fold the output of perf script first");
    if (!pprof && (*bytes == '{' || *bytes == '<'))
        return error_hint(error, "JSON, SVG and HTML reports cannot be read back: save a "
                                 "recording with -o FILE.pb.gz");
    return error_hint(error, "it was read as %s",
                      pprof ? "pprof" : "folded stacks, with lines like: main;parse 12");
}

struct error *profile_read(const void *bytes, size_t size, struct loaded_profile *loaded_ret)
{
    AUTO_VEC byte_list inflated = {0};
    if (gzip_has_magic(bytes, size)) {
        TRY(gzip_inflate(bytes, size, READ_MAX_BYTES, &inflated));
        bytes = inflated.items;
        size = inflated.count;
    }
    AUTO(profile_freep) struct profile *profile = profile_new();
    struct loaded_profile loaded = {profile, NULL};
    TRY(read_plain(bytes, size, &loaded));
    loaded_ret->unit = loaded.unit ?: profile_intern(profile, unit_of(profile));
    loaded_ret->profile = TAKE(profile);
    return NULL;
}
