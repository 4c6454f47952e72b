#include "report/condition.h"

#include <math.h>
#include <strings.h>

#include "report/labels.h"
#include "report/measure.h"
#include "report/times.h"
#include "util/text.h"
#include "util/units.h"

#define NS_PER_PERCENT (NS_PER_S / 100.0)

static bool parse_percent(const char *text, double *ns_ret)
{
    if (!units_take_decimal(&text, ns_ret))
        return false;
    *ns_ret *= NS_PER_PERCENT;
    return !text[*text == '%'];
}

/** The unit is "", "B", "K", "KiB" or "kB" and so on. Only the last form counts in thousands. */
static bool parse_size(const char *text, double *bytes_ret)
{
    static const char letters[] = "KkMmGgTt";
    if (!units_take_decimal(&text, bytes_ret))
        return false;
    const char *letter = *text ? strchr(letters, *text) : NULL;
    const char *rest = letter ? text + 1 : text;
    bool is_decimal = strcasecmp(rest, "B") == 0;
    long power = letter ? (letter - letters) / 2 + 1 : 0;
    *bytes_ret *= pow(is_decimal ? 1000 : 1024, (double)power);
    return !*rest || is_decimal || (letter && strcasecmp(rest, "iB") == 0);
}

static bool parse_rate(const char *text, double *bytes_ret)
{
    AUTO_FREE char *size = mem_strdup(text);
    if (text_ends_with(size, "/s"))
        *strrchr(size, '/') = '\0';
    return parse_size(size, bytes_ret);
}

static bool parse_time(const char *text, double *ns_ret)
{
    int64_t ns;
    if (!units_parse_duration(text, &ns))
        return false;
    *ns_ret = (double)ns;
    return true;
}

static const struct {
    const char *start;
    bool (*parse_limit)(const char *text, double *limit_ret); /* or NULL */
} forms[] = {
    [CONDITION_DEADLOCK] = {"deadlock", NULL},
    [CONDITION_EXIT] = {"exit", NULL},
    [CONDITION_CPU] = {"cpu>", parse_percent},
    [CONDITION_PROCESS_CPU] = {"process-cpu>", parse_percent},
    [CONDITION_ALLOC] = {"alloc>", parse_rate},
    [CONDITION_RSS] = {"rss>", parse_size},
    [CONDITION_GROWTH] = {"growth>", parse_rate},
    [CONDITION_BLOCKED] = {"blocked>", parse_time},
};

bool condition_parse(const char *text, struct condition *condition_ret)
{
    AUTO_FREE char *packed = mem_alloc(strlen(text) + 1, 1);
    for (size_t in = 0, out = 0; text[in]; in++) {
        if (text[in] != ' ')
            packed[out++] = text[in];
    }
    for (size_t kind = 0; kind < ARRAY_SIZE(forms); kind++) {
        if (!text_starts_with(packed, forms[kind].start))
            continue;
        const char *limit = packed + strlen(forms[kind].start);
        *condition_ret = (struct condition){text, kind, 0};
        return forms[kind].parse_limit ? forms[kind].parse_limit(limit, &condition_ret->limit)
                                       : !*limit;
    }
    return false;
}

char *condition_sentence(enum condition_kind kind, const char *who, double amount)
{
    switch (kind) {
    case CONDITION_DEADLOCK:
        return mem_printf("%s is deadlocked", who);
    case CONDITION_EXIT:
        return mem_printf("%s exited", who);
    case CONDITION_ALLOC:
        return mem_printf("%s allocated %s/s", who, text_bytes(amount).text);
    case CONDITION_RSS:
        return mem_printf("%s had an RSS of %s", who, text_bytes(amount).text);
    case CONDITION_GROWTH:
        return mem_printf("%s grew by %s/s", who, text_bytes(amount).text);
    case CONDITION_BLOCKED:
        return mem_printf("%s was blocked for %s", who, measure_text(MEASURE_WALL, amount).text);
    default:
        return mem_printf("%s used %.1f%% CPU", who, amount / NS_PER_PERCENT);
    }
}

/** NULL if it is no longer in the profile. */
static char *name_culprit(const struct profile *profile)
{
    const struct profile_trigger *trigger = &profile->trigger;
    VEC_FOREACH (thread, &profile->threads) {
        if (profile_known(trigger->tid) && thread->tid == trigger->tid)
            return thread_title(thread);
    }
    VEC_FOREACH (process, &profile->processes) {
        if (!profile_known(trigger->tid) && process->pid == trigger->pid)
            return process_title(process, false);
    }
    return NULL;
}

char *condition_trigger_sentence(const struct profile *profile)
{
    const struct profile_trigger *trigger = &profile->trigger;
    AUTO_FREE char *who = name_culprit(profile), *what = NULL;
    struct condition condition;
    if (who && condition_parse(trigger->condition, &condition) &&
        (profile_known(trigger->amount) || !forms[condition.kind].parse_limit))
        what = condition_sentence(condition.kind, who, (double)trigger->amount);
    return mem_printf("%s at %s (%s)%s%s", trigger->condition,
                      times_offset_text(profile_trigger_offset(profile)).text,
                      times_utc_text(trigger->time_ns).text, what ? ": " : "", what ?: "");
}
