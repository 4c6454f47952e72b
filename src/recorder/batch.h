/* Splits the CPU time of a stretch of one thread's life among the samples of that stretch. */
#pragma once

#include "sample/sample.h"
#include "sampler/protocol.h"

struct batch_entry {
    struct sample sample; /* without a stack if it was missed */
    enum sample_kind kind;
    int64_t period_ns;
};

typedef VEC(struct batch_entry) batch_entries;

/**
 * Give the samples their parts of @cpu_ns, and add the same parts of @wall_ns to their wall time.
 * One that others stand in for is left with no weight and a count of 0. Returns the CPU time that
 * went to no stack.
 */
int64_t batch_weigh(batch_entries *batch, int64_t cpu_ns, int64_t wall_ns);
