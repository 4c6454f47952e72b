/* Where each thread of a profile rests, in a few words, and whether that is by choice. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"

struct resting_place {
    const char *text;      /* "waiting in read < main" */
    enum wait_cause cause; /* WAIT_FOR_PEER also where only its callers' names speak of a lock */
};

struct resting_places {
    struct resting_place *of_thread; /* equal texts share an address */
    struct string_pool texts;
};

/**
 * By wall time it is where a thread was held up, or else for longest, and threads in one call are
 * told apart by the callers that differ. By another @measure it is where it was last seen.
 */
struct resting_places resting_places_of(const struct labels *labels, enum measure measure);
void resting_places_free(struct resting_places *places);
