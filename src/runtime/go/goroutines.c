#include "runtime/go/goroutines.h"

#include "runtime/go/census.h"

#define CACHED_FUNCTIONS 1024

struct cached_function {
    uint64_t address;
    struct go_function function; /* without a name while the slot is empty */
};

struct live_program {
    struct process *process;
    const struct go_table *table;
    struct cached_function cache[CACHED_FUNCTIONS];
};

static bool read_memory(void *source, uint64_t address, void *buffer, size_t size)
{
    struct live_program *program = source;
    return process_read(program->process, address, buffer, size);
}

/** Thousands of goroutines share a few addresses, and each takes a search and some decoding. */
static bool find_function(void *source, uint64_t address, struct go_function *function_ret)
{
    struct live_program *program = source;
    struct cached_function *slot = &program->cache[hash_mix(0, address) % CACHED_FUNCTIONS];
    if (slot->function.name && slot->address == address)
        *function_ret = slot->function;
    else if (go_table_function(program->table, address, function_ret))
        *slot = (struct cached_function){address, *function_ret};
    else
        return false;
    return true;
}

/** The function that makes a g passes its type to the allocator. */
static bool find_layout(struct image *image, const struct go_target *target,
                        struct go_g_layout *layout_ret)
{
    AUTO_VEC address_list candidates = {0};
    go_table_list_operands(image, "runtime.malg", &candidates);
    VEC_FOREACH (candidate, &candidates) {
        if (go_g_read_layout(target, target->bias + *candidate, layout_ret))
            return true;
    }
    return false;
}

static bool contains(const address_list *list, uint64_t address)
{
    VEC_FOREACH (item, list) {
        if (*item == address)
            return true;
    }
    return false;
}

/** Another variable points to the same array, but only of the slice is the next word used too. */
static uint64_t find_list(struct image *image, const struct go_target *target,
                          const struct go_g_layout *layout)
{
    AUTO_VEC address_list candidates = {0};
    go_table_list_variables(image, "runtime.allgadd", &candidates);
    VEC_FOREACH (candidate, &candidates) {
        if (contains(&candidates, *candidate + sizeof(uint64_t)) &&
            go_census_is_list(target, layout, target->bias + *candidate))
            return target->bias + *candidate;
    }
    return 0;
}

static uint64_t find_wait_reasons(struct image *image, const struct go_target *target)
{
    AUTO_VEC address_list candidates = {0};
    go_table_list_operands(image, "runtime.goroutineheader", &candidates);
    go_table_list_operands(image, "runtime.waitReason.String", &candidates); /* unless inlined */
    VEC_FOREACH (candidate, &candidates) {
        if (go_census_is_wait_reasons(target, target->bias + *candidate))
            return target->bias + *candidate;
    }
    return 0;
}

struct error *go_list_goroutines(struct process *process, const struct loaded_module *module,
                                 int64_t deadline_ns, struct goroutine_census *census)
{
    struct image *image = module->module->image;
    if (!go_table_of(image))
        return error_new(ERROR_FAILURE,
                         "its table of functions is missing, or not that of Go 1.18 or later");
    AUTO_FREE struct live_program *program = MEM_NEW(struct live_program);
    program->process = process;
    program->table = go_table_of(image);
    const struct go_target target = {read_memory, find_function, program, module->bias};

    char byte;
    if (!process_read(process, module->start, &byte, sizeof(byte)))
        return error_new(ERROR_FAILURE, "it has ended, or its memory cannot be read");
    struct go_globals globals = {.wait_reasons = find_wait_reasons(image, &target)};
    if (!find_layout(image, &target, &globals.layout))
        return error_new(ERROR_FAILURE, "this build of Go does not describe their records");
    globals.all_gs = find_list(image, &target, &globals.layout);
    if (!globals.all_gs)
        return error_new(ERROR_FAILURE, "the runtime's list of them was not found");
    return go_census_take(&target, &globals, deadline_ns, census);
}
