#include "runtime/go/unwind.h"

#include "runtime/go/machine.h"

static bool find_rule(struct image *image, uint64_t address, bool is_return,
                      struct unwind_rule *rule)
{
    struct go_function function;
    return go_table_function(go_table_of(image), address - is_return, &function) &&
           function.frame_size != GO_UNKNOWN_SIZE && function.frame_size <= INT32_MAX / 2 &&
           go_machine.find_rule(image, &function, address, is_return, rule);
}

static uint64_t function_start(struct image *image, uint64_t address)
{
    struct go_function function;
    return go_table_function(go_table_of(image), address, &function) ? function.entry : 0;
}

static struct runtime_caller find_caller(const struct snapshot *snapshot,
                                         const struct registers *frame, unsigned marks,
                                         unsigned marks_so_far)
{
    return go_machine.find_caller(snapshot, frame, marks, marks_so_far);
}

static bool rules_out_call(struct image *image, uint64_t address, unsigned null_arguments)
{
    struct go_function function;
    return go_machine.rules_out_call &&
           go_table_function(go_table_of(image), address - 1, &function) &&
           go_machine.rules_out_call(image, &function, address, null_arguments);
}

const struct unwind_hooks go_unwind_hooks = {find_rule, function_start, find_caller,
                                             rules_out_call};
