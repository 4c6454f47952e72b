#include "arch/aarch64/trace.h"

#include "arch/aarch64/search.h"
#include "util/cleanup.h"
#include "util/macros.h"

#define MAX_FUNCTION_BYTES (256 * KIB)

/** How many instructions a search may follow. */
#define STEPS_TO_RETURN 2000
#define STEPS_FROM_ENTRY 20000

/** How a path has left its function, from the least to the most certain. */
enum exit_kind {
    EXIT_NONE,
    EXIT_STUB, /* through a register that stubs and tail calls use, and switches may */
    EXIT_RETURN,
};

static enum exit_kind judge_exit(const struct a64_search *search, struct frame_layout *layout_ret)
{
    const struct a64_instruction *instruction = &search->instruction;
    if (instruction->operation == A64_RETURN)
        return a64_layout_before_exit(&search->state, instruction->base, layout_ret) ? EXIT_RETURN
                                                                                     : EXIT_NONE;
    if (instruction->operation != A64_JUMP || instruction->base == A64_NONE ||
        !a64_layout_before_exit(&search->state, A64_LR, layout_ret))
        return EXIT_NONE;
    if (!layout_ret->returns_by_register)
        return EXIT_RETURN; /* a tail call after an epilogue */
    return instruction->base == A64_IP0 || instruction->base == A64_IP1 ? EXIT_STUB : EXIT_NONE;
}

static enum exit_kind find_exit(const struct code_reader *code,
                                const struct function_finder *functions, uint64_t address,
                                bool after_call, struct frame_layout *layout_ret)
{
    AUTO(a64_search_free) struct a64_search search;
    a64_search_start(&search, code, address, STEPS_TO_RETURN);
    search.functions = functions;
    if (after_call && !a64_search_may_resume(&search, address))
        return EXIT_NONE;
    if (after_call)
        search.state.registers[A64_LR].kind = A64_UNKNOWN;
    search.state.has_called = after_call;
    enum exit_kind best = EXIT_NONE;
    while (best != EXIT_RETURN && a64_search_advance(&search)) {
        struct frame_layout layout;
        enum exit_kind kind = judge_exit(&search, &layout);
        if (kind > best) {
            best = kind;
            *layout_ret = layout;
        }
        a64_search_execute(&search);
    }
    return best;
}

bool a64_trace_to_return(const struct code_reader *code, uint64_t address, bool after_call,
                         struct frame_layout *layout_ret)
{
    if (find_exit(code, NULL, address, after_call, layout_ret) != EXIT_RETURN)
        return false;
    /* Nothing can be assumed of the other registers in generated code. */
    layout_ret->kept &= 1U << A64_FP;
    layout_ret->saved_count = layout_ret->saved_count && layout_ret->saved_register[0] == A64_FP;
    return layout_ret->cfa_register == A64_SP || layout_ret->cfa_register == A64_FP;
}

/** The paths from a function's entry, and what is needed to take up the cases of its switches. */
struct arrival {
    struct a64_search search;
    bool has_switch, has_arrived;
    struct a64_state at_switch; /* the deepest of its indirect jumps; a tail call has no frame */
    struct a64_state at_goal;
    VEC(uint64_t) dead_ends; /* the addresses after instructions that do not fall through */
};

static void arrival_free(struct arrival *arrival)
{
    a64_search_free(&arrival->search);
    VEC_FREE(&arrival->dead_ends);
}

static void note_dead_end(struct arrival *arrival)
{
    const struct a64_search *search = &arrival->search;
    const struct a64_instruction *instruction = &search->instruction;
    if (instruction->operation < A64_JUMP || instruction->operation == A64_BRANCH)
        return;
    VEC_PUSH(&arrival->dead_ends, search->state.address + A64_LENGTH);
    if (instruction->operation != A64_JUMP || instruction->base == A64_NONE)
        return;
    struct a64_value sp = search->state.registers[A64_SP];
    struct a64_value deepest = arrival->at_switch.registers[A64_SP];
    if (!arrival->has_switch ||
        (deepest.kind == A64_FIRST &&
         (sp.kind != A64_FIRST || (int64_t)(sp.offset - deepest.offset) < 0)))
        arrival->at_switch = search->state;
    arrival->has_switch = true;
}

