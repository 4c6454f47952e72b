#include "store/read.h"

#include <ctype.h>

#include "profile/overflow.h"
#include "report/measure.h"
#include "store/expansion.h"
#include "store/folded_read.h"
#include "store/legacy.h"
#include "store/perf_read.h"
#include "store/perf_samples.h"
#include "store/pprof_read.h"

/** Every pprof file holds a NUL, the length of its first string. Of texts, only UTF-16 does. */
static bool is_pprof(struct slice content)
{
    const uint8_t *bytes = (const uint8_t *)content.start;
    size_t size = slice_length(content), text = 0;
    if (lines_are_utf16(content) || !memchr(bytes, '\0', size))
        return false;
    while (text < size && bytes[text] >= ' ')
        text++;
    bool first_line_is_folded = text > 2 && text < size && isdigit(bytes[text - 1]) &&
                                memchr(bytes, ' ', text) && isspace(bytes[text]);
    return !first_line_is_folded;
}

/** Further on, a tracepoint's arguments may hold a NUL too. */
static bool is_perf_text(struct slice content)
{
    return !memchr(content.start, '\0', MIN(slice_length(content), KIB)) &&
           !slice_starts_with(content, FOLDED_HEADING) && perf_samples_recognize(content);
}

static const char *unit_of(const struct profile *profile)
{
    for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (profile_has_weight(profile, weight))
            return measure_name(weight);
    }
    return measure_foreign_unit(profile)
               ?: profile->processes.count && !profile->stacks.count ? measure_name(MEASURE_CPU)
                                                                     : "counts of unknown unit";
}

/** Say what @content is instead, or else what it was taken for. */
static struct error *explain(struct error *error, struct slice content, const char *format)
{
    struct error *refusal = error ? legacy_refusal(content) : NULL;
    if (refusal)
        error_free(error);
    if (refusal || !error || error->hint)
        return refusal ?: error;
    if (*content.start == '{' || *content.start == '<')
        return error_hint(error, "JSON, SVG and HTML reports cannot be read back: save a "
                                 "recording with -o FILE.pb.gz");
    return error_hint(error, "it was read as %s", format);
}

static struct error *read_content(struct slice content, const char *event, struct profile *profile)
{
    if (!slice_length(content))
        return error_new(ERROR_FAILURE, "it is empty");
    bool pprof = is_pprof(content);
    AUTO_VEC text_buffer decoded = {0};
    TRY(lines_decode(&content, &decoded));
    if (is_perf_text(content))
        return explain(perf_read(content, event, profile), content, "the output of perf script");
    if (pprof)
        TRY(explain(pprof_read((const uint8_t *)content.start, slice_length(content), profile),
                    content, "pprof"));
    else
        TRY(explain(folded_read(content, profile), content,
                    "folded stacks, with lines like: main;parse 12"));
    return event ? error_new(ERROR_USAGE, "--event applies only to the output of perf script")
                 : NULL;
}

struct error *profile_read_event(const void *bytes, size_t size, const char *event,
                                 struct loaded_profile *loaded_ret)
{
    struct slice content = {bytes, (const char *)bytes + size};
    AUTO_VEC byte_list inflated = {0};
    if (gzip_has_magic(bytes, size)) {
        TRY(expansion_inflate(bytes, size, &inflated));
        content.start = (const char *)inflated.items;
        content.end = content.start + inflated.count;
    }
    AUTO(profile_freep) struct profile *profile = profile_new();
    TRY(read_content(content, event, profile));
    TRY(expansion_check(profile, size, slice_length(content)));
    if (profile_has_overflowed(profile))
        profile_note(profile, &(struct finding){.kind = FINDING_SUMS_OVERFLOWED});
    loaded_ret->unit = profile_intern(profile, unit_of(profile));
    loaded_ret->profile = TAKE(profile);
    return NULL;
}
