#include "arch/x86_64/trace.h"

#include "arch/x86_64/effects.h"
#include "util/cleanup.h"
#include "util/hash.h"
#include "util/vec.h"

#define WORD 8
#define STACK_ALIGNMENT 16
#define WINDOW_BYTES 512
#define MAX_FRAME_BYTES (INT64_C(64) << 20)
#define MAX_FUNCTION_BYTES (256 * KIB)
#define MAX_ENTRY_DISTANCE 1024
#define MAX_GUESSED_ENTRIES 32

/** How many instructions a search may follow. */
#define STEPS_TO_RETURN 2000
#define STEPS_FROM_ENTRY 20000
#define STEPS_FROM_GUESSED_ENTRY 400

struct path {
    struct x86_state state;
    bool has_popped, has_called;
    struct x86_value sp_at_call; /* the highest that it was at any call */
};

/** Follows every path once. Those with fewer calls come first, since a call may never return. */
struct search {
    const struct code_reader *code;
    uint64_t lowest, highest; /* paths end outside these addresses */
    size_t steps_left;

    struct path path; /* the present one, if is_following */
    bool is_following;
    VEC(struct path) branches, doubtful;
    size_t next_doubtful;
    struct int_map visited; /* the origin of rsp at each instruction */
    bool sp_varies;         /* paths met with unrelated stack pointers, as after alloca */
    uint32_t next_origin;

    uint8_t window[WINDOW_BYTES];
    uint64_t window_start;
    size_t window_size;
};

static void search_start(struct search *search, const struct code_reader *code, uint64_t address,
                         size_t steps)
{
    *search = (struct search){.code = code,
                              .highest = UINT64_MAX,
                              .steps_left = steps,
                              .path.state = x86_initial_state(address),
                              .is_following = true,
                              .next_origin = X86_REGISTERS};
}

static void search_free(struct search *search)
{
    VEC_FREE(&search->branches);
    VEC_FREE(&search->doubtful);
    int_map_free(&search->visited);
}

static bool fetch(struct search *search, uint64_t address, struct x86_instruction *instruction_ret)
{
    uint64_t offset = address - search->window_start;
    if (offset >= search->window_size || search->window_size - offset < X86_MAX_LENGTH) {
        const struct code_reader *code = search->code;
        search->window_start = address;
        search->window_size = code->read(code->source, address, search->window, WINDOW_BYTES);
        offset = 0;
    }
    return x86_decode(search->window + offset, search->window_size - offset, instruction_ret);
}

static bool take_next_path(struct search *search)
{
    if (search->branches.count)
        search->path = search->branches.items[--search->branches.count];
    else if (search->next_doubtful < search->doubtful.count)
        search->path = search->doubtful.items[search->next_doubtful++];
    else
        return false;
    return true;
}

/** Move to an instruction that no path has reached yet. False when there is none. */
static bool search_advance(struct search *search)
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

static void note_call(struct path *path)
{
    struct x86_value sp = path->state.registers[X86_RSP];
    if (!path->has_called ||
        (sp.origin == path->sp_at_call.origin && sp.offset > path->sp_at_call.offset))
        path->sp_at_call = sp;
    path->has_called = true;
}

/** Execute that instruction, and queue whatever may come after it. */
static enum x86_flow search_execute(struct search *search)
{
    struct path *path = &search->path;
    struct x86_instruction instruction;
    if (!fetch(search, path->state.address, &instruction))
        return X86_FLOW_STOP;
    struct x86_value sp = path->state.registers[X86_RSP];
    enum x86_flow flow = x86_execute(&path->state, &instruction, &search->next_origin);
    path->has_popped |= path->state.registers[X86_RSP].origin != sp.origin ||
                        path->state.registers[X86_RSP].offset > sp.offset;
    if (flow == X86_FLOW_CALL) {
        note_call(path);
        VEC_PUSH(&search->doubtful, *path);
    } else if (flow == X86_FLOW_JUMP_TO_REGISTER && !path->has_popped) {
        /* With the frame still whole this is likely a switch, and one of its cases comes next. */
        VEC_PUSH(&search->doubtful, *path);
    } else if (flow == X86_FLOW_BRANCH) {
        VEC_PUSH(&search->branches, *path)->state.address += instruction.immediate;
    } else if (flow == X86_FLOW_JUMP) {
        path->state.address += instruction.immediate;
    }
    search->is_following = flow == X86_FLOW_NEXT || flow == X86_FLOW_BRANCH ||
                           flow == X86_FLOW_JUMP || flow == X86_FLOW_LEAVE_FRAME;
    return flow;
}

