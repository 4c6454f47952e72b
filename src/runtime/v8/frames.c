/*
 * All of V8's frames are on the machine's stack, chained by the frame pointer. Just below where
 * that points, an even word is a marker, which says what kind of internal frame this is. Any other
 * frame is a function's, and has its closure next; an interpreted one also has its bytecode.
 *
 * The closure alone is never trusted, since the collector moves young objects every few
 * milliseconds and others soon take their places. It has to agree with the code that the frame
 * runs: the bytecode in the frame, or the compiled code at the pc.
 *
 * Only the innermost frame is hard. Its code may be in a prologue or an epilogue, or be a builtin
 * or a bytecode handler that has no frame, and then the frame pointer is still the caller's.
 */
#include "runtime/v8/frames.h"

#include "runtime/v8/visit.h"
#include "util/clock.h"

/** A marker is twice the frame's type. */
#define MARKER_WASM 8
#define MARKER_WASM_TO_JS 10

/** The deoptimizer's entry, which saves all registers, pushes the most without making a frame. */
#define MAX_SEARCHED_WORDS 128
#define MAX_FRAME_BYTES (64 * KIB)

static size_t read_code(void *remote, uint64_t address, void *buffer, size_t size)
{
    if (remote_read(remote, address, buffer, size))
        return size;
    size = MIN(size, REMOTE_BLOCK_BYTES - address % REMOTE_BLOCK_BYTES);
    return remote_read(remote, address, buffer, size) ? size : 0;
}

static void add_machinery(const struct v8_visit *visit, const char *name)
{
    VEC_PUSH(visit->step->locations, frame_names_machinery(&visit->reader->heap.names, name));
}

static void add_unknown(const struct v8_visit *visit)
{
    VEC_PUSH(visit->step->locations, frame_names_unknown(&visit->reader->heap.names));
}

/** Add the function @shared, if @bytecode is its own. */
static bool add_function(const struct v8_visit *visit, uint64_t shared, uint64_t bytecode)
{
    struct v8_reader *reader = visit->reader;
    struct v8_function function;
    if (!v8_functions_name(&reader->functions, &reader->heap, shared, bytecode, &function))
        return false;
    VEC_PUSH(visit->step->locations, function.location);
    return true;
}

static uint64_t shared_of_frame(const struct v8_visit *visit)
{
    return v8_closure_shared(&visit->reader->heap, v8_slot(visit, v8_machine.closure));
}

/** Add the function of an interpreted or baseline frame that runs @bytecode. */
static bool add_unoptimized(const struct v8_visit *visit, uint64_t bytecode)
{
    if (add_function(visit, shared_of_frame(visit), bytecode))
        return true;
    /* A function that has run for a while has a feedback vector, which seldom moves. */
    for (size_t i = 0; i < ARRAY_SIZE(v8_machine.feedback); i++) {
        uint64_t vector = v8_slot(visit, v8_machine.feedback[i]);
        if (add_function(visit, v8_feedback_shared(&visit->reader->heap, vector), bytecode))
            return true;
    }
    return false;
}

static enum step_verdict step_interpreted(const struct v8_visit *visit)
{
    if (!add_unoptimized(visit, v8_slot(visit, v8_machine.bytecode)))
        add_unknown(visit);
    return v8_leave_frame(visit);
}

static void add_regexp(const struct v8_visit *visit, uint64_t closure)
{
    /* If the frame is a function's, this has since taken the place of that function's code. */
    if (!visit->was_interrupted && v8_is_object(v8_slot(visit, v8_machine.marker)) &&
        v8_is_object(closure) && closure > UINT32_MAX)
        add_unknown(visit);
    else
        add_machinery(visit, "(RegExp)");
}

static void add_compiled(const struct v8_visit *visit, const struct v8_code *code, uint64_t closure)
{
    struct v8_reader *reader = visit->reader;
    if (code->kind == V8_CODE_REGEXP)
        return add_regexp(visit, closure);
    struct v8_sighting sighting = {visit->pc, !visit->was_interrupted, visit->callee_had_frame,
                                   v8_closure_shared(&reader->heap, closure)};
    if (code->kind == V8_CODE_BASELINE) {
        uint64_t bytecode = v8_baseline_bytecode(&reader->heap, code->object);
        if (!add_function(visit, sighting.shared, bytecode) && !add_unoptimized(visit, bytecode))
            add_unknown(visit);
    } else {
        struct v8_deopt_data data = v8_deopt_data_of(&reader->heap, code);
        if (!v8_optimized_name(&reader->optimized, &data, &sighting, visit->step->locations))
            add_unknown(visit);
    }
}

