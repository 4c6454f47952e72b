/*
 * The kernel emulates pushes of registers, and direct jumps and branches. It emulates calls and
 * no-ops too, but those are never probed: an emulated call leaves the shadow stack behind, and from
 * Linux 6.18 a probed no-op may become a system call that a seccomp filter forbids.
 */
#include "arch/probes.h"

#include <sys/user.h>

#include "arch/x86_64/flow_graph.h"
#include "arch/x86_64/writes.h"
#include "util/cleanup.h"

#define MAX_DISTANCE 32 /* in instructions, from a probe to the entry or return that it sees */

#define OFFSET(name) ((int16_t)offsetof(struct user_regs_struct, name))

enum {
    RAX = 0,
    RDX = 2,
    RSI = 6,
    RDI = 7,
};

enum {
    FLAG_CARRY = 0x1,
    FLAG_PARITY = 0x4,
    FLAG_ZERO = 0x40,
    FLAG_SIGN = 0x80,
    FLAG_OVERFLOW = 0x800,
    OVERFLOW_TO_SIGN = 4,
};

/** A register, or X86_NO_REGISTER for none, plus a constant. */
struct term {
    int number;
    int32_t addend;
};

/** What a return will use, in terms of the registers at some instruction before it. */
struct outcome {
    struct term slot, result;
};

struct search {
    const struct x86_node *nodes;
    const struct x86_graph *graph;
    probe_point_list *points;
    size_t entry_count;
    size_t limit; /* on the count of points */
};

static struct probe_value value_of(struct term term)
{
    static const int16_t offsets[X86_REGISTERS] = {
        OFFSET(rax), OFFSET(rcx), OFFSET(rdx), OFFSET(rbx), OFFSET(rsp), OFFSET(rbp),
        OFFSET(rsi), OFFSET(rdi), OFFSET(r8),  OFFSET(r9),  OFFSET(r10), OFFSET(r11),
        OFFSET(r12), OFFSET(r13), OFFSET(r14), OFFSET(r15),
    };
    return (struct probe_value){
        (int16_t)(term.number < 0 ? PROBE_NO_REGISTER : offsets[term.number]), term.addend};
}

static bool is_emulated(const struct x86_node *node)
{
    const struct x86_instruction *instruction = &node->instruction;
    if (instruction->map != X86_MAP_PRIMARY)
        return node->flow == X86_FLOW_BRANCH && instruction->length == 6;
    switch (instruction->opcode) {
    case 0x50 ... 0x57:
        return instruction->length == 1 + instruction->embedded / 8;
    case 0x70 ... 0x7f:
    case 0xeb:
        return instruction->length == 2;
    case 0xe9:
        return instruction->length == 5;
    default:
        return false;
    }
}

static bool may_probe(const struct x86_node *node)
{
    const struct x86_instruction *instruction = &node->instruction;
    bool is_nop = instruction->map == X86_MAP_PRIMARY
                      ? instruction->opcode == 0x90
                      : instruction->map == X86_MAP_0F && instruction->opcode == 0x1f;
    return !is_nop && !node->has_bad_prefix && node->flow != X86_FLOW_CALL &&
           node->flow != X86_FLOW_STOP;
}

static struct probe_point point_at(const struct x86_node *node, enum probe_role role)
{
    return (struct probe_point){node->address, role, !is_emulated(node),
                                .length = node->instruction.length};
}

/** Where the value is that register @origin had at the entry, given what each register holds. */
static bool locate(const struct term held[X86_REGISTERS], int origin, struct probe_value *value_ret)
{
    for (int number = 0; number < X86_REGISTERS; number++) {
        if (held[number].number == origin) {
            *value_ret = value_of((struct term){number, -held[number].addend});
            return true;
        }
    }
    return false;
}

static bool describe_entry(const struct term held[X86_REGISTERS], unsigned arguments,
                           struct probe_point *point)
{
    static const int registers[PROBE_ARGUMENTS] = {RDI, RSI, RDX};
    for (unsigned i = 0; i < PROBE_ARGUMENTS; i++) {
        point->values[i].offset = PROBE_NO_REGISTER;
        if (i < arguments && !locate(held, registers[i], &point->values[i]))
            return false;
    }
    return locate(held, X86_RSP, &point->return_slot);
}