static bool start_layout(unsigned cfa_register, int64_t cfa_offset, struct frame_layout *layout_ret)
{
    *layout_ret = (struct frame_layout){
        .cfa_register = cfa_register, .cfa_offset = (int32_t)cfa_offset, .return_offset = -WORD};
    return cfa_offset >= WORD && cfa_offset <= MAX_FRAME_BYTES;
}

static bool has_first_fp(const struct x86_state *state)
{
    return x86_value_equal(state->registers[X86_RBP], (struct x86_value){X86_RBP, 0});
}

/** The frame at the start of @path, given that it has now arrived at a return. */
static bool layout_at_return(const struct path *path, struct frame_layout *layout_ret)
{
    const struct x86_state *state = &path->state;
    struct x86_value sp = state->registers[X86_RSP];
    /* A caller has a frame. This path ran past a call that never returns, into the next function.
     */
    if (path->has_called && path->sp_at_call.origin == sp.origin &&
        sp.offset <= path->sp_at_call.offset)
        return false;
    if ((sp.origin != X86_RSP && sp.origin != X86_RBP) ||
        !start_layout(sp.origin == X86_RSP ? REGISTER_SP : REGISTER_FP, sp.offset + WORD,
                      layout_ret))
        return false;

    if (has_first_fp(state))
        layout_ret->kept = 1 << REGISTER_FP;
    else if (state->loaded_fp && state->loaded_fp_from.origin == sp.origin &&
             x86_value_equal(state->registers[X86_RBP], state->loaded_fp_value))
        frame_layout_save(layout_ret, REGISTER_FP,
                          state->loaded_fp_from.offset - layout_ret->cfa_offset);
    return true;
}

bool x86_trace_to_return(const struct code_reader *code, uint64_t address, bool after_call,
                         struct frame_layout *layout_ret)
{
    AUTO(search_free) struct search search;
    search_start(&search, code, address, STEPS_TO_RETURN);
    if (after_call)
        note_call(&search.path);

    bool may_be_tail_call = false;
    struct frame_layout at_jump = {0};
    while (search_advance(&search)) {
        enum x86_flow flow = search_execute(&search);
        if (flow == X86_FLOW_LEAVE_FRAME) {
            *layout_ret = (struct frame_layout)X86_FRAME_POINTER_LAYOUT;
            return true;
        }
        if (flow == X86_FLOW_RETURN && layout_at_return(&search.path, layout_ret))
            return true;
        if (flow == X86_FLOW_JUMP_TO_REGISTER && !may_be_tail_call)
            may_be_tail_call = layout_at_return(&search.path, &at_jump);
    }
    *layout_ret = at_jump;
    return may_be_tail_call;
}

/** The frame in @state, which a path from a function's entry has reached. */
static struct entry_trace describe_frame(const struct x86_state *state)
{
    struct x86_value sp = state->registers[X86_RSP], fp = state->registers[X86_RBP];
    struct entry_trace trace = {0};
    if (fp.origin == sp.origin && fp.offset >= sp.offset &&
        fp.offset - sp.offset <= MAX_FRAME_BYTES) {
        trace.has_fp_distance = true;
        trace.fp_distance = (int32_t)(fp.offset - sp.offset);
    }

    bool fp_is_saved = state->pushed_fp && state->pushed_fp_at.origin == X86_RSP;
    if (fp_is_saved && x86_value_equal(fp, state->pushed_fp_at))
        trace.has_layout = start_layout(REGISTER_FP, WORD - fp.offset, &trace.layout);
    else if (sp.origin == X86_RSP)
        trace.has_layout = start_layout(REGISTER_SP, WORD - sp.offset, &trace.layout);

    if (fp_is_saved)
        frame_layout_save(&trace.layout, REGISTER_FP, state->pushed_fp_at.offset - WORD);
    else if (has_first_fp(state))
        trace.layout.kept = 1 << REGISTER_FP;
    return trace;
}

static bool trace_between(const struct code_reader *code, uint64_t entry, uint64_t address,
                          size_t steps, struct entry_trace *trace_ret)
{
    AUTO(search_free) struct search search;
    search_start(&search, code, entry, steps);
    search.lowest = entry;
    search.highest = entry + MAX_FUNCTION_BYTES;
    bool reached = false;
    while (search_advance(&search)) {
        if (search.path.state.address == address) {
            *trace_ret = describe_frame(&search.path.state);
            reached = true;
        } else {
            search_execute(&search);
        }
    }
    if (reached && search.sp_varies)
        trace_ret->has_fp_distance = false;
    return reached;
}

