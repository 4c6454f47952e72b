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

static struct runtime_caller find_caller(const struct snapshot *snapshot, unsigned marks,
                                         unsigned marks_so_far)
{
    return go_machine.find_caller(snapshot, &(struct registers){0}, marks, marks_so_far);
}

const struct unwind_hooks go_unwind_hooks = {find_rule, function_start, find_caller};
