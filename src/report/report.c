#include "report/report.h"

#include <strings.h>

#include "report/writers.h"

/* The first match of an extension wins, so .speedscope.json stands before .json. */
static const struct report_format formats[] = {
    {"text", {".txt"}, false, report_write_text},
    {"speedscope", {".speedscope.json"}, false, report_write_speedscope},
    {"json", {".json"}, false, report_write_json},
    {"folded", {".folded", ".collapsed"}, false, report_write_folded},
    {"svg", {".svg"}, false, report_write_svg},
    {"html", {".html"}, false, report_write_html},
    {"pprof", {".pb.gz", ".pprof"}, true, report_write_pprof},
};

const struct report_format *report_format_named(const char *name)
{
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        if (strcmp(formats[i].name, name) == 0)
            return &formats[i];
    }
    return NULL;
}

const struct report_format *report_format_for_path(const char *path)
{
    size_t length = strlen(path);
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        for (const char *const *extension = formats[i].extensions; *extension; extension++) {
            size_t tail = strlen(*extension);
            if (length >= tail && strcasecmp(path + length - tail, *extension) == 0)
                return &formats[i];
        }
    }
    return NULL;
}
