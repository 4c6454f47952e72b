#include "arch/aarch64/effects.h"

#define WORD 8
#define MAX_FRAME_BYTES (UINT64_C(64) << 20)

/**
 * x0, x1, x16, x17 and x30. Code reads another after a call only if it knows that the call keeps
 * it, as codecs do with the copy of a return address.
 */
#define CALL_WRITES 0x40030003U

static struct a64_value first_value(unsigned number)
{
    return (struct a64_value){A64_FIRST, number, 0, 0};
}

static struct a64_value plus(struct a64_value value, uint64_t amount)
{
    value.offset += amount;
    return value;
}

static bool is_equal(struct a64_value a, struct a64_value b)
{
    return a.kind != A64_UNKNOWN && a.kind == b.kind && a.base == b.base && a.slot == b.slot &&
           a.offset == b.offset;
}

static bool is_small(uint64_t offset)
{
    return offset + MAX_FRAME_BYTES <= 2 * MAX_FRAME_BYTES;
}

static bool is_in_stack(struct a64_value value)
{
    return value.kind == A64_FIRST && value.base == A64_SP && is_small(value.offset);
}

void a64_start(struct a64_state *state, uint64_t address)
{
    *state = (struct a64_state){.address = address};
    for (unsigned number = 0; number < A64_REGISTERS; number++)
        state->registers[number] = first_value(number);
}

static size_t find_slot(const struct a64_state *state, struct a64_value address)
{
    size_t index = 0;
    while (index < state->slot_count && !is_equal(state->slots[index].address, address))
        index++;
    return index;
}

static struct a64_value load(const struct a64_state *state, struct a64_value address)
{
    size_t index = find_slot(state, address);
    if (index < state->slot_count)
        return state->slots[index].value;
    /* With no room left, a store may have gone unnoted. */
    if (address.kind != A64_FIRST || !is_small(address.offset) || index == A64_MAX_SLOTS)
        return (struct a64_value){.kind = A64_UNKNOWN};
    return (struct a64_value){A64_LOADED, address.base, (int32_t)address.offset, 0};
}

static void store(struct a64_state *state, struct a64_value address, unsigned number)
{
    if (number == A64_NONE || address.kind != A64_FIRST)
        return;
    struct a64_value value = state->registers[number];
    size_t index = find_slot(state, address);
    bool is_spill = is_in_stack(address) &&
                    (number >= A64_FP || (value.kind == A64_FIRST && !value.offset &&
                                          (A64_CALLEE_SAVED | 1U << A64_LR) >> value.base & 1));
    if (index == state->slot_count && is_spill && index < A64_MAX_SLOTS)
        state->slot_count++;
    if (index < state->slot_count)
        state->slots[index] = (struct a64_slot){address, value};
}

static struct a64_value result_of(const struct a64_state *state,
                                  const struct a64_instruction *instruction)
{
    const struct a64_value *registers = state->registers;
    uint64_t immediate = instruction->immediate;
    switch (instruction->operation) {
    case A64_CONSTANT:
    case A64_ADDRESS:
        return (struct a64_value){A64_FIXED, .offset = immediate};
    case A64_INSERT: {
        struct a64_value value = registers[instruction->target];
        value.offset = (value.offset & ~(UINT64_C(0xffff) << instruction->shift)) | immediate;
        return value.kind == A64_FIXED ? value : (struct a64_value){.kind = A64_UNKNOWN};
    }
    case A64_ADD:
        return plus(registers[instruction->base], immediate);
    case A64_ADD_REGISTER:
        if (registers[instruction->second].kind != A64_FIXED)
            return (struct a64_value){.kind = A64_UNKNOWN};
        return plus(registers[instruction->base],
                    registers[instruction->second].offset * immediate);
    case A64_NARROW:
        if (registers[instruction->base].kind != A64_FIXED)
            return (struct a64_value){.kind = A64_UNKNOWN};
        return (struct a64_value){A64_FIXED,
                                  .offset = (uint32_t)registers[instruction->base].offset};
    default:
        return load(state, plus(registers[instruction->base], immediate));
    }
}

void a64_execute(struct a64_state *state, const struct a64_instruction *instruction)
{
    struct a64_value *registers = state->registers;
    enum a64_operation operation = instruction->operation;
    struct a64_value base = {.kind = A64_UNKNOWN}, first = base, second = base;
    if (instruction->base != A64_NONE)
        base = registers[instruction->base];
    struct a64_value address = plus(base, instruction->immediate);
    if (operation == A64_STORE) {
        store(state, address, instruction->target);
        store(state, plus(address, WORD), instruction->second);
    } else if (instruction->target != A64_NONE) {
        first = result_of(state, instruction);
    }
    if (operation == A64_LOAD)
        second = load(state, plus(address, WORD));

    uint32_t writes = operation == A64_CALL ? CALL_WRITES : instruction->writes;
    for (; writes; writes &= writes - 1)
        registers[__builtin_ctz(writes)] = (struct a64_value){.kind = A64_UNKNOWN};
    if (instruction->step)
        registers[instruction->base] = plus(base, instruction->step);
    if (operation != A64_STORE && instruction->target != A64_NONE)
        registers[instruction->target] = first;
    if (operation == A64_LOAD && instruction->second != A64_NONE)
        registers[instruction->second] = second;
    state->has_called |= operation == A64_CALL;
    state->address += A64_LENGTH;
}

