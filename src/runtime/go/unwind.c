#include "runtime/go/unwind.h"

#include "runtime/go/records.h"
#include "runtime/go/table.h"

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

static bool is(const struct go_function *function, const char *name)
{
    return strcmp(function->name, name) == 0;
}

static bool find_rule(struct image *image, uint64_t address, bool is_return,
                      struct unwind_rule *rule)
{
    struct go_function function;
    if (!go_table_function(go_table_of(image), address - is_return, &function) ||
        function.frame_size < 0 || function.frame_size > INT32_MAX / 2)
        return false;
    rule->kind = RULE_LAYOUT;
    rule->layout = layout_of(function.frame_size);
    rule->may_switch_stacks = function.writes_sp;
    rule->interrupts = go_function_interrupts(&function);
    if (is(&function, "runtime.cgocall"))
        rule->marks = MARK_CGOCALL;
    if (is(&function, "runtime.goschedImpl") || is(&function, "runtime.preemptPark"))
        rule->marks = MARK_SCHEDULER;

    /* Under mcall the scheduler runs, with the goroutine that called it put away. */
    if ((function.is_outermost && !is(&function, "runtime.sigtramp")) ||
        (is_return && is(&function, "runtime.mcall"))) {
        rule->kind = RULE_OUTERMOST;
        rule->is_plausible = true;
    } else if (function.writes_sp && !is_return) {
        rule->kind = RULE_INFERRED;
    } else if (is_return && is(&function, "runtime.morestack")) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_MORESTACK;
    } else if (is_return && is(&function, "runtime.systemstack")) {
        rule->kind = RULE_RUNTIME;
    } else if (is_return && !function.frame_size && is(&function, "runtime.asmcgocall")) {
        rule->kind = RULE_RUNTIME;
        rule->marks = MARK_ASMCGOCALL;
    } else if (function.writes_sp) {
        rule->kind = function.frame_size ? RULE_LAYOUT : RULE_STACK_SWITCH;
        rule->layout = code_arch.frame_pointer_layout;
    }
    return true;
}

static uint64_t function_start(struct image *image, uint64_t address)
{
    struct go_function function;
    return go_table_function(go_table_of(image), address, &function) ? function.entry : 0;
}

static struct runtime_caller find_caller(const struct snapshot *snapshot, unsigned marks,
                                         unsigned marks_so_far)
{
    if (marks & MARK_MORESTACK && marks_so_far & MARK_SCHEDULER)
        return (struct runtime_caller){.kind = CALLER_NONE};
    struct runtime_caller caller = {.kind = marks & MARK_MORESTACK ? CALLER_AT : CALLER_ABOVE};
    if (!go_records_left_goroutine(snapshot, &caller.sp, &caller.pc))
        return (struct runtime_caller){.kind = CALLER_LOST};
    /* The runtime also calls C when it is on the thread's stack already, and then has callers. */
    if (marks & MARK_ASMCGOCALL)
        caller.required_marks = MARK_CGOCALL;
    return caller;
}

const struct unwind_hooks go_unwind_hooks = {find_rule, function_start, find_caller};
