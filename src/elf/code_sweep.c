/*
 * The code is decoded from end to end. Whatever is called starts a function, which has all that
 * its jumps lead to. An instruction that is then left over starts another, whose address is only
 * taken, unless there is a sign that it belongs to the one before, as a case of a switch does.
 */
#include "elf/code_sweep.h"

#include "util/cleanup.h"
#include "util/hash.h"
#include "util/search.h"

#define NO_NODE UINT32_MAX
#define UNKNOWN_DEPTH INT32_MIN
#define MAX_DEPTH (1 << 28)
#define STACK_ALIGNMENT 16
#define MAX_PADDING_NODES 64
#define VISITS_PER_NODE 16

/** One instruction. */
struct node {
    uint64_t address;
    uint64_t target;   /* of a direct call, branch or jump, or 0 */
    int32_t sp_change; /* or UNKNOWN_DEPTH */
    int32_t depth;     /* of the stack before it, from that at the entry; as `owner` found it */
    uint32_t owner;    /* the number of the last function that reached it */
    uint32_t probe;    /* likewise for the trial of a left-over instruction */
    uint8_t flow;
    bool is_indirect, is_padding, is_entry;
};

struct visit {
    uint32_t node;
    int32_t depth;
};

/** What was found by following the jumps from one instruction. */
struct extent {
    uint32_t last;        /* the furthest node to which a jump within the function leads */
    bool has_switch;      /* or an indirect tail call */
    int32_t switch_depth; /* the greatest at those */
    bool may_go_on;       /* at code to which that, or a jump that was not followed, leads */
    bool leaves;          /* by a return or a tail call */
    bool is_unbalanced;   /* it takes off the stack what it has not put there */
    bool is_misaligned;   /* at a call */
    bool joins;           /* the present function, elsewhere than at its entry */
};

struct sweep {
    const struct machine_code *machine;
    VEC(struct node) nodes;
    struct int_map never_return; /* addresses that are called */
    VEC(struct visit) queue;
    size_t visits_left;

    /* The present function. */
    uint32_t number, first, limit; /* it ends at the node `limit` at the latest */
    struct extent extent;
};

static void sweep_free(struct sweep *sweep)
{
    VEC_FREE(&sweep->nodes);
    VEC_FREE(&sweep->queue);
    int_map_free(&sweep->never_return);
}

static void decode(struct sweep *sweep, const uint8_t *code, uint32_t size, uint64_t address)
{
    for (uint32_t at = 0; at < size;) {
        struct code_instruction instruction;
        if (!sweep->machine->describe(code + at, size - at, &instruction))
            instruction = (struct code_instruction){1, CODE_STOPS, .is_padding = true};
        bool has_target = instruction.flow != CODE_GOES_ON && instruction.flow != CODE_RETURNS &&
                          instruction.flow != CODE_STOPS && !instruction.is_indirect;
        bool keeps_sp = !instruction.loses_sp && llabs(instruction.sp_change) < MAX_DEPTH;
        VEC_PUSH(
            &sweep->nodes,
            (struct node){
                .address = address + at,
                .target = has_target ? address + at + instruction.length + instruction.distance : 0,
                .sp_change = keeps_sp ? (int32_t)instruction.sp_change : UNKNOWN_DEPTH,
                .flow = instruction.flow,
                .is_indirect = instruction.is_indirect,
                .is_padding = instruction.is_padding,
            });
        at += instruction.length;
    }
}

static uint32_t find_node(const struct sweep *sweep, uint64_t wanted)
{
    size_t count = COUNT_UP_TO(sweep->nodes.items, sweep->nodes.count, address, wanted);
    return count && sweep->nodes.items[count - 1].address == wanted ? (uint32_t)count - 1 : NO_NODE;
}

static void mark_entry(struct sweep *sweep, uint64_t address)
{
    uint32_t index = find_node(sweep, address);
    if (index != NO_NODE)
        sweep->nodes.items[index].is_entry = true;
}

/** A function that is called as the last thing before another's entry never returns. */
static void study_calls(struct sweep *sweep)
{
    VEC_FOREACH (node, &sweep->nodes) {
        if (node->flow == CODE_CALLS && node->target)
            mark_entry(sweep, node->target);
    }
    const struct node *last = NULL;
    VEC_FOREACH (node, &sweep->nodes) {
        if (node->is_entry && last && last->flow == CODE_CALLS && last->target)
            int_map_put(&sweep->never_return, last->target, true);
        if (!node->is_padding)
            last = node;
    }
}

static bool falls_through(const struct sweep *sweep, const struct node *node)
{
    uint64_t unused;
    if (node->flow == CODE_CALLS)
        return !int_map_get(&sweep->never_return, node->target, &unused);
    return node->flow == CODE_GOES_ON || node->flow == CODE_BRANCHES;
}

static int32_t depth_after(const struct node *node, int32_t depth)
{
    if (depth == UNKNOWN_DEPTH || node->sp_change == UNKNOWN_DEPTH || abs(depth) > MAX_DEPTH)
        return UNKNOWN_DEPTH;
    return depth - node->sp_change;
}

