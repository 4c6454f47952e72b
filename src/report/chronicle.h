/* A profile's history thread by thread, each in order of time. */
#pragma once

#include "report/measure.h"
#include "util/error.h"

/** The samples of one thread. */
struct sample_sequence {
    const struct timed_sample *const *items;
    size_t count;
};

struct chronicle {
    const struct timed_sample **samples;
    size_t *ends; /* in those, for each thread */
};

/** Of the samples of @profile, which is borrowed, that have some of @measure. */
struct chronicle chronicle_of(const struct profile *profile, enum measure measure);
void chronicle_free(struct chronicle *chronicle);
#define AUTO_CHRONICLE AUTO(chronicle_free)

/** Whether the history of @profile holds all of its @measure. */
bool chronicle_covers(const struct profile *profile, enum measure measure);

struct sample_sequence chronicle_thread(const struct chronicle *chronicle, uint32_t thread);

/** Some of a sample's time that no other sample of its thread has. */
struct turn {
    const struct timed_sample *sample;
    int64_t from_ns, to_ns;
};

typedef VEC(struct turn) turn_list;

/**
 * Replace @turns by those of @samples, in order. Time that several samples claim is shared out by
 * their wall time. Fails if they overlap as no recording's do.
 */
struct error *chronicle_take_turns(struct sample_sequence samples, turn_list *turns);

/** The weight of @sample in nanoseconds, bytes or samples; 0 if it is unknown. */
static inline double measure_sample(enum measure measure, const struct timed_sample *sample)
{
    return (double)MAX(measure == MEASURE_SAMPLES ? sample->count : sample->weights[measure], 0);
}