bool x86_trace_from_entry(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct entry_trace *trace_ret)
{
    return trace_between(code, entry, address, STEPS_FROM_ENTRY, trace_ret);
}

bool x86_trace_prologue(const struct code_reader *code, uint64_t entry,
                        struct entry_trace *trace_ret)
{
    AUTO(search_free) struct search search;
    search_start(&search, code, entry, STEPS_TO_RETURN);
    while (search_advance(&search)) {
        enum x86_flow flow = search_execute(&search);
        if (flow == X86_FLOW_CALL || flow == X86_FLOW_JUMP_TO_REGISTER) {
            *trace_ret = describe_frame(&search.path.state);
            return true;
        }
    }
    return false;
}

/** Whether the bytes before @at can be the end of a function, or padding after one. */
static bool may_follow_function(const uint8_t *at)
{
    enum {
        CALL = 0xe8,
        JUMP = 0xe9,
        SHORT_JUMP = 0xeb,
        INDIRECT = 0xff
    };
    bool ret_or_trap =
        at[-1] == 0xc3 || at[-1] == 0xcc || at[-1] == 0xf4 || (at[-2] == 0x0f && at[-1] == 0x0b);
    bool nop = at[-1] == 0x90 || (at[-1] == 0 && (at[-2] == 0 || at[-2] == 0x1f || at[-2] == 0x40));
    return ret_or_trap || nop || at[-5] == CALL || at[-5] == JUMP || at[-2] == SHORT_JUMP ||
           (at[-2] == INDIRECT && at[-1] >> 3 == 0x1c);
}

bool x86_trace_from_unknown_entry(const struct code_reader *code, uint64_t address,
                                  struct entry_trace *trace_ret)
{
    enum {
        LOOK_BEHIND = 5
    };
    uint8_t before[MAX_ENTRY_DISTANCE];
    size_t size = sizeof(before);
    while (size > LOOK_BEHIND && code->read(code->source, address - size, before, size) != size)
        size /= 2;

    /* A start inside the function misses its prologue, and so finds a frame of the wrong size. */
    size_t guesses = 0;
    for (size_t distance = 1; distance + LOOK_BEHIND <= size; distance++) {
        if (may_follow_function(before + size - distance) && guesses++ < MAX_GUESSED_ENTRIES &&
            trace_between(code, address - distance, address, STEPS_FROM_GUESSED_ENTRY, trace_ret) &&
            trace_ret->has_layout && trace_ret->layout.cfa_offset % STACK_ALIGNMENT == 0)
            return true;
    }
    return false;
}

bool x86_describe(const uint8_t *bytes, size_t size, struct code_instruction *instruction_ret)
{
    enum {
        COMPARE_TO = 0x39,
        COMPARE_FROM = 0x3b,
        STORE = 0x89
    };
    static const enum code_flow flows[] = {
        [X86_FLOW_CALL] = CODE_CALLS,     [X86_FLOW_BRANCH] = CODE_BRANCHES,
        [X86_FLOW_JUMP] = CODE_JUMPS,     [X86_FLOW_JUMP_TO_REGISTER] = CODE_STOPS,
        [X86_FLOW_RETURN] = CODE_RETURNS, [X86_FLOW_STOP] = CODE_STOPS,
    };
    struct x86_instruction decoded;
    if (!x86_decode(bytes, size, &decoded))
        return false;
    struct x86_state state = x86_initial_state(0);
    uint32_t next_origin = X86_REGISTERS;
    int opcode = decoded.map == X86_MAP_PRIMARY ? decoded.opcode : -1;
    enum x86_flow flow = X86_FLOW_NEXT;
    /* x86_execute() takes a comparison with rsp for the end of a loop that moves it. */
    if (opcode != COMPARE_TO && opcode != COMPARE_FROM)
        flow = x86_execute(&state, &decoded, &next_origin);

    struct x86_value sp = state.registers[X86_RSP];
    bool stores_fp = opcode == STORE && decoded.reg == X86_RBP && decoded.base == X86_RSP;
    *instruction_ret = (struct code_instruction){
        .length = decoded.length,
        .flow = flows[flow],
        .distance = decoded.immediate,
        .uses_stack = sp.origin != X86_RSP || sp.offset || decoded.base == X86_RSP,
        .loses_sp = sp.origin != X86_RSP,
        .sp_change = sp.offset,
        .saves_fp = state.pushed_fp || stores_fp,
        .loads_fp = state.loaded_fp,
        .fp_slot = stores_fp         ? decoded.displacement
                   : state.pushed_fp ? state.pushed_fp_at.offset
                                     : state.loaded_fp_from.offset,
    };
    return true;
}
