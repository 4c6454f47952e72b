/*
 * Go on aarch64. The g is in x28, and with cgo also in a variable, since C uses that register.
 * A call leaves its return address in x30. A function that has a frame saves that at the bottom,
 * and the caller's frame pointer just below, where x29 then points:
 *
 *     sp + size   the caller's frame
 *     sp          the return address
 *     sp - 8      the caller's x29
 *
 * A signal's handler feigns a call, as to preempt, by pushing x30 and putting the pc in its place.
 */
#include "arch/aarch64/decode.h"
#include "runtime/go/aarch64_code.h"
#include "runtime/go/machine.h"

#define WORD 8
#define FEIGNED_CALL_BYTES 16
#define FUTEX_TIMEOUT_ARGUMENT 3
#define C_CALL_BYTES 16 /* what asmcgocall pushes: the g, and how far down its stack it was */

enum {
    GROWING_LINK = 3, /* a function passes its return address to morestack in this register */
    RESUMED_PC = 27,  /* asyncPreempt leaves through this one */
};

enum mark {
    MARK_SCHEDULER = 1 << 0,  /* it has put away the goroutine that called it, and never returns */
    MARK_ASMCGOCALL = 1 << 1, /* it has switched to the thread's stack to call C */
    MARK_MORESTACK = 1 << 2,  /* it has done so with the goroutine left in its caller */
    MARK_GROWING = 1 << 3,    /* it has called morestack, before making a frame */
    MARK_CALLBACK = 1 << 4,   /* it has switched back to the goroutine, on behalf of C */
};

static struct go_frame frame_of(const struct go_function *function)
{
    struct go_frame frame = {function->frame_size, function->frame_size ? 0 : GO_NOT_ON_STACK,
                             GO_NOT_ON_STACK};
    if (go_function_interrupts(function)) {
        frame.link_at = frame.size;
        frame.size += FEIGNED_CALL_BYTES;
    }
    return frame;
}

static struct frame_layout in_register(int64_t size, unsigned number)
{
    return (struct frame_layout){.cfa_register = A64_SP,
                                 .cfa_offset = (int32_t)size,
                                 .kept = 1U << A64_FP,
                                 .returns_by_register = true,
                                 .return_register = number};
}

/** Go preserves no register but x29, and only in a call is that sure to have been saved. */
static struct frame_layout on_stack(int64_t size, int64_t return_at, bool is_return)
{
    struct frame_layout layout = {.cfa_register = A64_SP,
                                  .cfa_offset = (int32_t)size,
                                  .return_offset = (int32_t)(return_at - size)};
    if (is_return)
        frame_layout_save(&layout, A64_FP, return_at - size - WORD);
    return layout;
}

static struct frame_layout layout_of(const struct go_function *function, bool is_return)
{
    struct go_frame frame = frame_of(function);
    struct frame_layout layout = frame.return_at == GO_NOT_ON_STACK
                                     ? in_register(frame.size, A64_LR)
                                     : on_stack(frame.size, frame.return_at, is_return);
    if (go_function_interrupts(function))
        frame_layout_save(&layout, A64_LR, -FEIGNED_CALL_BYTES);
    return layout;
}

/** For a function that is on another stack, while x29 still points below its frame. */
static struct frame_layout by_frame_pointer(const struct go_function *function)
{
    struct frame_layout layout = on_stack(function->frame_size, 0, true);
    layout.cfa_register = A64_FP;
    layout.cfa_offset += WORD;
    return layout;
}

