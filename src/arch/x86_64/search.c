#include "arch/x86_64/search.h"

#define MAX_PADDING_INSTRUCTIONS 64

void x86_search_start(struct x86_search *search, const struct code_reader *code, uint64_t address,
                      size_t steps)
{
    *search = (struct x86_search){.code = code,
                                  .highest = UINT64_MAX,
                                  .steps_left = steps,
                                  .path.state = x86_initial_state(address),
                                  .is_following = true,
                                  .next_origin = X86_REGISTERS};
}

void x86_search_free(struct x86_search *search)
{
    VEC_FREE(&search->branches);
    VEC_FREE(&search->doubtful);
    VEC_FREE(&search->loads);
    int_map_free(&search->visited);
}

static bool fetch(struct x86_search *search, uint64_t address,
                  struct x86_instruction *instruction_ret)
{
    uint64_t offset = address - search->window_start;
    if (offset >= search->window_size || search->window_size - offset < X86_MAX_LENGTH) {
        const struct code_reader *code = search->code;
        search->window_start = address;
        search->window_size = code->read(code->source, address, search->window, X86_WINDOW_BYTES);
        offset = 0;
    }
    return x86_decode(search->window + offset, search->window_size - offset, instruction_ret);
}

static bool take_next_path(struct x86_search *search)
{
    if (search->branches.count)
        search->path = search->branches.items[--search->branches.count];
    else if (search->next_doubtful < search->doubtful.count)
        search->path = search->doubtful.items[search->next_doubtful++];
    else
        return false;
    return true;
}

bool x86_search_advance(struct x86_search *search)
{
    while (search->steps_left && (search->is_following || take_next_path(search))) {
        const struct x86_state *state = &search->path.state;
        uint64_t origin;
        search->is_following = false;
        if (state->address < search->lowest || state->address > search->highest)
            continue;
        if (int_map_get(&search->visited, state->address, &origin)) {
            search->sp_varies |= origin != state->registers[X86_RSP].origin;
            continue;
        }
        int_map_put(&search->visited, state->address, state->registers[X86_RSP].origin);
        search->steps_left--;
        return true;
    }
    return false;
}

const struct x86_value *x86_path_stored(const struct x86_path *path, struct x86_value address)
{
    for (size_t i = 0; i < path->slot_count; i++) {
        if (x86_value_equal(path->slots[i].address, address))
            return &path->slots[i].value;
    }
    return NULL;
}

const struct x86_value *x86_search_source(const struct x86_search *search, struct x86_value value)
{
    VEC_FOREACH (load, &search->loads) {
        if (load->value.origin == value.origin)
            return &load->address;
    }
    return NULL;
}

/** Of what is not pushed, only a register's first value and the stack pointer are worth a slot. */
static void store(struct x86_path *path, struct x86_slot slot, bool is_push)
{
    struct x86_value *stored = (struct x86_value *)x86_path_stored(path, slot.address);
    bool matters = is_push || slot.value.origin == X86_RSP ||
                   (slot.value.origin < X86_REGISTERS && X86_CALLEE_SAVED >> slot.value.origin & 1);
    if (stored)
        *stored = slot.value;
    else if (matters && path->slot_count < X86_MAX_SLOTS)
        path->slots[path->slot_count++] = slot;
}

static void load(struct x86_search *search, int number, struct x86_value address)
{
    struct x86_value *loaded = &search->path.state.registers[number];
    const struct x86_value *stored = x86_path_stored(&search->path, address);
    if (stored)
        *loaded = *stored;
    else
        VEC_PUSH(&search->loads, (struct x86_slot){address, *loaded});
}

/** Apply what the last instruction did with memory. @before are the registers that it found. */
static void follow_memory(struct x86_search *search, const struct x86_value *before)
{
    const struct x86_instruction *instruction = &search->instruction;
    if (instruction->map != X86_MAP_PRIMARY)
        return;
    bool has_operand = instruction->wide && instruction->base >= 0;
    struct x86_value operand = has_operand ? before[instruction->base] : (struct x86_value){0};
    operand.offset += instruction->displacement;
    struct x86_value top = search->path.state.registers[X86_RSP];
    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        return store(&search->path, (struct x86_slot){top, before[instruction->embedded]}, true);
    case 0x58 ... 0x5f:
        return load(search, instruction->embedded, before[X86_RSP]);
    case 0xc9: /* leave */
        return load(search, X86_RBP, before[X86_RBP]);
    case 0x89: /* mov */
        if (has_operand)
            store(&search->path, (struct x86_slot){operand, before[instruction->reg]}, false);
        return;
    case 0x8b:
        if (has_operand)
            load(search, instruction->reg, operand);
        return;
    default:
        return;
    }
}

/** Whether the present path would go on from its last instruction into another function. */
static bool runs_off_the_end(struct x86_search *search)
{
    const struct function_finder *functions = search->functions;
    if (!functions)
        return false;
    uint64_t end = search->path.state.address, next = end;
    struct x86_instruction instruction;
    for (int i = 0; i < MAX_PADDING_INSTRUCTIONS && fetch(search, next, &instruction) &&
                    x86_is_padding(&instruction);
         i++)
        next += instruction.length;
    return functions->start(functions->source, end - 1) !=
           functions->start(functions->source, next);
}

bool x86_search_resume(struct x86_search *search)
{
    struct x86_path *path = &search->path;
    struct x86_value sp = path->state.registers[X86_RSP];
    if (!path->has_called ||
        (sp.origin == path->sp_at_call.origin && sp.offset > path->sp_at_call.offset))
        path->sp_at_call = sp;
    path->has_called = true;
    return !runs_off_the_end(search);
}

enum x86_flow x86_search_execute(struct x86_search *search)
{
    struct x86_path *path = &search->path;
    const struct x86_instruction *instruction = &search->instruction;
    if (!fetch(search, path->state.address, &search->instruction))
        return X86_FLOW_STOP;
    struct x86_value before[X86_REGISTERS], *after = path->state.registers;
    memcpy(before, after, sizeof(before));
    enum x86_flow flow = x86_execute(&path->state, instruction, &search->next_origin);
    follow_memory(search, before);
    path->has_popped |= after[X86_RSP].origin != before[X86_RSP].origin ||
                        after[X86_RSP].offset > before[X86_RSP].offset;
    /* Generated code has too many other uses for a jump through memory. */
    if (flow == X86_FLOW_JUMP_TO_REGISTER && instruction->rm < 0 && !search->functions)
        return X86_FLOW_STOP;

    if (flow == X86_FLOW_CALL) {
        /* Assembly keeps its frame in any register that it knows its helpers to leave alone. */
        if (search->functions)
            memcpy(after, before, sizeof(before));
        if (x86_search_resume(search))
            VEC_PUSH(&search->doubtful, *path);
    } else if (flow == X86_FLOW_JUMP_TO_REGISTER && !path->has_popped) {
        /* With the frame still whole this is likely a switch, and one of its cases comes next. */
        if (!runs_off_the_end(search))
            VEC_PUSH(&search->doubtful, *path)->has_guessed_case = true;
    } else if (flow == X86_FLOW_BRANCH) {
        VEC_PUSH(&search->branches, *path)->state.address += instruction->immediate;
    } else if (flow == X86_FLOW_JUMP) {
        path->state.address += instruction->immediate;
    }
    search->is_following = flow == X86_FLOW_NEXT || flow == X86_FLOW_BRANCH ||
                           flow == X86_FLOW_JUMP || flow == X86_FLOW_LEAVE_FRAME;
    return flow;
}
