#include "cli/time_range.h"

#include "profile/narrow.h"

struct error *time_range_find(const struct options *options, const struct profile *profile,
                              struct time_range *range_ret)
{
    TRY(times_require(profile, ERROR_FAILURE));
    bool has_from = options->from.kind != TIME_NOT_GIVEN,
         has_to = options->to.kind != TIME_NOT_GIVEN;
    bool is_dated = profile_known(profile->start_time_ns);
    if (!is_dated && ((has_from && options->from.kind != TIME_FROM_START) ||
                      (has_to && options->to.kind != TIME_FROM_START)))
        return error_hint(error_new(ERROR_FAILURE, "it does not say at what time of day it began"),
                          "give a time from its start, such as 6.5s");
    int64_t from_ns = has_from ? times_locate(profile, options->from) : 0;
    int64_t to_ns = has_to ? times_locate(profile, options->to) : profile->duration_ns;
    if (has_from && has_to && from_ns > to_ns)
        return error_new(ERROR_USAGE, "--from is later than --to");
    *range_ret = (struct time_range){MAX(from_ns, 0), MIN(to_ns, profile->duration_ns)};
    if (range_ret->from_ns < range_ret->to_ns)
        return NULL;
    struct error *error = error_new(ERROR_EMPTY, "nothing was recorded in that time");
    if (!is_dated)
        return error_hint(error, "the profile has %s",
                          times_offset_text(profile->duration_ns).text);
    return error_hint(error, "the profile has %s, from %s to %s",
                      times_offset_text(profile->duration_ns).text,
                      times_utc_text(profile->start_time_ns).text,
                      times_utc_text(profile_time_of_day(profile, profile->duration_ns)).text);
}

struct error *time_range_apply(const struct options *options, struct profile *profile)
{
    struct time_range range = {0};
    if (!time_range_is_given(options))
        return NULL;
    TRY(time_range_find(options, profile, &range));
    profile_narrow(profile, range.from_ns, range.to_ns);
    return NULL;
}
