#include "arch/x86_64/trace.h"

#include "arch/x86_64/layouts.h"
#include "util/cleanup.h"

#define MAX_FUNCTION_BYTES (256 * KIB)

/** How many instructions a search may follow. */
#define STEPS_TO_RETURN 2000
#define STEPS_FROM_ENTRY 20000

/** How a path has left its function, from the least to the most certain. */
enum exit_kind {
    EXIT_NONE,
    EXIT_JUMP,          /* through a register: a tail call, or a switch */
    EXIT_TAIL_CALL,     /* the same after an epilogue */
    EXIT_LIKELY_RETURN, /* if a call came back, or a switch went to the next instruction */
    EXIT_RETURN,
};

struct exit {
    enum exit_kind kind;
    struct frame_layout layout;
    bool may_jump_to_caller; /* with this layout, as a switch of contexts does */
    struct frame_layout jump_layout;
};

/** A caller has a frame. This path ran past a call that never returns, into other code. */
static bool has_called_without_frame(const struct x86_path *path)
{
    struct x86_value sp = path->state.registers[X86_RSP];
    return path->has_called && path->sp_at_call.origin == sp.origin &&
           sp.offset <= path->sp_at_call.offset;
}

/** Nothing can be assumed of the other registers in generated code. */
static bool reduce_to_sp_and_fp(struct frame_layout *layout)
{
    layout->kept &= UINT32_C(1) << X86_DWARF_FP;
    layout->saved_count = layout->saved_count && layout->saved_register[0] == X86_DWARF_FP;
    return !layout->loads_cfa && (layout->cfa_register == X86_DWARF_SP ||
                                  (layout->cfa_register == X86_DWARF_FP && layout->cfa_offset > 0));
}

static bool find_layout(const struct x86_search *search, struct frame_layout *layout_ret)
{
    return !has_called_without_frame(&search->path) &&
           x86_layout_before_return(search, layout_ret) &&
           (search->functions || reduce_to_sp_and_fp(layout_ret));
}

static void note_jump(const struct x86_search *search, struct exit *exit)
{
    const struct x86_path *path = &search->path;
    struct frame_layout layout;
    if (search->functions && search->instruction.rm >= 0 && !path->has_called &&
        !exit->may_jump_to_caller)
        exit->may_jump_to_caller =
            x86_layout_before_jump(search, search->instruction.rm, &exit->jump_layout);
    enum exit_kind kind = search->functions && path->has_popped ? EXIT_TAIL_CALL : EXIT_JUMP;
    if (kind > exit->kind && find_layout(search, &layout)) {
        exit->kind = kind;
        exit->layout = layout;
    }
}

static struct exit find_exit(const struct code_reader *code,
                             const struct function_finder *functions, uint64_t address,
                             bool after_call)
{
    AUTO(x86_search_free) struct x86_search search;
    x86_search_start(&search, code, address, STEPS_TO_RETURN);
    search.functions = functions;
    struct exit exit = {0};
    bool returns_elsewhere = false; /* to an address that it fetches and pushes */
    if (after_call && !x86_search_resume(&search))
        return exit;
    while (x86_search_advance(&search)) {
        enum x86_flow flow = x86_search_execute(&search);
        struct frame_layout layout = X86_FRAME_POINTER_LAYOUT;
        if (flow == X86_FLOW_JUMP_TO_REGISTER)
            note_jump(&search, &exit);
        if (flow == X86_FLOW_LEAVE_FRAME ||
            (flow == X86_FLOW_RETURN && find_layout(&search, &layout))) {
            bool has_guessed = search.path.has_called || search.path.has_guessed_case;
            return (struct exit){has_guessed ? EXIT_LIKELY_RETURN : EXIT_RETURN, .layout = layout};
        }
        returns_elsewhere |= flow == X86_FLOW_RETURN && functions && !search.path.has_called &&
                             x86_path_stored(&search.path, search.path.state.registers[X86_RSP]);
    }
    return returns_elsewhere ? (struct exit){0} : exit;
}

bool x86_trace_to_return(const struct code_reader *code, uint64_t address, bool after_call,
                         struct frame_layout *layout_ret)
{
    struct exit exit = find_exit(code, NULL, address, after_call);
    *layout_ret = exit.layout;
    return exit.kind != EXIT_NONE;
}

static void start_at_entry(struct x86_search *search, const struct code_reader *code,
                           uint64_t entry)
{
    x86_search_start(search, code, entry, STEPS_FROM_ENTRY);
    search->lowest = entry;
    search->highest = entry + MAX_FUNCTION_BYTES;
}

bool x86_trace_from_entry(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct entry_trace *trace_ret)
{
    AUTO(x86_search_free) struct x86_search search;
    start_at_entry(&search, code, entry);
    bool reached = false;
    while (x86_search_advance(&search)) {
        if (search.path.state.address == address) {
            *trace_ret = x86_layout_since_entry(&search);
            reached = true;
        } else {
            x86_search_execute(&search);
        }
    }
    if (reached && search.sp_varies)
        trace_ret->has_fp_distance = false;
    return reached;
}

