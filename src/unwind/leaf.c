#include "unwind/leaf.h"

#include <sys/syscall.h>

#define WORD sizeof(uint64_t)
#define MAX_INSTRUCTION_BYTES 16

/** How far up the stack to look, and at how many return addresses. */
#define REACH (8 * KIB)
#define MAX_CANDIDATES 16

#define MAX_TAIL_CALLS 32
#define MAX_INSTRUCTIONS 100000 /* for one candidate */
#define MAX_REMEMBERED 8192

struct inquiry {
    const struct code_map *map;
    uint64_t leaf, pc;
    size_t instructions_left; /* at 0 the answer is unknown */
};

/** A function, and those that it may hand over to by a jump. */
struct heirs {
    size_t count;
    uint64_t starts[MAX_TAIL_CALLS];
};

struct cursor {
    struct code_region region;
    uint64_t start, next;
    enum code_flow flow;
    bool is_switch;  /* or another jump through a register */
    uint64_t target; /* of the instruction that ends at `next`, if that is direct; or 0 */
};

void leaf_memo_free(struct leaf_memo *memo)
{
    int_map_free(&memo->firsts);
    VEC_FREE(&memo->calls);
}

static bool locate(const struct code_map *map, uint64_t address, struct code_region *region_ret)
{
    return map->locate(map->code.source, address, region_ret) && region_ret->rules;
}

static uint64_t function_at(const struct code_region *region, uint64_t address)
{
    uint64_t start = rule_table_function_start(region->rules, address - region->bias);
    return start ? start + region->bias : 0;
}

static bool decode(struct cursor *cursor)
{
    const struct code_reader *code = rule_table_code(cursor->region.rules);
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    struct code_instruction instruction;
    size_t size =
        code->read(code->source, cursor->next - cursor->region.bias, bytes, sizeof(bytes));
    if (!code_arch.describe(bytes, size, &instruction))
        return false;
    cursor->next += instruction.length;
    cursor->flow = instruction.flow;
    cursor->is_switch = instruction.flow == CODE_STOPS && instruction.is_indirect;
    bool has_target =
        cursor->flow == CODE_CALLS || cursor->flow == CODE_JUMPS || cursor->flow == CODE_BRANCHES;
    cursor->target =
        has_target && !instruction.is_indirect ? cursor->next + instruction.distance : 0;
    return true;
}

static bool open_function(const struct inquiry *inquiry, uint64_t start, struct cursor *cursor_ret)
{
    *cursor_ret = (struct cursor){.start = start, .next = start};
    return locate(inquiry->map, start, &cursor_ret->region);
}

static bool advance(struct inquiry *inquiry, struct cursor *cursor)
{
    if (!inquiry->instructions_left || function_at(&cursor->region, cursor->next) != cursor->start)
        return false;
    inquiry->instructions_left--;
    return decode(cursor);
}

/** The function to which the call or jump of @cursor leads, through the PLT if need be; or 0. */
static uint64_t destination(const struct inquiry *inquiry, const struct cursor *cursor)
{
    const struct code_reader *live = &inquiry->map->code;
    struct code_region region = cursor->region;
    uint64_t target = cursor->target;
    uint64_t slot = code_arch.plt_slot(rule_table_code(region.rules), target - region.bias);
    if (slot && live->read(live->source, slot + region.bias, &target, WORD) != WORD)
        return 0;
    target = return_address_strip(target);
    return locate(inquiry->map, target, &region) ? function_at(&region, target) : 0;
}

static bool is_heir(const struct heirs *heirs, uint64_t start)
{
    for (size_t i = 0; i < heirs->count; i++) {
        if (heirs->starts[i] == start)
            return true;
    }
    return false;
}

static struct heirs find_heirs(struct inquiry *inquiry, const struct cursor *call)
{
    struct heirs heirs = {1, {destination(inquiry, call)}};
    struct cursor cursor;
    for (size_t i = 0; i < heirs.count && open_function(inquiry, heirs.starts[i], &cursor); i++) {
        while (advance(inquiry, &cursor) && heirs.count < MAX_TAIL_CALLS) {
            uint64_t heir =
                cursor.target && cursor.flow != CODE_CALLS ? destination(inquiry, &cursor) : 0;
            if (heir && !is_heir(&heirs, heir))
                heirs.starts[heirs.count++] = heir;
        }
    }
    return heirs;
}

/** Whether the frame that makes the @call has its return address @height above its bottom. */
static bool saves_return_at(const struct cursor *call, uint64_t height)
{
    uint64_t address = call->next - call->region.bias, base = 0;
    struct unwind_rule rule = rule_table_infer(call->region.rules, address, true);
    const struct frame_layout *layout = &rule.layout;
    if ((rule.kind != RULE_LAYOUT && rule.kind != RULE_INFERRED) || layout->returns_by_register)
        return false;
    if (layout->cfa_register != REGISTER_SP &&
        (layout->cfa_register != REGISTER_FP ||
         !rule_table_fp_distance(call->region.rules, address, true, &base)))
        return false;
    return base + layout->cfa_offset + layout->return_offset == height;
}