/** Hand-written code may save x30 anywhere, and move the stack pointer after that. */
static void place_link(struct image *image, const struct go_function *function,
                       const struct go_a64_progress *progress, bool is_return,
                       struct unwind_rule *rule)
{
    struct go_function then;
    if (progress->has_popped) {
        rule->layout = in_register(0, A64_LR);
    } else if (go_function_interrupts(function)) {
        return;
    } else if (!progress->has_saved_link) {
        rule->kind = progress->has_called ? RULE_STACK_SWITCH : RULE_LAYOUT;
        rule->layout = in_register(function->frame_size, A64_LR);
    } else if (function->frame_size && progress->link_saved_at &&
               go_table_function(go_table_of(image), progress->link_saved_at, &then) &&
               then.frame_size >= 0 && then.frame_size <= function->frame_size) {
        int64_t return_at = (int64_t)function->frame_size - then.frame_size + progress->link_offset;
        rule->layout = on_stack(function->frame_size, return_at, is_return);
    }
}

/** It switches stacks, makes room and switches back; or, further down, only makes room. */
static void follow_asmcgocall(const struct go_function *function, unsigned sp_moves, bool is_return,
                              struct unwind_rule *rule)
{
    if (sp_moves == 1 || sp_moves == 2) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_ASMCGOCALL;
        rule->layout = on_stack(function->frame_size, 0, true);
    } else if (sp_moves == 4) {
        rule->layout = on_stack(function->frame_size + C_CALL_BYTES, C_CALL_BYTES, is_return);
    }
}

/** For a function that sets the stack pointer. Each but asmcgocall leaves once and comes back. */
static void follow_switch(const struct go_function *function,
                          const struct go_a64_progress *progress, bool is_return,
                          struct unwind_rule *rule)
{
    if (go_function_is(function, "runtime.mcall")) {
        /* From there on the scheduler runs, with the goroutine that called it put away. */
        rule->kind = progress->has_other_g ? RULE_OUTERMOST : rule->kind;
    } else if (go_function_is(function, "runtime.morestack") && progress->has_other_g) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_MORESTACK;
    } else if (go_function_is(function, "runtime.asmcgocall")) {
        follow_asmcgocall(function, progress->sp_moves, is_return, rule);
    } else if (progress->sp_moves % 2 == 0) {
        return;
    } else if (go_function_is(function, "runtime.systemstack")) {
        rule->kind = RULE_RUNTIME;
        rule->layout = on_stack(function->frame_size, 0, true);
    } else {
        rule->kind =
            function->frame_size && !progress->has_other_fp ? RULE_LAYOUT : RULE_STACK_SWITCH;
        rule->marks = go_function_is(function, "runtime.cgocallback") ? MARK_CALLBACK : 0;
        rule->layout = by_frame_pointer(function);
    }
}

static void follow_code(struct image *image, const struct go_function *function, uint64_t address,
                        bool is_return, struct unwind_rule *rule)
{
    struct code_reader code = image_code(image);
    struct go_a64_progress progress;
    if (!go_a64_read_progress(&code, function->entry, address, &progress)) {
        rule->kind = RULE_STACK_SWITCH;
        return;
    }
    place_link(image, function, &progress, is_return, rule);
    if (function->writes_sp)
        follow_switch(function, &progress, is_return, rule);
    /* What comes after its return is the start of the new thread. */
    if (go_function_is(function, "runtime.clone") && progress.has_returned)
        rule->kind = RULE_OUTERMOST;
}

static bool find_rule(struct image *image, const struct go_function *function, uint64_t address,
                      bool is_return, struct unwind_rule *rule)
{
    rule->kind = RULE_LAYOUT;
    rule->may_switch_stacks = function->writes_sp;
    rule->interrupts = go_function_interrupts(function);
    if (function->frame_size < 0) {
        rule->layout = in_register(0, RESUMED_PC);
        rule->layout.kept |= 1U << A64_LR;
        return function->frame_size == -FEIGNED_CALL_BYTES && rule->interrupts;
    }
    rule->layout = layout_of(function, is_return);
    if (go_function_is_scheduler(function))
        rule->marks = MARK_SCHEDULER;
    if (is_return && !function->frame_size) {
        rule->kind = rule->interrupts ? RULE_STACK_SWITCH : RULE_RUNTIME;
        rule->marks = MARK_GROWING;
    }

    if (function->is_outermost && !go_function_is(function, "runtime.sigtramp")) {
        rule->kind = RULE_OUTERMOST;
        rule->is_plausible = true;
    } else if (function->is_hand_written || function->writes_sp) {
        follow_code(image, function, address, is_return, rule);
    }
    if (go_function_is(function, "runtime.morestack") ||
        go_function_is(function, "runtime.morestack_noctxt"))
        rule->layout.kept |= 1U << GROWING_LINK;
    /* While these feign a call, the interrupted registers do not fit together. */
    if (go_function_is(function, "runtime.(*sigctxt).pushCall") ||
        go_function_is(function, "runtime.(*sigctxt).preparePanic"))
        rule->kind = RULE_STACK_SWITCH;
    return true;
}

