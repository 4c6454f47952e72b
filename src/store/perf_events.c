#include "store/perf_events.h"

#include "report/basis.h"
#include "store/perf_samples.h"
#include "util/text_stream.h"

#define MAX_EVENTS 10000
#define LISTED_EVENTS 4

struct census {
    VEC(struct perf_event_choice) events;
    struct string_pool names;
    struct int_map by_name;
};

static void census_free(struct census *census)
{
    VEC_FREE(&census->events);
    string_pool_free(&census->names);
    int_map_free(&census->by_name);
}

/** Modifiers do not count: "cycles" is also "cycles:P" and "cycles/freq=99/". */
static bool is_called(struct slice name, const char *wanted)
{
    return slice_skip(&name, wanted) && (!slice_length(name) || strchr(":/", *name.start));
}

static struct perf_event_choice *find_event(struct census *census,
                                            const struct perf_heading *heading)
{
    struct slice name = heading->event;
    uintptr_t key =
        (uintptr_t)string_pool_add_bytes(&census->names, name.start, slice_length(name));
    uint64_t index = census->events.count;
    if (!int_map_get(&census->by_name, key, &index)) {
        int_map_put(&census->by_name, key, index);
        bool has_periods = profile_known(heading->period);
        bool is_clock = is_called(name, "cpu-clock") || is_called(name, "task-clock");
        VEC_PUSH(&census->events,
                 (struct perf_event_choice){name, 0, has_periods, true, is_clock && has_periods,
                                            INT64_MAX, 0});
    }
    return &census->events.items[index];
}

static struct error *count_sample(struct census *census, const struct perf_heading *heading)
{
    struct perf_event_choice *event = find_event(census, heading);
    if (event->has_periods != profile_known(heading->period))
        return error_new(ERROR_FAILURE, "only some samples of this event have a period");
    if (event->is_clock && heading->period > READ_MAX_TIME_NS / 2)
        return error_new(ERROR_FAILURE, "the period is too large");
    event->samples++;
    event->has_times &= profile_known(heading->time_ns);
    if (event->has_times) {
        /* A clock's sample stands for the time that it ends. */
        int64_t length_ns = event->is_clock ? heading->period : 0;
        event->start_ns = MIN(event->start_ns, heading->time_ns - length_ns);
        event->end_ns = MAX(event->end_ns, heading->time_ns + !length_ns);
    }
    return read_check_limit(census->events.count, MAX_EVENTS, "events");
}

static struct error *take_census(struct slice text, struct census *census)
{
    AUTO(perf_samples_free) struct perf_samples samples = perf_samples_of(text, true);
    for (bool found = true; found;) {
        TRY(perf_samples_next(&samples, &found));
        struct error *error = found ? count_sample(census, &samples.sample.heading) : NULL;
        if (error)
            return error_context(error, "line %zu", samples.sample.line);
    }
    if (!census->events.count)
        return error_new(ERROR_FAILURE, "it holds no whole sample");
    if (samples.announced_events > 1 && !slice_length(census->events.items[0].name))
        return error_hint(
            error_new(ERROR_FAILURE, "it has several events, and its samples do not say which"),
            "add event to the fields of perf script -F");
    return NULL;
}

static bool follows_time(const struct perf_event_choice *event)
{
    return is_called(event->name, "cpu-clock") || is_called(event->name, "task-clock") ||
           memmem(event->name.start, slice_length(event->name), "cycles", strlen("cycles"));
}

static int compare_events(const void *left, const void *right)
{
    const struct perf_event_choice *a = left, *b = right;
    int order = COMPARE(follows_time(b), follows_time(a)) ?: COMPARE(b->samples, a->samples);
    return order ?: COMPARE(a->name.start, b->name.start);
}

/** The names of the events other than @chosen, which the caller frees. */
static char *list_events(const struct census *census, const struct perf_event_choice *chosen)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    size_t count = 0;
    VEC_FOREACH (event, &census->events) {
        if (event != chosen && count++ < LISTED_EVENTS)
            fprintf(out, "%s%.*s", count > 1 ? ", " : "", (int)slice_length(event->name),
                    event->name.start);
    }
    if (count > LISTED_EVENTS)
        fprintf(out, " and %zu more", count - LISTED_EVENTS);
    return text_stream_close(&stream);
}

static void note_unit(struct profile *profile, const struct perf_event_choice *event,
                      const char *name)
{
    if (event->is_clock || (!*name && !event->has_periods))
        return;
    AUTO_FREE char *unit = !*name ? mem_strdup("periods of an unnamed event")
                                  : mem_printf("%s%s", name, event->has_periods ? "" : " samples");
    /* Such counts hide how few samples there are. */
    bool is_thin = basis_is_thin(
        (struct basis){MEASURE_SAMPLES, (double)event->samples, (double)event->samples});
    profile_note(profile, &(struct finding){FINDING_FOREIGN_UNIT, .subject = unit,
                                            .values = {is_thin ? event->samples : 0}});
}

struct error *perf_events_choose(struct slice text, const char *wanted, struct profile *profile,
                                 struct perf_event_choice *choice_ret)
{
    AUTO(census_free) struct census census = {0};
    TRY(take_census(text, &census));
    VEC_SORT(&census.events, compare_events);
    const struct perf_event_choice *chosen = NULL;
    VEC_FOREACH (event, &census.events) {
        if (wanted ? slice_is(event->name, wanted) || (!chosen && is_called(event->name, wanted))
                   : !chosen)
            chosen = event;
    }
    AUTO_FREE char *others = list_events(&census, chosen);
    if (!chosen)
        return error_hint(error_new(ERROR_EMPTY, "it has no samples of the event %s", wanted),
                          "it has %s",
                          *others ? others : "samples without the name of their event");
    AUTO_FREE char *name = mem_strndup(chosen->name.start, slice_length(chosen->name));
    if (census.events.count > 1 && !(wanted && strcmp(wanted, name) == 0))
        profile_note(profile,
                     &(struct finding){FINDING_EVENTS_LEFT_OUT, .subject = name, .detail = others});
    note_unit(profile, chosen, name);
    *choice_ret = *chosen;
    return NULL;
}