/** The probe has to fire once in each call, and before a free() lets go of its block. */
static bool add_entry(struct search *search, const struct probed_function *function, uint32_t index)
{
    struct term held[X86_REGISTERS];
    for (int number = 0; number < X86_REGISTERS; number++)
        held[number] = (struct term){number, 0};
    struct probe_point best = {0};
    const struct x86_node *node = &search->nodes[x86_graph_find(search->graph, function->address)];
    for (int distance = 0; distance < MAX_DISTANCE; distance++) {
        struct probe_point point = point_at(node, PROBE_ENTRY);
        point.function = index;
        if (!describe_entry(held, function->arguments, &point))
            break;
        if (may_probe(node))
            best = point;

        struct x86_writes writes;
        if (!x86_find_writes(&node->instruction, &writes) || writes.stores ||
            writes.registers >> X86_RBP & 1 || node->next == X86_NO_NODE)
            break;
        struct term copied = {X86_NO_REGISTER, 0};
        if (writes.destination >= 0 && writes.source >= 0)
            copied = (struct term){held[writes.source].number,
                                   held[writes.source].addend + writes.addend};
        for (int number = 0; number < X86_REGISTERS; number++) {
            if (writes.registers >> number & 1)
                held[number] =
                    number == writes.destination ? copied : (struct term){X86_NO_REGISTER, 0};
        }
        node = &search->nodes[node->next];
        if (node->first_jumper != X86_NO_NODE)
            break;
    }
    VEC_PUSH(search->points, best);
    return best.length;
}

static bool is_entry(const struct search *search, const struct x86_node *node)
{
    for (size_t i = 0; i < search->entry_count; i++) {
        if (search->points->items[i].address == node->address)
            return true;
    }
    return false;
}

/** Of a branch, whose opcode ends in the condition's code. Odd codes negate even ones. */
static struct probe_condition condition_of(const struct x86_node *node, bool is_taken)
{
    static const uint16_t masks[] = {
        FLAG_OVERFLOW, FLAG_CARRY,  FLAG_ZERO, FLAG_CARRY | FLAG_ZERO,
        FLAG_SIGN,     FLAG_PARITY, FLAG_SIGN, FLAG_SIGN | FLAG_ZERO,
    };
    unsigned code = node->instruction.opcode & 15;
    bool is_signed_comparison = code >= 12;
    return (struct probe_condition){masks[code / 2], is_signed_comparison ? FLAG_SIGN : 0,
                                    OVERFLOW_TO_SIGN, (code & 1) == is_taken};
}

static struct probe_point *add_point(struct search *search, const struct x86_node *node,
                                     enum probe_role role, struct outcome outcome)
{
    if (!may_probe(node) || is_entry(search, node) || search->points->count >= search->limit)
        return NULL;
    struct probe_point *point = VEC_PUSH(search->points, point_at(node, role));
    point->return_slot = value_of(outcome.slot);
    point->values[0] = value_of(outcome.result);
    return point;
}

/** Probe a jump or one way of a branch. */
static bool add_edge(struct search *search, const struct x86_node *node, bool is_taken,
                     enum probe_role role, struct outcome outcome)
{
    struct probe_point *point = is_emulated(node) ? add_point(search, node, role, outcome) : NULL;
    if (point && node->flow == X86_FLOW_BRANCH)
        point->condition = condition_of(node, is_taken);
    return point;
}

/** Likewise for a way to a return, unless the probe would fire in each round of a loop. */
static bool add_exit_edge(struct search *search, uint32_t index, bool is_taken,
                          struct outcome outcome)
{
    const struct x86_node *node = &search->nodes[index];
    return !x86_graph_leads_soon(search->graph, is_taken ? node->next : node->taken, index) &&
           add_edge(search, node, is_taken, PROBE_EXIT, outcome);
}

/** Express @term by the registers as they were before @writes. */
static bool rewind_term(struct term *term, const struct x86_writes *writes)
{
    if (term->number < 0 || !(writes->registers >> term->number & 1))
        return true;
    if (term->number != writes->destination)
        return false;
    *term = (struct term){writes->source, term->addend + writes->addend};
    return true;
}

