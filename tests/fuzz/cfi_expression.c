/* A DWARF expression, as libdw would have decoded it. */
#include "unwind/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Dwarf_Op ops[64] = {0};
    size_t count = 0;
    for (; count < 64 && 2 * count + 1 < size; count++)
        ops[count] = (Dwarf_Op){.atom = data[2 * count], .number = (int8_t)data[2 * count + 1]};
    struct snapshot snapshot = {
        .registers.known = 0xff, .ranges = {{0, size, data}}, .range_count = 1};
    struct stack_memory memory = stack_memory_of(&snapshot);
    uint64_t result;
    bool is_value;
    expression_evaluate(&(struct expression_context){&snapshot.registers, &memory, 8}, ops, count,
                        &result, &is_value);
    return 0;
}