static const struct runtime_caller lost = {.kind = CALLER_LOST};

/** Morestack has either left the goroutine, or still has that function's return address at hand. */
static struct runtime_caller caller_of_growing(const struct snapshot *snapshot,
                                               const struct registers *frame, unsigned marks_so_far)
{
    struct go_position left;
    if (registers_has(frame, GROWING_LINK))
        return (struct runtime_caller){CALLER_AT, frame->value[A64_SP],
                                       .pc = frame->value[GROWING_LINK]};
    if (marks_so_far & MARK_MORESTACK && go_records_left_goroutine(snapshot, &left))
        return (struct runtime_caller){CALLER_AT, left.sp, .pc = left.link};
    return lost;
}

/** During a callback the goroutine's record tells of later calls, and its stack may have moved. */
static struct runtime_caller caller_of_c(const struct snapshot *snapshot,
                                         const struct registers *frame)
{
    uint64_t pushed[C_CALL_BYTES / WORD], end;
    if (!snapshot_read(snapshot, frame->value[A64_SP], pushed, sizeof(pushed)) ||
        !go_records_stack_end(snapshot, pushed[0], &end))
        return lost;
    return (struct runtime_caller){CALLER_ABOVE, .sp = end - pushed[1]};
}

static struct runtime_caller find_caller(const struct snapshot *snapshot,
                                         const struct registers *frame, unsigned marks,
                                         unsigned marks_so_far)
{
    if (marks & MARK_GROWING)
        return caller_of_growing(snapshot, frame, marks_so_far);
    if (marks & MARK_MORESTACK && marks_so_far & MARK_SCHEDULER)
        return (struct runtime_caller){.kind = CALLER_NONE};
    if (marks_so_far & MARK_CALLBACK)
        return marks & MARK_ASMCGOCALL ? caller_of_c(snapshot, frame) : lost;
    struct go_position left;
    if (!go_records_left_goroutine(snapshot, &left))
        return lost;
    return (struct runtime_caller){marks & MARK_MORESTACK ? CALLER_AT : CALLER_ABOVE, left.sp,
                                   .pc = left.pc};
}

/** An idle thread is in one of its two calls of futex, of which one passes a local as timeout. */
static bool rules_out_call(struct image *image, const struct go_function *function,
                           uint64_t address, unsigned null_arguments)
{
    struct code_reader code = image_code(image);
    struct go_a64_progress progress;
    return go_function_is(function, "runtime.futexsleep") &&
           go_a64_read_progress(&code, function->entry, address - A64_LENGTH, &progress) &&
           progress.points_to_local == (null_arguments >> FUTEX_TIMEOUT_ARGUMENT & 1);
}

const struct go_machine go_machine = {
    /* While it fills or copies memory by Duff's device, x29 is 24 bytes below. */
    .thread = {.g_register = 28, .bytes_below_sp = 32, .wants_goroutine = true},
    .g_setters = {"runtime.save_g"},
    .g_variable_witness = "crosscall2",
    .decode_g_setter = go_a64_decode_g_setter,
    .frame_of = frame_of,
    .find_rule = find_rule,
    .find_caller = find_caller,
    .rules_out_call = rules_out_call,
};
