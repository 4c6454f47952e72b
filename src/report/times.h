/* Times in a profile, in the forms in which --from and --to take them and reports show them. */
#pragma once

#include "profile/profile.h"
#include "util/error.h"
#include "util/text.h"

/** "6.02s", for a time from the start. */
struct short_text times_offset_text(int64_t offset_ns);

/** "2026-03-01T04:12:09.120Z", for a time since the epoch. */
struct short_text times_utc_text(int64_t time_ns);

/** Fails with @kind unless @profile has a start, a duration and times for its samples. */
struct error *times_require(const struct profile *profile, enum error_kind kind);

/** A value of --from or --to. */
struct time_point {
    enum {
        TIME_NOT_GIVEN,
        TIME_FROM_START,
        TIME_SINCE_EPOCH,
        TIME_SINCE_MIDNIGHT, /* in UTC, on the day that brings it closest to the profile */
    } kind;
    int64_t ns;
};

/** "0", "6.5s", "2026-03-01T04:12:09.120Z", "2026-03-01 04:12:09" or "04:12:09". */
bool times_parse(const char *text, struct time_point *point_ret);

/** How far into @profile, whose start and duration are known, @point is. It may lie outside. */
int64_t times_locate(const struct profile *profile, struct time_point point);
