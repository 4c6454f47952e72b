/* Go on x86-64: the g is in a variable, and a call pushes its return address above the frame. */
#include "runtime/go/machine.h"

enum mark {
    MARK_CGOCALL = 1 << 0,    /* the one way from a goroutine into C */
    MARK_SCHEDULER = 1 << 1,  /* it has put away the goroutine that called it, and never returns */
    MARK_ASMCGOCALL = 1 << 2, /* it has switched to the thread's stack to call C */
    MARK_MORESTACK = 1 << 3,  /* it has done so with the goroutine left in its caller */
};

static struct frame_layout layout_of(int32_t frame_size)
{
    /* Go preserves no register but the frame pointer, which every function with a frame saves. */
    struct frame_layout layout = code_arch.entry_layout;
    layout.kept = 1 << REGISTER_FP;
    if (frame_size)
        layout = code_arch.frame_pointer_layout;
    layout.cfa_register = REGISTER_SP;
    layout.cfa_offset = code_arch.entry_layout.cfa_offset + frame_size;
    return layout;
}

static struct go_frame frame_of(const struct go_function *function)
{
    return (struct go_frame){function->frame_size + (int64_t)sizeof(uint64_t), function->frame_size,
                             GO_NOT_ON_STACK};
}

static bool find_rule(struct image *image, const struct go_function *function, uint64_t address,
                      bool is_return, struct unwind_rule *rule)
{
    (void)image;
    (void)address;
    if (function->frame_size < 0)
        return false;
    rule->kind = RULE_LAYOUT;
    rule->layout = layout_of(function->frame_size);
    rule->may_switch_stacks = function->writes_sp;
    rule->interrupts = go_function_interrupts(function);
    if (go_function_is(function, "runtime.cgocall"))
        rule->marks = MARK_CGOCALL;
    if (go_function_is_scheduler(function))
        rule->marks = MARK_SCHEDULER;

    /* Under mcall the scheduler runs, with the goroutine that called it put away. */
    if ((function->is_outermost && !go_function_is(function, "runtime.sigtramp")) ||
        (is_return && go_function_is(function, "runtime.mcall"))) {
        rule->kind = RULE_OUTERMOST;
        rule->is_plausible = true;
    } else if (function->writes_sp && !is_return) {
        rule->kind = RULE_INFERRED;
    } else if (is_return && go_function_is(function, "runtime.morestack")) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_MORESTACK;
    } else if (is_return && go_function_is(function, "runtime.systemstack")) {
        rule->kind = RULE_RUNTIME;
    } else if (is_return && !function->frame_size &&
               go_function_is(function, "runtime.asmcgocall")) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_ASMCGOCALL;
    } else if (function->writes_sp) {
        rule->kind = function->frame_size ? RULE_LAYOUT : RULE_STACK_SWITCH;
        rule->layout = code_arch.frame_pointer_layout;
    }
    return true;
}

static struct runtime_caller find_caller(const struct snapshot *snapshot,
                                         const struct registers *frame, unsigned marks,
                                         unsigned marks_so_far)
{
    (void)frame;
    if (marks & MARK_MORESTACK && marks_so_far & MARK_SCHEDULER)
        return (struct runtime_caller){.kind = CALLER_NONE};
    struct go_position left;
    if (!go_records_left_goroutine(snapshot, &left))
        return (struct runtime_caller){.kind = CALLER_LOST};
    struct runtime_caller caller = {marks & MARK_MORESTACK ? CALLER_AT : CALLER_ABOVE, left.sp,
                                    .pc = left.pc};
    /* The runtime also calls C when it is on the thread's stack already, and then has callers. */
    if (marks & MARK_ASMCGOCALL)
        caller.required_marks = MARK_CGOCALL;
    return caller;
}

static bool decode_g_setter(const unsigned char *code, size_t size, uint64_t address,
                            struct variable_access *access_ret)
{
    return tls_architecture.decode_variable_access(code, size, address, access_ret);
}

const struct go_machine go_machine = {
    .thread.g_slot = -8, /* in a program with no other thread-local data */
    .g_setters = {"setg_gcc", "runtime.setg"},
    .decode_g_setter = decode_g_setter,
    .frame_of = frame_of,
    .find_rule = find_rule,
    .find_caller = find_caller,
};
