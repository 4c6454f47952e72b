/* Whatever a reader accepts must be fit for everything that is done with a profile. */
#pragma once

#include "profile/merge.h"
#include "profile/narrow.h"
#include "profile/select.h"
#include "report/times.h"
#include "store/formats.h"
#include "store/read.h"

static inline void render_every_way(struct profile *profile)
{
    static const char *const names[] = {"text", "json",  "folded",     "svg",
                                        "html", "pprof", "speedscope", "trace"};
    FILE *sink = fopen("/dev/null", "we");
    struct profile *twice[] = {profile, profile};
    AUTO(profile_freep) struct profile *merged = profile_merge(twice, ARRAY_SIZE(twice));
    profile_keep_threads(merged, (const char *[]){"*1"}, 1);

    size_t choice = profile->stack_locations.count;
    struct report_options options = {.weight = choice % WEIGHT_COUNT,
                                     .per_thread = choice & 1,
                                     .lines = choice & 2,
                                     .no_inline = choice & 4,
                                     .reverse = choice & 8};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++)
        error_free(report_format_named(names[i])->write(sink, profile, &options));
    error_free(report_format_named("text")->write(sink, merged, &options));
    AUTO_ERROR struct error *untimed = times_require(merged, ERROR_EMPTY);
    if (!untimed && merged->duration_ns > 2) {
        profile_narrow(merged, merged->duration_ns / 3, merged->duration_ns - 1);
        error_free(
            report_format_named(names[choice % ARRAY_SIZE(names)])->write(sink, merged, &options));
    }
    struct diff diff = {{profile, profile}, {"before", "after"}};
    error_free(diff_write(sink, &diff, report_format_named("svg"), &options));
    fclose(sink);
}