/** Where the straight code that ends with @call starts. Nothing jumps into the middle of it. */
static uint64_t find_block(struct inquiry *inquiry, const struct cursor *call)
{
    uint64_t address = call->next - code_arch.call_length, start = call->start;
    struct cursor cursor;
    open_function(inquiry, call->start, &cursor);
    while (advance(inquiry, &cursor)) {
        if (cursor.is_switch)
            return address;
        if (cursor.flow != CODE_GOES_ON && cursor.next <= address)
            start = MAX(start, cursor.next);
        if (cursor.target <= address)
            start = MAX(start, cursor.target);
    }
    return start;
}

/** Append the calls of the leaf that the function which returns to @outer can be in. */
static void find_calls(struct inquiry *inquiry, struct cursor *outer, uint64_t height,
                       struct leaf_memo *memo)
{
    struct heirs callers = find_heirs(inquiry, outer);
    struct cursor call;
    for (size_t i = 0; i < callers.count && open_function(inquiry, callers.starts[i], &call); i++) {
        while (advance(inquiry, &call)) {
            if (call.flow != CODE_CALLS || !call.target || !saves_return_at(&call, height))
                continue;
            struct heirs callees = find_heirs(inquiry, &call);
            if (!is_heir(&callees, inquiry->leaf))
                continue;
            struct leaf_call *found =
                VEC_PUSH(&memo->calls, (struct leaf_call){.return_address = call.next});
            if (callees.starts[0] == inquiry->leaf)
                found->forecast = code_arch.forecast_call(
                    &inquiry->map->code, find_block(inquiry, &call),
                    call.next - code_arch.call_length, inquiry->leaf, inquiry->pc);
        }
    }
}

/** The calls for the candidate @outer. Their list ends with one that has no address. */
static const struct leaf_call *recall(struct leaf_memo *memo, struct inquiry inquiry,
                                      struct cursor *outer, uint64_t height)
{
    uint64_t key =
        hash_mix(hash_mix(hash_mix(inquiry.map->version, inquiry.pc), outer->next), height);
    uint64_t first;
    if (!int_map_get(&memo->firsts, key, &first)) {
        if (memo->calls.count >= MAX_REMEMBERED)
            leaf_memo_free(memo);
        first = memo->calls.count;
        if (decode(outer) && outer->flow == CODE_CALLS && outer->target)
            find_calls(&inquiry, outer, height, memo);
        if (!inquiry.instructions_left)
            memo->calls.count = first;
        VEC_PUSH(&memo->calls, (struct leaf_call){0});
        int_map_put(&memo->firsts, key, first);
    }
    return &memo->calls.items[first];
}

/** Whether @call can have led to the system call @made. Its caller has the stack pointer @sp. */
static bool may_have_made(const struct code_map *map, const struct leaf_call *call,
                          const struct syscall_state *made, uint64_t sp)
{
    if (made->number == SYSCALL_NONE)
        return true;
    const struct call_forecast *forecast = &call->forecast;
    unsigned nulls = 0;
    for (unsigned i = 0; i <= SYSCALL_ARGUMENTS; i++) {
        bool is_number = i == SYSCALL_ARGUMENTS;
        uint64_t value = is_number ? (uint64_t)made->number : made->arguments[i];
        nulls |= (!is_number && !value) << i;
        if (is_number && made->number == SYS_restart_syscall)
            continue;
        if ((forecast->is_fixed >> i & 1 && value != forecast->values[i]) ||
            (forecast->is_from_sp >> i & 1 && value != sp + forecast->values[i]))
            return false;
    }
    struct code_region region;
    return locate(map, call->return_address - 1, &region) &&
           !rule_table_rules_out_call(region.rules, call->return_address - region.bias, nulls);
}

uint64_t leaf_find_return(struct leaf_memo *memo, const struct code_map *map,
                          const struct snapshot *snapshot, uint64_t pc, uint64_t sp)
{
    struct code_region region;
    uint64_t leaf = locate(map, pc, &region) ? function_at(&region, pc) : 0, word, found = 0;
    size_t candidates = 0;
    for (uint64_t height = 0; leaf && !found && height < REACH && candidates < MAX_CANDIDATES &&
                              snapshot_read(snapshot, sp + height, &word, WORD);
         height += WORD) {
        struct cursor outer = {.next = return_address_strip(word) - code_arch.call_length};
        if (!locate(map, outer.next, &outer.region))
            continue;
        candidates++;
        struct inquiry inquiry = {map, leaf, pc, MAX_INSTRUCTIONS};
        for (const struct leaf_call *call = recall(memo, inquiry, &outer, height);
             call->return_address; call++) {
            if (!may_have_made(map, call, &snapshot->syscall, sp))
                continue;
            if (found)
                return 0;
            found = call->return_address;
        }
    }
    return found;
}