static enum step_verdict step_compiled(const struct v8_visit *visit, const struct v8_code *code,
                                       struct v8_frame_state state)
{
    const struct registers *registers = &visit->step->registers;
    if (visit->was_interrupted && code->kind == V8_CODE_BASELINE)
        state = v8_machine.baseline_state(&visit->code, code->start, visit->pc);
    bool has_returned = v8_return_without_frame(visit, state);
    uint64_t closure = has_returned ? 0 : v8_slot(visit, v8_machine.closure);
    if (!closure && registers_has(registers, v8_machine.closure_register))
        closure = registers->value[v8_machine.closure_register];
    add_compiled(visit, code, closure);
    return has_returned ? VERDICT_RETURNS : v8_leave_frame(visit);
}

/** Whether @address is in code that @shared could be running. */
static bool is_in_function(const struct v8_visit *visit, uint64_t address, uint64_t shared)
{
    const struct v8_heap *heap = &visit->reader->heap;
    struct v8_code code;
    address = return_address_strip(address);
    if (v8_machine.is_interpreter_return(&visit->code, address))
        return v8_slot(visit, v8_machine.bytecode) == v8_shared_bytecode(heap, shared);
    if (!v8_find_code(visit, address, &code) || code.kind < V8_CODE_BASELINE)
        return false;
    if (code.kind == V8_CODE_BASELINE)
        return v8_baseline_bytecode(heap, code.object) == v8_shared_bytecode(heap, shared);
    struct v8_deopt_data data = v8_deopt_data_of(heap, &code);
    return v8_deopt_shared(&data) == shared;
}

/** For a builtin that runs in the frame of @shared: the first address of code must lead there. */
static struct v8_frame_state search_for_return(const struct v8_visit *visit, uint64_t shared)
{
    const struct registers *registers = &visit->step->registers;
    uint64_t size = MIN(visit->fp - visit->sp, MAX_SEARCHED_WORDS * V8_WORD_BYTES), word;
    if (HAS_LINK_REGISTER && visit->was_interrupted && registers_has(registers, REGISTER_RETURN) &&
        is_in_function(visit, registers->value[REGISTER_RETURN], shared))
        return (struct v8_frame_state){V8_RETURN_IN_REGISTER, REGISTER_RETURN};
    for (uint32_t offset = 0; offset < size; offset += V8_WORD_BYTES) {
        if (stack_memory_read(visit->step->memory, visit->sp + offset, &word) &&
            v8_may_be_code(visit, word) && is_in_function(visit, word, shared))
            return (struct v8_frame_state){V8_RETURN_ON_STACK, offset};
    }
    return (struct v8_frame_state){V8_FRAME_UNCLEAR, 0};
}

/*
 * The deoptimizer takes a frame off the stack before it works out those that replace it, and then
 * nothing points to the caller's. The nearest link of a chain is that one's, or the remains of a
 * frame that lay there earlier, so the frame that it belongs to gets no name.
 */
static enum step_verdict step_over_removed_frame(struct v8_visit *visit)
{
    uint64_t end = visit->sp + MAX_FRAME_BYTES;
    for (visit->fp = visit->sp + V8_WORD_BYTES; visit->fp < end; visit->fp += V8_WORD_BYTES) {
        uint64_t next = v8_slot(visit, v8_machine.caller_fp);
        if (next > visit->fp && next - visit->fp < MAX_FRAME_BYTES && next % V8_WORD_BYTES == 0 &&
            v8_may_be_code(visit, v8_slot(visit, v8_machine.return_address))) {
            add_unknown(visit);
            visit->step->is_guess = true;
            return v8_leave_frame(visit);
        }
    }
    return v8_end_with(visit, WALK_RUNTIME_UNREADABLE);
}

/** The builtin that moves a frame from the interpreter to baseline code never returns to it. */
static bool has_dropped_return_address(const struct v8_visit *visit)
{
    struct v8_visit caller = *visit;
    caller.fp = v8_slot(visit, v8_machine.caller_fp);
    const struct v8_heap *heap = &visit->reader->heap;
    return caller.fp > visit->fp &&
           !v8_may_be_code(visit, v8_slot(visit, v8_machine.return_address)) &&
           v8_type(heap, v8_slot(&caller, v8_machine.bytecode)) == heap->layout.types.bytecode;
}