/** Whether @value was loaded from a fixed distance from @cfa. */
static bool is_from_frame(struct a64_value value, struct a64_value cfa, int32_t *offset_ret)
{
    int64_t offset = value.slot - (int64_t)cfa.offset;
    *offset_ret = (int32_t)offset;
    return value.kind == A64_LOADED && !value.offset && value.base == cfa.base &&
           offset == *offset_ret && offset < 0;
}

static uint32_t find_unchanged(const struct a64_state *state)
{
    uint32_t unchanged = 0;
    for (unsigned number = 0; number <= A64_FP; number++)
        unchanged |= (uint32_t)is_equal(state->registers[number], first_value(number)) << number;
    return unchanged & ~CALL_WRITES;
}

bool a64_layout_before_exit(const struct a64_state *state, unsigned number,
                            struct frame_layout *layout_ret)
{
    struct a64_value cfa = state->registers[A64_SP], address = state->registers[number];
    if (cfa.kind != A64_FIRST || !is_small(cfa.offset) ||
        (cfa.base == A64_SP && (int64_t)cfa.offset < 0))
        return false;
    *layout_ret =
        (struct frame_layout){.cfa_register = cfa.base, .cfa_offset = (int32_t)cfa.offset};
    layout_ret->kept = find_unchanged(state);
    for (unsigned saved = A64_FP; A64_CALLEE_SAVED >> saved & 1; saved--) {
        int32_t offset;
        if (is_from_frame(state->registers[saved], cfa, &offset))
            frame_layout_save(layout_ret, saved, offset);
    }
    if (address.kind != A64_FIRST)
        return is_from_frame(address, cfa, &layout_ret->return_offset);
    layout_ret->returns_by_register = true;
    layout_ret->return_register = address.base;
    return !address.offset && address.base != A64_SP;
}

/** The slot that holds the first value of register @number, unless that has been popped. */
static const struct a64_slot *find_spill(const struct a64_state *state, unsigned number)
{
    struct a64_value sp = state->registers[A64_SP];
    for (const struct a64_slot *slot = state->slots; slot < state->slots + state->slot_count;
         slot++) {
        bool was_popped = is_in_stack(sp) && (int64_t)slot->address.offset < (int64_t)sp.offset &&
                          is_equal(state->registers[number], first_value(number));
        if (is_equal(slot->value, first_value(number)) && !was_popped)
            return slot;
    }
    return NULL;
}

static bool find_return_address(const struct a64_state *state, struct frame_layout *layout)
{
    const struct a64_slot *spill = find_spill(state, A64_LR);
    if (spill) {
        layout->return_offset = (int32_t)spill->address.offset;
        return true;
    }
    for (unsigned number = A64_LR + 1; number-- > 0;) {
        if (is_equal(state->registers[number], first_value(A64_LR))) {
            layout->returns_by_register = true;
            layout->return_register = number;
            return true;
        }
    }
    return false;
}

struct entry_trace a64_layout_since_entry(const struct a64_state *state, bool sp_varies)
{
    struct a64_value sp = state->registers[A64_SP], fp = state->registers[A64_FP];
    bool has_sp = is_in_stack(sp) && (int64_t)sp.offset <= 0 && !sp_varies;
    bool has_fp = is_in_stack(fp) && is_equal(load(state, fp), first_value(A64_FP));
    struct entry_trace trace = {.has_other_sp = !is_in_stack(sp)};
    if (has_sp && has_fp && (int64_t)fp.offset >= (int64_t)sp.offset) {
        trace.has_fp_distance = true;
        trace.fp_distance = (int32_t)(fp.offset - sp.offset);
    }
    if (!has_sp && !has_fp)
        return trace;
    trace.layout.cfa_register = has_fp ? A64_FP : A64_SP;
    trace.layout.cfa_offset = -(int32_t)(has_fp ? fp : sp).offset;
    trace.layout.kept = find_unchanged(state);
    for (unsigned number = A64_FP; A64_CALLEE_SAVED >> number & 1; number--) {
        const struct a64_slot *spill = find_spill(state, number);
        if (spill)
            frame_layout_save(&trace.layout, number, (int64_t)spill->address.offset);
    }
    trace.has_layout = find_return_address(state, &trace.layout);
    return trace;
}
