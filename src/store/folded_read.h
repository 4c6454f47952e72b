#pragma once

#include "store/input.h"
#include "store/lines.h"

/**
 * Before every count, this says that "step 2  4" is a name and a count. With one space it is how
 * difffolded.pl gives two counts. flamegraph.pl reads both in the same way.
 */
#define FOLDED_WIDE_GAP "  "

/** A first line for the rare file that would otherwise look like the output of `perf script`. */
#define FOLDED_HEADING "# folded stacks"

/** Whether the last of these @names ends in a word that could be a count. */
bool folded_ends_in_count(struct slice names);

/** Fill the empty @profile. */
struct error *folded_read(struct slice text, struct profile *profile);
