#include "runtime/v8/visit.h"

uint64_t v8_slot(const struct v8_visit *visit, int offset)
{
    uint64_t address = visit->fp + offset, value;
    return address >= visit->sp && stack_memory_read(visit->step->memory, address, &value) ? value
                                                                                           : 0;
}

static const struct mapping *mapping_at(const struct v8_visit *visit, uint64_t address)
{
    return maps_find(address_space_maps(visit->reader->context->space),
                     return_address_strip(address));
}

bool v8_may_be_code(const struct v8_visit *visit, uint64_t address)
{
    /* V8 takes pages for code from a reserve, and may have since the mappings were read. */
    const struct mapping *mapping = mapping_at(visit, address);
    return mapping && (mapping->executable || !mapping->readable);
}

bool v8_find_code(const struct v8_visit *visit, uint64_t address, struct v8_code *code_ret)
{
    const struct mapping *mapping = mapping_at(visit, address);
    return mapping && mapping->executable && !mapping->inode &&
           v8_code_find(&visit->reader->hints, &visit->reader->heap, address, mapping->start,
                        code_ret);
}

enum step_verdict v8_end_with(const struct v8_visit *visit, enum walk_end end)
{
    visit->step->end = end;
    return VERDICT_ENDS;
}

bool v8_needs_rules(const struct v8_visit *visit, uint64_t pc)
{
    pc = return_address_strip(pc);
    const struct loaded_module *module = &visit->reader->context->module;
    return v8_machine.native_sp_is_higher && pc >= module->start && pc < module->end &&
           !v8_builtins_find(&visit->reader->builtins, pc);
}

enum step_verdict v8_leave_frame(const struct v8_visit *visit)
{
    struct frame_step *step = visit->step;
    uint64_t fp, pc;
    if (visit->fp < visit->sp)
        return v8_end_with(visit, WALK_RUNTIME_UNREADABLE);
    if (!stack_memory_read(step->memory, visit->fp + v8_machine.caller_fp, &fp) ||
        !stack_memory_read(step->memory, visit->fp + v8_machine.return_address, &pc))
        return frame_step_beyond_copy(step);
    pc = return_address_strip(pc);
    if (v8_needs_rules(visit, pc))
        return VERDICT_BY_RULES;
    step->registers.known = 0;
    registers_set(&step->registers, REGISTER_PC, pc);
    registers_set(&step->registers, REGISTER_SP, visit->fp + v8_machine.caller_sp);
    registers_set(&step->registers, REGISTER_FP, fp);
    /* The deoptimizer makes frames that return to the start of a builtin. */
    step->was_planted = v8_builtins_find(&visit->reader->builtins, pc);
    return VERDICT_RETURNS;
}

bool v8_return_without_frame(const struct v8_visit *visit, struct v8_frame_state state)
{
    struct registers *registers = &visit->step->registers;
    uint64_t pc = 0, sp = visit->sp;
    if (state.kind == V8_RETURN_IN_REGISTER && registers_has(registers, state.where))
        pc = registers->value[state.where];
    if (state.kind == V8_RETURN_ON_STACK &&
        stack_memory_read(visit->step->memory, sp + state.where, &pc))
        sp += state.where + V8_WORD_BYTES;
    pc = return_address_strip(pc);
    if (!v8_may_be_code(visit, pc))
        return false;
    registers_set(registers, REGISTER_PC, pc);
    registers_set(registers, REGISTER_SP, sp);
    visit->reader->frameless_return = pc;
    visit->step->was_planted = v8_builtins_find(&visit->reader->builtins, pc);
    return true;
}
