#include "report/times.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>

#include "util/units.h"

#define NS_PER_DAY (86400 * NS_PER_S)
#define LAST_YEAR 2100

struct short_text times_offset_text(int64_t offset_ns)
{
    struct short_text out;
    snprintf(out.text, sizeof(out.text), "%.2fs", (double)offset_ns / NS_PER_S);
    return out;
}

struct short_text times_utc_text(int64_t time_ns)
{
    struct short_text out = {"an unknown time"};
    time_t seconds = time_ns / NS_PER_S;
    struct tm parts;
    if (time_ns >= 0) {
        size_t length = strftime(out.text, sizeof(out.text), "%FT%T", gmtime_r(&seconds, &parts));
        snprintf(out.text + length, sizeof(out.text) - length, ".%03dZ",
                 (int)(time_ns % NS_PER_S / NS_PER_MS));
    }
    return out;
}

struct error *times_require(const struct profile *profile, enum error_kind kind)
{
    if (history_is_known(&profile->history) && profile_known(profile->duration_ns))
        return NULL;
    return error_hint(error_new(kind, "its samples have no times"),
                      "a dump has none, nor has a folded file, another tool's pprof, one from an "
                      "earlier attach-prof, or a merge with an undated file: record again");
}

static bool names_utc(const char *zone)
{
    static const char *const names[] = {"", "Z", "z", "UTC", " UTC", "+00:00", "+0000"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (strcmp(zone, names[i]) == 0)
            return true;
    }
    return false;
}

/** "04:12" or "04:12:09.120", and then nothing but a name for UTC. */
static bool parse_clock(const char *text, int64_t *ns_ret)
{
    struct tm parts = {0};
    double seconds = 0;
    text = isdigit((unsigned char)*text) ? strptime(text, "%H:%M", &parts) : NULL;
    if (text && *text == ':') {
        text++;
        if (!units_take_decimal(&text, &seconds) || seconds >= 61)
            return false;
    }
    *ns_ret = (parts.tm_hour * 60 + parts.tm_min) * 60 * NS_PER_S + llround(seconds * NS_PER_S);
    return text && names_utc(text);
}

static bool parse_date_and_clock(const char *text, int64_t *ns_ret)
{
    struct tm parts = {0};
    text = strptime(text, "%Y-%m-%d", &parts);
    if (!text || !*text || !strchr("Tt ", *text) || !parse_clock(text + 1, ns_ret) ||
        parts.tm_year < 70 || parts.tm_year > LAST_YEAR - 1900)
        return false;
    int day = parts.tm_mday;
    *ns_ret += timegm(&parts) * NS_PER_S;
    return parts.tm_mday == day; /* or the month has no such day */
}

/** Zero is no duration, but it is a time. */
static bool is_zero(const char *text)
{
    double number;
    return units_take_decimal(&text, &number) && number == 0 &&
           (!*text || strcmp(text, "s") == 0 || strcmp(text, "ms") == 0);
}

bool times_parse(const char *text, struct time_point *point_ret)
{
    int64_t ns = 0;
    if (is_zero(text) || units_parse_duration(text, &ns))
        *point_ret = (struct time_point){TIME_FROM_START, ns};
    else if (parse_date_and_clock(text, &ns))
        *point_ret = (struct time_point){TIME_SINCE_EPOCH, ns};
    else if (parse_clock(text, &ns))
        *point_ret = (struct time_point){TIME_SINCE_MIDNIGHT, ns};
    else
        return false;
    return true;
}

int64_t times_locate(const struct profile *profile, struct time_point point)
{
    if (point.kind == TIME_SINCE_MIDNIGHT) {
        int64_t middle_ns = profile_time_of_day(profile, profile->duration_ns / 2);
        point.ns += (middle_ns - point.ns + NS_PER_DAY / 2) / NS_PER_DAY * NS_PER_DAY;
    }
    return point.kind == TIME_FROM_START ? point.ns : profile_offset_of(profile, point.ns);
}
