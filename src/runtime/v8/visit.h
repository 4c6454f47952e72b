/* A frame of V8's code, and the two ways from it to its caller. frames.c chooses between them. */
#pragma once

#include "runtime/v8/builtins.h"
#include "runtime/v8/machine.h"
#include "runtime/v8/optimized.h"

struct v8_reader {
    struct reader_context *context;
    struct v8_heap heap;
    struct v8_builtins builtins;
    struct v8_code_hints hints;
    struct v8_functions functions;
    struct v8_optimized optimized;
    uint64_t frameless_return; /* where the last step led, if it left no frame */
};

/** One frame of V8's code, while it is being stepped. */
struct v8_visit {
    struct v8_reader *reader;
    struct frame_step *step;
    struct code_reader code;
    uint64_t pc, sp, fp;
    uint64_t builtin; /* from v8_builtins_find() */
    bool was_interrupted, callee_had_frame;
};

/** The word at @offset from the frame pointer; 0 if it has not been pushed yet, or not copied. */
uint64_t v8_slot(const struct v8_visit *visit, int offset);

bool v8_may_be_code(const struct v8_visit *visit, uint64_t address);

bool v8_find_code(const struct v8_visit *visit, uint64_t address, struct v8_code *code_ret);

enum step_verdict v8_end_with(const struct v8_visit *visit, enum walk_end end);

/** Whether only the machine code can tell the stack pointer of the caller at @pc. */
bool v8_needs_rules(const struct v8_visit *visit, uint64_t pc);

/** Go on from the frame at the frame pointer. */
enum step_verdict v8_leave_frame(const struct v8_visit *visit);

/** Make the caller the present frame, if @state says that there is none to leave. */
bool v8_return_without_frame(const struct v8_visit *visit, struct v8_frame_state state);