bool x86_trace_prologue(const struct code_reader *code, uint64_t entry,
                        struct entry_trace *trace_ret)
{
    AUTO(x86_search_free) struct x86_search search;
    x86_search_start(&search, code, entry, STEPS_TO_RETURN);
    while (x86_search_advance(&search)) {
        enum x86_flow flow = x86_search_execute(&search);
        if (flow == X86_FLOW_CALL || flow == X86_FLOW_JUMP_TO_REGISTER) {
            *trace_ret = x86_layout_since_entry(&search);
            return true;
        }
    }
    return false;
}

/** The paths from a function's entry, and what is needed to take up the cases of its switches. */
struct arrival {
    struct x86_search search;
    bool has_switch;
    struct x86_path at_switch; /* the deepest of its indirect jumps; a tail call has no frame */
    VEC(uint64_t) dead_ends;   /* the addresses after instructions that do not fall through */
};

static void arrival_free(struct arrival *arrival)
{
    x86_search_free(&arrival->search);
    VEC_FREE(&arrival->dead_ends);
}

static void note_switch(struct arrival *arrival)
{
    struct x86_value sp = arrival->search.path.state.registers[X86_RSP];
    struct x86_value deepest = arrival->at_switch.state.registers[X86_RSP];
    if (!arrival->has_switch ||
        (deepest.origin == X86_RSP && (sp.origin != X86_RSP || sp.offset < deepest.offset)))
        arrival->at_switch = arrival->search.path;
    arrival->has_switch = true;
}

/** Code of the function to which no jump leads is taken for a case. */
static bool take_up_case(struct arrival *arrival)
{
    struct x86_search *search = &arrival->search;
    const struct function_finder *functions = search->functions;
    while (arrival->has_switch && arrival->dead_ends.count && search->steps_left) {
        uint64_t address = arrival->dead_ends.items[--arrival->dead_ends.count];
        if (functions->start(functions->source, address) != search->lowest)
            continue;
        search->path = arrival->at_switch;
        search->path.state.address = address;
        search->is_following = true;
        if (x86_search_advance(search))
            return true;
    }
    return false;
}

static bool find_arrival(const struct code_reader *code, const struct function_finder *functions,
                         uint64_t address, bool after_call, struct frame_layout *layout_ret)
{
    uint64_t entry = functions->start(functions->source, address - after_call);
    if (!entry)
        return false;
    AUTO(arrival_free) struct arrival arrival = {0};
    struct x86_search *search = &arrival.search;
    start_at_entry(search, code, entry);
    search->functions = functions;
    while (x86_search_advance(search) || take_up_case(&arrival)) {
        uint64_t at = search->path.state.address;
        bool has_arrived = !after_call && at == address;
        enum x86_flow flow = has_arrived ? X86_FLOW_NEXT : x86_search_execute(search);
        uint64_t end = at + search->instruction.length;
        /* What follows a call that never returns may be reached in another state. */
        if (has_arrived || (after_call && flow == X86_FLOW_CALL && end == address)) {
            struct entry_trace trace = x86_layout_since_entry(search);
            *layout_ret = trace.layout;
            return trace.has_layout;
        }
        if (flow == X86_FLOW_JUMP_TO_REGISTER)
            note_switch(&arrival);
        if (flow == X86_FLOW_JUMP || (!search->is_following && flow != X86_FLOW_CALL))
            VEC_PUSH(&arrival.dead_ends, end);
    }
    return false;
}

static bool has_same_caller(const struct frame_layout *a, const struct frame_layout *b)
{
    return a->cfa_register == b->cfa_register && a->cfa_offset == b->cfa_offset &&
           a->loads_cfa == b->loads_cfa && a->cfa_slot == b->cfa_slot &&
           a->returns_by_register == b->returns_by_register;
}

static void offer(struct layout_choice *choice, bool is_known, const struct frame_layout *layout)
{
    for (size_t i = 0; is_known && i < choice->count; i++)
        is_known = !has_same_caller(&choice->layouts[i], layout);
    if (is_known)
        choice->layouts[choice->count++] = *layout;
}

struct layout_choice x86_trace_frame(const struct code_reader *code,
                                     const struct function_finder *functions, uint64_t address,
                                     bool after_call)
{
    struct layout_choice choice = {0};
    struct exit exit = find_exit(code, functions, address, after_call);
    offer(&choice, exit.kind == EXIT_RETURN, &exit.layout);
    if (choice.count && !exit.layout.loads_cfa && exit.layout.cfa_register == X86_DWARF_SP)
        return choice;

    struct frame_layout arrived;
    bool has_arrived = find_arrival(code, functions, address, after_call, &arrived);
    offer(&choice, exit.may_jump_to_caller, &exit.jump_layout);
    offer(&choice, exit.kind >= EXIT_TAIL_CALL, &exit.layout);
    offer(&choice, has_arrived, &arrived);
    offer(&choice, exit.kind == EXIT_JUMP, &exit.layout);
    return choice;
}

bool x86_describe(const uint8_t *bytes, size_t size, struct code_instruction *instruction_ret)
{
    enum {
        COMPARE_TO = 0x39,
        COMPARE_FROM = 0x3b,
        STORE = 0x89,
        INDIRECT = 0xff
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
        .is_indirect = opcode == INDIRECT && flow != X86_FLOW_NEXT,
        .is_padding = x86_is_padding(&decoded),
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
