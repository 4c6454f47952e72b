#include "unwind/expression.h"

#include <dwarf.h>

#include "arch/code.h"

#define MAX_DEPTH 32

struct machine {
    const struct expression_context *context;
    uint64_t stack[MAX_DEPTH];
    size_t depth;
    bool is_value;
    enum step_result status;
};

static void fail(struct machine *machine, enum step_result status)
{
    if (machine->status == STEP_DONE)
        machine->status = status;
}

static void push(struct machine *machine, uint64_t value)
{
    if (machine->depth == MAX_DEPTH)
        fail(machine, STEP_INVALID);
    else
        machine->stack[machine->depth++] = value;
}

static uint64_t peek(struct machine *machine, uint64_t below_top)
{
    if (below_top < machine->depth)
        return machine->stack[machine->depth - 1 - below_top];
    fail(machine, STEP_INVALID);
    return 0;
}

static uint64_t pop(struct machine *machine)
{
    uint64_t value = peek(machine, 0);
    machine->depth -= machine->depth > 0;
    return value;
}

static void push_register(struct machine *machine, uint64_t number, uint64_t offset)
{
    const struct registers *registers = machine->context->registers;
    if (number >= REGISTER_COUNT)
        fail(machine, STEP_INVALID);
    else if (!registers_has(registers, number))
        fail(machine, STEP_NEEDS_REGISTER);
    else
        push(machine, registers->value[number] + offset);
}

static void dereference(struct machine *machine, uint64_t size)
{
    uint64_t word = 0;
    if (!stack_memory_read(machine->context->memory, pop(machine), &word))
        fail(machine, STEP_UNREADABLE);
    push(machine, size < sizeof(word) ? word & ((UINT64_C(1) << 8 * size) - 1) : word);
}

static void run_binary(struct machine *machine, unsigned atom)
{
    uint64_t b = pop(machine), a = pop(machine);
    int order = ((int64_t)a > (int64_t)b) - ((int64_t)a < (int64_t)b);
    switch (atom) {
    case DW_OP_plus:
        return push(machine, a + b);
    case DW_OP_minus:
        return push(machine, a - b);
    case DW_OP_mul:
        return push(machine, a * b);
    case DW_OP_and:
        return push(machine, a & b);
    case DW_OP_or:
        return push(machine, a | b);
    case DW_OP_xor:
        return push(machine, a ^ b);
    case DW_OP_shl:
        return push(machine, b < 64 ? a << b : 0);
    case DW_OP_shr:
        return push(machine, b < 64 ? a >> b : 0);
    case DW_OP_shra:
        return push(machine, (int64_t)a >> (b < 64 ? b : 63));
    case DW_OP_eq:
        return push(machine, order == 0);
    case DW_OP_ne:
        return push(machine, order != 0);
    case DW_OP_lt:
        return push(machine, order < 0);
    case DW_OP_le:
        return push(machine, order <= 0);
    case DW_OP_gt:
        return push(machine, order > 0);
    case DW_OP_ge:
        return push(machine, order >= 0);
    case DW_OP_swap:
        push(machine, b);
        return push(machine, a);
    default:
        return fail(machine, STEP_INVALID);
    }
}

/** Branches are left out, so every expression ends. No compiler puts one in CFI. */
static void run(struct machine *machine, const Dwarf_Op *op)
{
    unsigned atom = op->atom;
    if (atom >= DW_OP_lit0 && atom <= DW_OP_lit31)
        return push(machine, atom - DW_OP_lit0);
    if (atom >= DW_OP_const1u && atom <= DW_OP_consts)
        return push(machine, op->number);
    if (atom >= DW_OP_breg0 && atom <= DW_OP_breg31)
        return push_register(machine, atom - DW_OP_breg0, op->number);

    switch (atom) {
    case DW_OP_bregx:
        return push_register(machine, op->number, op->number2);
    case DW_OP_regx:
        machine->is_value = true;
        return push_register(machine, op->number, 0);
    case DW_OP_stack_value:
        machine->is_value = true;
        return;
    case DW_OP_call_frame_cfa:
        return push(machine, machine->context->cfa);
    case DW_OP_plus_uconst:
        return push(machine, pop(machine) + op->number);
    case DW_OP_neg:
        return push(machine, -pop(machine));
    case DW_OP_not:
        return push(machine, ~pop(machine));
    case DW_OP_deref:
        return dereference(machine, sizeof(uint64_t));
    case DW_OP_deref_size:
        return dereference(machine, op->number);
    case DW_OP_dup:
        return push(machine, peek(machine, 0));
    case DW_OP_over:
        return push(machine, peek(machine, 1));
    case DW_OP_pick:
        return push(machine, peek(machine, op->number));
    case DW_OP_drop:
        pop(machine);
        return;
    case DW_OP_nop:
        return;
    default:
        return run_binary(machine, atom);
    }
}

enum step_result expression_evaluate(const struct expression_context *context, const Dwarf_Op *ops,
                                     size_t count, uint64_t *result_ret, bool *is_value_ret)
{
    struct machine machine = {.context = context};
    for (size_t i = 0; i < count && machine.status == STEP_DONE; i++)
        run(&machine, &ops[i]);
    *result_ret = pop(&machine);
    *is_value_ret = machine.is_value;
    return machine.status;
}

static enum step_result recover(Dwarf_Frame *frame, const struct expression_context *context,
                                unsigned number, uint64_t *value_ret)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, storage, &ops, &count))
        return STEP_INVALID;
    if (!count) {
        /* Undefined counts as unchanged, because some libdw versions confuse the two. */
        *value_ret = context->registers->value[number];
        bool kept = code_arch.callee_saved >> number & 1;
        return kept && registers_has(context->registers, number) ? STEP_DONE : STEP_INVALID;
    }
    bool is_value;
    enum step_result result = expression_evaluate(context, ops, count, value_ret, &is_value);
    if (result != STEP_DONE || is_value)
        return result;
    return stack_memory_read(context->memory, *value_ret, value_ret) ? STEP_DONE : STEP_UNREADABLE;
}

static bool is_unchanged(Dwarf_Frame *frame, unsigned number)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    return !dwarf_frame_register(frame, (int)number, storage, &ops, &count) && !count;
}

enum step_result expression_step(Dwarf_Frame *frame, struct stack_memory *memory,
                                 struct registers *registers)
{
    Dwarf_Op *ops;
    size_t count;
    if (dwarf_frame_cfa(frame, &ops, &count))
        return STEP_INVALID;
    struct expression_context context = {registers, memory, 0};
    uint64_t value;
    bool is_value;
    enum step_result result = expression_evaluate(&context, ops, count, &value, &is_value);
    if (result != STEP_DONE)
        return result;
    context.cfa = value;

    unsigned column = dwarf_frame_info(frame, NULL, NULL, NULL);
    struct registers caller = {0};
    registers_set(&caller, REGISTER_SP, context.cfa);
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        result = recover(frame, &context, number, &value);
        if (result == STEP_DONE)
            registers_set(&caller, number, value);
        else if (number == column && !is_unchanged(frame, column))
            return result;
    }
    /* A leaf leaves its return address in the link register. */
    const struct registers *holder = registers_has(&caller, column) ? &caller : registers;
    if (!registers_has(holder, column))
        return STEP_NEEDS_REGISTER;
    registers_set(&caller, REGISTER_PC, return_address_strip(holder->value[column]));
    *registers = caller;
    return STEP_DONE;
}