/**
 * See every way into the instructions from @index to a return: at the jumps and branches that lead
 * there, or failing that at the instruction itself. Adds nothing if it returns false.
 */
static bool cover(struct search *search, uint32_t index, struct outcome outcome, int distance)
{
    const struct x86_node *node = &search->nodes[index];
    /* A failure is rare, but the branch that leads to it is passed in every call. */
    if (outcome.result.number == X86_NO_REGISTER && add_point(search, node, PROBE_EXIT, outcome))
        return true;

    size_t count = search->points->count;
    bool is_covered = distance < MAX_DISTANCE && !is_entry(search, node);
    for (uint32_t jumper = node->first_jumper; is_covered && jumper != X86_NO_NODE;
         jumper = search->nodes[jumper].next_jumper)
        is_covered = add_exit_edge(search, jumper, true, outcome);

    if (is_covered && node->previous != X86_NO_NODE) {
        const struct x86_node *previous = &search->nodes[node->previous];
        struct x86_writes writes;
        struct outcome earlier = outcome;
        if (previous->flow == X86_FLOW_BRANCH)
            is_covered = add_exit_edge(search, node->previous, false, outcome);
        else
            is_covered = x86_find_writes(&previous->instruction, &writes) &&
                         rewind_term(&earlier.slot, &writes) &&
                         rewind_term(&earlier.result, &writes) &&
                         cover(search, node->previous, earlier, distance + 1);
    }
    if (is_covered)
        return true;
    search->points->count = count;
    return add_point(search, node, PROBE_EXIT, outcome);
}

static void add_exits(struct search *search, uint32_t index, size_t max_points)
{
    const struct x86_node *node = &search->nodes[index];
    struct outcome outcome = {{X86_RSP, 0}, {RAX, 0}};
    search->limit = search->points->count + MAX(max_points, 1);
    if (node->flow == X86_FLOW_RETURN)
        cover(search, index, outcome, node->stores_result || !max_points ? MAX_DISTANCE : 0);
    else if (node->flow == X86_FLOW_JUMP_TO_REGISTER)
        add_point(search, node, PROBE_ESCAPE, outcome);
    else if (node->target == PROBE_TARGET_UNKNOWN)
        add_edge(search, node, true, PROBE_ESCAPE, outcome);
    else if (node->target == PROBE_TARGET_COPIER)
        add_edge(search, node, true, PROBE_EXIT, (struct outcome){outcome.slot, {RDI, 0}});
}

static bool find_points(const struct probe_request *request, probe_point_list *points)
{
    AUTO(x86_graph_free) struct x86_graph graph = {0};
    if (!x86_graph_build(&graph, request))
        return false;
    struct search search = {graph.nodes.items, &graph, points,
                            .entry_count = request->function_count};
    for (uint32_t i = 0; i < request->function_count; i++) {
        if (!add_entry(&search, &request->functions[i], i))
            return false;
    }
    for (uint32_t index = 0; index < graph.nodes.count; index++) {
        if (search.nodes[index].needs_exits)
            add_exits(&search, index, request->max_points_per_return);
    }
    return true;
}

/* Like malloc() they begin with a push, and end with a branch and an epilogue. */
#define SPECIMEN(name)                                                                             \
    __attribute__((visibility("hidden"))) void *name(void *argument);                              \
    __asm__(".pushsection .text\n.type " #name ", @function\n" #name ":\n"                         \
            "endbr64; push %rbx; mov %rdi, %rax; test %rax, %rax; je 1f\n"                         \
            "pop %rbx; ret; 1: ud2\n"                                                              \
            ".size " #name ", . - " #name "\n.popsection")

SPECIMEN(x86_emulated_specimen);
SPECIMEN(x86_stepped_specimen);

const struct probe_arch probe_arch = {
    .pc_offset = OFFSET(rip),
    .frame_pointer_offset = OFFSET(rbp),
    .flags_offset = OFFSET(eflags),
    .trap_byte = 0xcc,
    .emulated = {x86_emulated_specimen, 1},
    .stepped = {x86_stepped_specimen, 0},
    .find_points = find_points,
};