/** Code of the function to which no jump leads is taken for a case. */
static bool take_up_case(struct arrival *arrival)
{
    struct a64_search *search = &arrival->search;
    const struct function_finder *functions = search->functions;
    while (functions && arrival->has_switch && arrival->dead_ends.count && search->steps_left) {
        uint64_t address = arrival->dead_ends.items[--arrival->dead_ends.count];
        if (functions->start(functions->source, address) != search->lowest)
            continue;
        search->state = arrival->at_switch;
        search->state.address = address;
        /* It may be a dead end in more senses, so it says nothing of the stack pointer. */
        search->is_following = search->is_after_call = true;
        if (a64_search_advance(search))
            return true;
    }
    return false;
}

/** No function throws its return address away. This is a landing pad or a case within one. */
static bool calls_without_frame(const struct a64_search *search)
{
    if (search->instruction.operation != A64_CALL || search->state.has_called)
        return false;
    struct entry_trace trace = a64_layout_since_entry(&search->state, false);
    return trace.has_layout && trace.layout.returns_by_register &&
           trace.layout.return_register == A64_LR;
}

static bool find_arrival(const struct code_reader *code, const struct function_finder *functions,
                         uint64_t entry, uint64_t address, struct entry_trace *trace_ret)
{
    AUTO(arrival_free) struct arrival arrival = {0};
    struct a64_search *search = &arrival.search;
    a64_search_start(search, code, entry, STEPS_FROM_ENTRY);
    search->functions = functions;
    search->lowest = entry;
    search->highest = entry + MAX_FUNCTION_BYTES;
    while (a64_search_advance(search) || (!arrival.has_arrived && take_up_case(&arrival))) {
        if (search->state.address == address) {
            arrival.at_goal = search->state;
            arrival.has_arrived = true;
        }
        if (functions && calls_without_frame(search))
            return false;
        note_dead_end(&arrival);
        a64_search_execute(search);
    }
    if (arrival.has_arrived)
        *trace_ret = a64_layout_since_entry(&arrival.at_goal, search->sp_varies);
    return arrival.has_arrived;
}

bool a64_trace_from_entry(const struct code_reader *code, uint64_t entry, uint64_t address,
                          struct entry_trace *trace_ret)
{
    return find_arrival(code, NULL, entry, address, trace_ret);
}

bool a64_trace_prologue(const struct code_reader *code, uint64_t entry,
                        struct entry_trace *trace_ret)
{
    AUTO(a64_search_free) struct a64_search search;
    a64_search_start(&search, code, entry, STEPS_TO_RETURN);
    for (; a64_search_advance(&search); a64_search_execute(&search)) {
        if (search.instruction.operation == A64_CALL) {
            *trace_ret = a64_layout_since_entry(&search.state, false);
            return true;
        }
    }
    return false;
}

struct layout_choice a64_trace_frame(const struct code_reader *code,
                                     const struct function_finder *functions, uint64_t address,
                                     bool after_call)
{
    struct frame_layout leaving;
    enum exit_kind exit = find_exit(code, functions, address, after_call, &leaving);
    /* By another register, it may be about to return into another context. */
    if (exit == EXIT_RETURN && (leaving.cfa_register == A64_SP || leaving.cfa_register == A64_FP))
        return (struct layout_choice){1, {leaving}};

    /* What follows a call that never returns may be reached in another state, so go to the call. */
    uint64_t goal = after_call ? address - A64_LENGTH : address;
    uint64_t entry = functions->start(functions->source, goal);
    struct entry_trace trace;
    bool has_arrived = entry && find_arrival(code, functions, entry, goal, &trace);
    if (has_arrived && trace.has_layout)
        return (struct layout_choice){1, {trace.layout}};
    bool is_sure = exit == EXIT_RETURN || (exit == EXIT_STUB && !has_arrived);
    return is_sure ? (struct layout_choice){1, {leaving}} : (struct layout_choice){0};
}