/** For builtins and stubs, and for code without a header, such as WebAssembly's. */
static enum step_verdict step_other(struct v8_visit *visit, struct v8_frame_state state)
{
    struct frame_step *step = visit->step;
    if (visit->builtin && step->frame.kind == FRAME_JIT)
        VEC_PUSH(step->locations, v8_builtins_name(&visit->reader->builtins, visit->builtin));
    step->keeps_frame = !step->locations->count;
    if (state.kind == V8_RETURN_IN_REGISTER && registers_has(&step->registers, state.where) &&
        v8_needs_rules(visit, step->registers.value[state.where]))
        return VERDICT_BY_RULES;
    if (v8_return_without_frame(visit, state))
        return VERDICT_RETURNS;
    if (visit->builtin && !visit->was_interrupted && visit->fp < visit->sp)
        return step_over_removed_frame(visit);
    if (visit->builtin && has_dropped_return_address(visit)) {
        visit->fp = v8_slot(visit, v8_machine.caller_fp);
        return step_interpreted(visit);
    }
    if (!v8_is_object(v8_slot(visit, v8_machine.marker)) || !v8_slot(visit, v8_machine.closure))
        return v8_leave_frame(visit);

    uint64_t shared = shared_of_frame(visit);
    if (v8_shared_is_builtin(&visit->reader->heap, shared))
        return v8_leave_frame(visit);
    /* So this code has no frame of its own, or has taken over a function's to begin or end it. */
    if (shared && state.kind != V8_FRAME_LEFT_LATER &&
        v8_return_without_frame(visit, search_for_return(visit, shared)))
        return VERDICT_RETURNS;
    /* Otherwise it was the function's own code, which has been moved or freed since. */
    step->keeps_frame &= visit->builtin != 0;
    uint64_t bytecode = v8_slot(visit, v8_machine.bytecode);
    if (bytecode ? !add_function(visit, shared, bytecode) : !visit->was_interrupted)
        add_unknown(visit);
    return v8_leave_frame(visit);
}

static enum step_verdict step_frame(void *opaque, struct frame_step *step)
{
    struct v8_reader *reader = opaque;
    const struct frame *frame = &step->frame;
    struct v8_visit visit = {
        .reader = reader,
        .step = step,
        .code = {read_code, reader->heap.remote},
        .pc = frame->address,
        .sp = frame->sp,
        .fp = step->registers.value[REGISTER_FP],
        .builtin = v8_builtins_find(&reader->builtins, frame->address),
        .was_interrupted = !frame->is_return_address,
        .callee_had_frame = frame->is_return_address && frame->address != reader->frameless_return,
    };
    reader->frameless_return = 0;
    if (!visit.builtin && frame->kind != FRAME_JIT)
        return VERDICT_BY_RULES;
    if (!registers_has(&step->registers, REGISTER_FP))
        return v8_end_with(&visit, WALK_NEEDS_REGISTER);
    int64_t time_ns = step->memory->snapshot->time_ns;
    reader->heap.snapshot_ns = time_ns ? time_ns : clock_now_ns();

    struct v8_frame_state state = {V8_FRAME_UNCLEAR, 0};
    if (visit.was_interrupted)
        state = v8_machine.frame_state(&visit.code, visit.pc);
    else if (v8_machine.is_interpreter_return(&visit.code, visit.pc))
        return step_interpreted(&visit);

    uint64_t marker = v8_slot(&visit, v8_machine.marker);
    struct v8_code code;
    if (visit.builtin || marker == MARKER_WASM ||
        (marker == MARKER_WASM_TO_JS && !visit.was_interrupted) ||
        !v8_find_code(&visit, visit.pc - frame->is_return_address, &code))
        return step_other(&visit, state);
    if (code.kind != V8_CODE_STUB)
        return step_compiled(&visit, &code, state);
    /* For the sake of perf maps, each function may have its own copy of the interpreter's entry. */
    add_machinery(&visit, "(V8 stub)");
    return step_other(&visit, state);
}

static void *open_reader(struct reader_context *context)
{
    struct v8_reader *reader = MEM_NEW(struct v8_reader);
    reader->context = context;
    reader->heap = (struct v8_heap){.remote = context->remote, .names = context->names};
    reader->optimized.functions = &reader->functions;
    return reader;
}

static void close_reader(void *opaque)
{
    struct v8_reader *reader = opaque;
    v8_builtins_free(&reader->builtins);
    v8_functions_free(&reader->functions);
    v8_optimized_free(&reader->optimized);
    free(reader);
}

static struct error *prepare(void *opaque)
{
    struct v8_reader *reader = opaque;
    TRY(v8_layout_read(reader->context, &reader->heap.layout));
    v8_builtins_init(&reader->builtins, reader->context);
    return NULL;
}

const struct frame_reader v8_frame_reader = {
    .language = LANGUAGE_JAVASCRIPT,
    .gives = "functions (inlined ones too), scripts and first lines",
    .open = open_reader,
    .close = close_reader,
    .prepare = prepare,
    .step = step_frame,
};