/** A jump with no frame left, ahead to code that nothing falls into. */
static bool may_be_tail_call(const struct sweep *sweep, const struct node *node, int32_t depth,
                             uint32_t target)
{
    if (node->flow != CODE_JUMPS || depth || node->target <= node->address)
        return false;
    const struct node *before = &sweep->nodes.items[target - 1];
    for (int i = 0; i < MAX_PADDING_NODES && before > node && before->is_padding; i++)
        before--;
    return !falls_through(sweep, before);
}

/** Note what @node shows, with the stack at @depth after it, and queue its target. */
static void examine(struct sweep *sweep, const struct node *node, int32_t depth,
                    struct extent *extent)
{
    bool is_known = depth != UNKNOWN_DEPTH;
    extent->is_unbalanced |= is_known && depth < 0;
    extent->leaves |= node->flow == CODE_RETURNS;
    if (node->flow == CODE_CALLS) {
        extent->is_misaligned |=
            is_known && (depth + sweep->machine->entry_layout.cfa_offset) % STACK_ALIGNMENT;
    } else if (node->flow == CODE_STOPS && node->is_indirect) {
        if (!extent->has_switch || !is_known ||
            (extent->switch_depth != UNKNOWN_DEPTH && depth > extent->switch_depth))
            extent->switch_depth = depth;
        extent->has_switch = extent->may_go_on = true;
    } else if (node->target) {
        uint32_t target = find_node(sweep, node->target);
        bool is_within = target >= sweep->first && target < sweep->limit;
        if (is_within && may_be_tail_call(sweep, node, depth, target)) {
            extent->may_go_on = true;
            is_within = false;
        }
        extent->leaves |= !is_within;
        if (is_within)
            VEC_PUSH(&sweep->queue, (struct visit){target, depth});
        if (is_within && (node->flow == CODE_BRANCHES || depth))
            extent->last = MAX(extent->last, target);
    }
}

/** Follow the code from @start. A trial, which has a number of its own, claims nothing. */
static void follow(struct sweep *sweep, struct visit start, uint32_t trial, struct extent *extent)
{
    sweep->queue.count = 0;
    VEC_PUSH(&sweep->queue, start);
    while (sweep->queue.count) {
        struct visit at = sweep->queue.items[--sweep->queue.count];
        for (; at.node < sweep->limit && sweep->visits_left; at.node++, sweep->visits_left--) {
            struct node *node = &sweep->nodes.items[at.node];
            if (node->owner == sweep->number) {
                /* With the same frame, it may be another version that shares the body. */
                extent->joins |= at.node != sweep->first && (!at.depth || at.depth != node->depth);
                extent->is_unbalanced |= at.depth == 0 && node->depth != 0;
                break;
            }
            if (trial && node->probe == trial)
                break;
            node->probe = trial;
            if (!trial) {
                node->owner = sweep->number;
                node->depth = at.depth;
            }
            at.depth = depth_after(node, at.depth);
            examine(sweep, node, at.depth, extent);
            if (!falls_through(sweep, node))
                break;
        }
    }
}

static void begin_function(struct sweep *sweep, uint32_t first)
{
    sweep->number++;
    sweep->first = first;
    sweep->limit = MAX(sweep->limit, first + 1);
    while (sweep->limit < sweep->nodes.count && !sweep->nodes.items[sweep->limit].is_entry)
        sweep->limit++;
    sweep->extent = (struct extent){0};
    follow(sweep, (struct visit){first, 0}, 0, &sweep->extent);
}

/** Whether the left-over node @index belongs to the present function. */
static bool is_inner(struct sweep *sweep, uint32_t index)
{
    if (index < sweep->extent.last)
        return true;
    struct extent trial = {0};
    follow(sweep, (struct visit){index, 0}, index, &trial);
    return trial.is_unbalanced ||
           (sweep->extent.may_go_on && (trial.joins || (trial.is_misaligned && !trial.leaves)));
}

void code_sweep(const struct machine_code *machine, const uint8_t *code, uint32_t size,
                uint64_t address, const address_list *entries, address_list *starts)
{
    AUTO(sweep_free) struct sweep sweep = {.machine = machine};
    decode(&sweep, code, size, address);
    VEC_FOREACH (entry, entries)
        mark_entry(&sweep, *entry);
    study_calls(&sweep);
    sweep.visits_left = VISITS_PER_NODE * sweep.nodes.count;

    for (uint32_t index = 0; index < sweep.nodes.count; index++) {
        const struct node *node = &sweep.nodes.items[index];
        bool is_left_over = !node->is_padding && (!sweep.number || node->owner != sweep.number);
        if (node->is_entry || (is_left_over && !sweep.number) ||
            (is_left_over && sweep.visits_left && !is_inner(&sweep, index))) {
            VEC_PUSH(starts, node->address);
            begin_function(&sweep, index);
        } else if (is_left_over) {
            int32_t depth = sweep.extent.has_switch  ? sweep.extent.switch_depth
                            : sweep.extent.may_go_on ? 0
                                                     : UNKNOWN_DEPTH;
            follow(&sweep, (struct visit){index, depth}, 0, &sweep.extent);
        }
    }
}
