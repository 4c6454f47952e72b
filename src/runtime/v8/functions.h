/*
 * A closure (JSFunction) points to the SharedFunctionInfo that all closures of one piece of source
 * have in common, here called `shared`. That leads to its bytecode, its script and its name.
 */
#pragma once

#include "runtime/v8/lines.h"
#include "runtime/v8/liveness.h"

struct v8_function {
    struct profile_frame call; /* its strings are the catalog's */
    uint32_t location;         /* of a frame with just this call */
};

/** A zeroed one is empty. */
struct v8_functions {
    VEC(struct v8_named_function) named;
    struct int_map by_address;
    struct v8_lines lines;
    struct v8_liveness liveness;
};

/** Of @closure, or 0. It may be a copy that the collector has left behind. */
uint64_t v8_closure_shared(const struct v8_heap *heap, uint64_t closure);

/** Of the function whose type feedback @vector holds, or 0. */
uint64_t v8_feedback_shared(const struct v8_heap *heap, uint64_t vector);

/** Whether @shared runs a builtin, as Array.prototype.map and WebAssembly's exports do. */
bool v8_shared_is_builtin(const struct v8_heap *heap, uint64_t shared);

/** The BytecodeArray of @shared, or 0. */
uint64_t v8_shared_bytecode(const struct v8_heap *heap, uint64_t shared);

/** The BytecodeArray from which the baseline @code was compiled, or 0. */
uint64_t v8_baseline_bytecode(const struct v8_heap *heap, uint64_t code);

/** False unless @shared is a function of a script, and has @bytecode. */
bool v8_functions_name(struct v8_functions *functions, const struct v8_heap *heap, uint64_t shared,
                       uint64_t bytecode, struct v8_function *function_ret);

/** Leaves it empty and usable. */
void v8_functions_free(struct v8_functions *functions);
