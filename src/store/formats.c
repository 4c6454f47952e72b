#include "store/formats.h"

#include <strings.h>

#include "report/bulk.h"
#include "report/json/diff.h"
#include "report/json/profile.h"
#include "report/json/speedscope.h"
#include "report/json/trace.h"
#include "report/shown.h"
#include "report/text/diff.h"
#include "report/text/summary.h"
#include "report/web/diff.h"
#include "report/web/html.h"
#include "report/web/svg.h"
#include "store/folded_write.h"
#include "store/pprof_write.h"

/* The first match of an extension wins, so the longer ones stand before .json. */
static const struct report_format formats[] = {
    {"text", {".txt"}, false, false, report_write_text, diff_write_text},
    {"speedscope", {".speedscope.json"}, false, false, report_write_speedscope, NULL},
    {"trace", {".trace.json"}, false, false, report_write_trace, NULL},
    {"json", {".json"}, false, true, report_write_json, diff_write_json},
    {"folded", {".folded", ".collapsed"}, false, false, report_write_folded, NULL},
    {"svg", {".svg"}, false, false, report_write_svg, diff_write_svg},
    {"html", {".html"}, false, false, report_write_html, NULL},
    {"pprof", {".pb.gz", ".pprof"}, true, true, report_write_pprof, NULL},
};

const struct report_format *report_format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

static const struct report_format *match_extension(const char *path, size_t *length_ret)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            size_t tail = strlen(*extension);
            *length_ret = tail;
            if (length >= tail && strcasecmp(path + length - tail, *extension) == 0)
                return &formats[i];
        }
    }
    *length_ret = 0;
    return NULL;
}

const struct report_format *report_format_for_path(const char *path)
{
    size_t length;
    return match_extension(path, &length);
}

size_t report_format_extension_length(const char *path)
{
    size_t length;
    match_extension(path, &length);
    return length;
}

struct error *report_write(FILE *out, report_writer *write, const struct profile *profile,
                           const struct report_format *format, const struct report_options *options)
{
    if (format->has_all_frames)
        return write(out, profile, options);
    AUTO_SHOWN struct shown_profile shown = shown_profile_of(profile, options);
    if (write == report_write_text && profile->trigger.condition && !options->is_brief)
        TRY(bulk_check_dump(&shown.profile));
    return write(out, &shown.profile, options);
}

struct error *diff_write(FILE *out, const struct diff *diff, const struct report_format *format,
                         const struct report_options *options)
{
    AUTO(comparison_free) struct comparison comparison;
    TRY(comparison_make(&comparison, diff, options));
    format->write_diff(out, &comparison, options);
    return NULL;
}
