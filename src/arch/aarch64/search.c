#include "arch/aarch64/search.h"

#define MAX_WAITING_PATHS 1024
#define NO_DEPTH 1

void a64_search_start(struct a64_search *search, const struct code_reader *code, uint64_t address,
                      size_t steps)
{
    *search =
        (struct a64_search){code, .highest = UINT64_MAX, .steps_left = steps, .is_following = true};
    a64_start(&search->state, address);
}

void a64_search_free(struct a64_search *search)
{
    VEC_FREE(&search->branches);
    VEC_FREE(&search->resumptions);
    int_map_free(&search->visited);
}

static bool take_next_path(struct a64_search *search)
{
    search->is_after_call = !search->branches.count;
    if (search->branches.count)
        search->state = search->branches.items[--search->branches.count];
    else if (search->resumed < search->resumptions.count)
        search->state = search->resumptions.items[search->resumed++];
    else
        return false;
    if (search->resumed == search->resumptions.count)
        search->resumed = search->resumptions.count = 0;
    return true;
}

static bool visit(struct a64_search *search)
{
    uint64_t address = search->state.address, depth_before;
    struct a64_value sp = search->state.registers[A64_SP];
    uint64_t depth = sp.kind == A64_FIRST && sp.base == A64_SP ? sp.offset : NO_DEPTH;
    if (int_map_get(&search->visited, address, &depth_before)) {
        search->sp_varies |= depth != depth_before && !search->is_after_call;
        return false;
    }
    uint32_t word;
    if (address < search->lowest || address >= search->highest ||
        !a64_fetch(search->code, address, &word))
        return false;
    int_map_put(&search->visited, address, depth);
    search->instruction = a64_decode(word, address);
    search->is_after_call &= word == A64_NOP;
    return true;
}

bool a64_search_advance(struct a64_search *search)
{
    for (; search->steps_left && (search->is_following || take_next_path(search));
         search->is_following = false) {
        search->steps_left--;
        if (visit(search))
            return search->is_following = true;
    }
    return false;
}

bool a64_search_may_resume(const struct a64_search *search, uint64_t address)
{
    const struct function_finder *functions = search->functions;
    return !functions || functions->start(functions->source, address) ==
                             functions->start(functions->source, address - A64_LENGTH);
}

/** To save a frame record with no return address in it, the path must have left its function. */
static bool has_strayed(const struct a64_search *search)
{
    const struct a64_instruction *instruction = &search->instruction;
    return instruction->operation == A64_STORE && instruction->target == A64_FP &&
           instruction->second == A64_LR && search->state.has_called &&
           search->state.registers[A64_LR].kind == A64_UNKNOWN;
}

void a64_search_execute(struct a64_search *search)
{
    const struct a64_instruction *instruction = &search->instruction;
    struct a64_state *state = &search->state;
    search->is_following = !a64_changes_flow(instruction) && !has_strayed(search);
    a64_execute(state, instruction);
    if (instruction->operation == A64_CALL) {
        if (search->resumptions.count - search->resumed < MAX_WAITING_PATHS &&
            a64_search_may_resume(search, state->address))
            VEC_PUSH(&search->resumptions, *state);
    } else if (instruction->operation == A64_BRANCH) {
        if (search->branches.count < MAX_WAITING_PATHS)
            VEC_PUSH(&search->branches, *state)->address = instruction->immediate;
        search->is_following = true;
    } else if (instruction->operation == A64_JUMP && instruction->base == A64_NONE) {
        state->address = instruction->immediate;
        search->is_following = true;
    }
}
