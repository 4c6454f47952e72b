/* A backend that publishes counters. The macros choose their name, their size and their place. */
#include "alloc_backend.h"

#ifndef NAME
#define NAME attach_prof_counters
#endif
#ifndef FIELDS
#define FIELDS 3
#endif
#ifndef LINKAGE
#define LINKAGE
#endif

/* Neighbours, so that the counters are neither first nor last in an oddly sized, aligned block. */
__thread volatile char before[37] __attribute__((aligned(64))) = {1};
LINKAGE __thread volatile uint64_t NAME[FIELDS];
__thread volatile char after[5];

#ifndef ONLY_DEFINES
struct figures backend_work(uint64_t amount)
{
    uint64_t values[3] = {0};
    before[0] = after[0] = 1;
    for (int i = 0; i < FIELDS && i < 3; i++)
        values[i] = NAME[i] += amount * (7 - 3 * i);
    return (struct figures){values[0], values[1], values[2]};
}
#endif
