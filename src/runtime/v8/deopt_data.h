/*
 * The deoptimization data of optimized code: an array that holds its function, its literals, the
 * calls that it has inlined, and a record for each of its exits to the deoptimizer.
 */
#pragma once

#include "runtime/v8/code.h"
#include "runtime/v8/functions.h"

/** From the element that holds the function, whose index differs between releases. */
enum v8_deopt_index {
    V8_DEOPT_OPTIMIZATION_ID = -1, /* no two pieces of code of an isolate share it */
    V8_DEOPT_FUNCTION = 0,
    V8_DEOPT_INLININGS = 1,
    V8_DEOPT_EXITS_START = 2, /* in the instructions */
    V8_DEOPT_FIRST_EXIT = 5,
};

enum v8_exit_field {
    V8_EXIT_TRANSLATION = 1,
    V8_EXIT_RETURN_OFFSET, /* from TurboFan: of the return address that it stands for */
    V8_EXIT_FIELDS,
};

struct v8_deopt_data {
    const struct v8_heap *heap;
    const struct v8_code *code;
    uint64_t array;
};

struct v8_deopt_data v8_deopt_data_of(const struct v8_heap *heap, const struct v8_code *code);

uint64_t v8_deopt_element(const struct v8_deopt_data *data, enum v8_deopt_index index);

/** UINT32_MAX if there is no such exit. */
uint32_t v8_deopt_exit(const struct v8_deopt_data *data, uint32_t exit, enum v8_exit_field field);

/** The array of bytes with the translations of all exits. */
uint64_t v8_deopt_translations(const struct v8_deopt_data *data);

/** The SharedFunctionInfo that the code was compiled from, or 0. */
uint64_t v8_deopt_shared(const struct v8_deopt_data *data);

/** The one that is literal @number, or 0. */
uint64_t v8_deopt_literal_shared(const struct v8_deopt_data *data, uint32_t number);

/** Name @shared, which came from one of those two. False unless it still is the code's. */
bool v8_deopt_name(const struct v8_deopt_data *data, struct v8_functions *functions,
                   uint64_t shared, struct v8_function *function_ret);
