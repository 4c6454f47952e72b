/* Of several processes, one that is refused is only a warning as long as another can be used. */
#pragma once

#include "util/error.h"
#include "util/vec.h"

/** A zeroed one is empty. */
struct refusals {
    VEC(struct refusal {
        struct error *error;
        bool is_of_match;
    }) all;
};

/**
 * Takes over @error, and accepts NULL. @is_of_match says that the user did not give this pid: such
 * a process may have exited without a word, and only the first few of them get a warning.
 */
void refusals_add(struct refusals *refusals, struct error *error, bool is_of_match);

/** Print them as warnings. If all that were @asked for are refused, one is returned instead. */
struct error *refusals_weigh(struct refusals *refusals, size_t asked);

void refusals_free(struct refusals *refusals);
