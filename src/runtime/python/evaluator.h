/* Recognizes the native frames of _PyEval_EvalFrameDefault, the function that runs bytecode. */
#pragma once

#include "runtime/reader.h"

/** Set the first field; the rest start zeroed. */
struct python_evaluator {
    const struct reader_context *context;
    struct rule_table *rules;
    struct image_symbol symbol;
    struct int_map answers; /* by address, for those outside the symbol */
};

bool python_evaluator_has(struct python_evaluator *evaluator, const struct frame *frame);
void python_evaluator_free(struct python_evaluator *evaluator);
