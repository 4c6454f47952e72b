/* How much of a profile each function accounts for. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"

struct function_total {
    uint32_t label;
    double self;                          /* as the innermost frame */
    double total;                         /* anywhere in a stack, a recursive one counted once */
    const struct profile_stack *heaviest; /* of those in which it is innermost, or NULL */

    /* By CPU time: the part of `self` whose system time is known, its samples, and that time. */
    double split_ns, split_samples, system_ns;
};

typedef VEC(struct function_total) function_totals;

/** Fill @totals with every function that has weight, by falling self and then total weight. */
void functions_total(const struct labels *labels, enum measure measure, function_totals *totals);

/** The part of its own CPU time in the kernel, from 0 to 1; NAN if too little is known. */
double function_kernel_share(const struct function_total *function);

/** "parse.c:210" for the frame of @stack that has @inner labels inside it, or NULL. Free it. */
char *function_line(const struct labels *labels, const struct profile_stack *stack, size_t inner);

/** "parse.c:210" where its heaviest stack ends, else its module, else "". The caller frees it. */
char *function_place(const struct labels *labels, const struct function_total *function);
