#include "runtime/hotspot/inlining.h"

#include "runtime/hotspot/machine.h"

#define MAX_INSTRUCTIONS 512
#define MAX_LOOP_POINTS 32
#define MAX_LOOPS 4

struct loop {
    uint64_t start, end;
};

static void only_the_method(const struct hotspot_nmethod *nmethod, struct hotspot_chain *chain)
{
    chain->count = 1;
    chain->links[0] = (struct hotspot_link){nmethod->method, HOTSPOT_NO_BCI};
}

/** Cut @chain to what it shares with the points from @first up to @end. */
static void keep_shared(const struct hotspot_nmethod *nmethod, uint32_t first, uint32_t end,
                        struct hotspot_chain *chain)
{
    struct hotspot_chain other;
    for (uint32_t index = first; index != end; index++) {
        if (!hotspot_point_chain(nmethod, index, &other))
            return only_the_method(nmethod, chain);
        size_t count = 0;
        bool is_same_call = true;
        while (is_same_call && count < MIN(chain->count, other.count) &&
               chain->links[count].method == other.links[count].method) {
            is_same_call = chain->links[count].bci == other.links[count].bci;
            count++;
        }
        chain->count = count;
        if (!is_same_call)
            chain->links[count - 1].bci = HOTSPOT_NO_BCI;
    }
}

/** What the point before @pc shares with the one that the code comes to next. */
static void between_neighbours(const struct hotspot_nmethod *nmethod, uint64_t pc,
                               struct hotspot_chain *chain)
{
    struct hotspot_code code = {nmethod->vm->remote, &nmethod->blob};
    uint32_t after = hotspot_point_from(nmethod, pc + 1), next = after;
    uint64_t goal = hotspot_point_pc(nmethod, next);
    struct code_instruction instruction;
    for (int i = 0; i < MAX_INSTRUCTIONS && hotspot_code_describe(&code, pc, &instruction); i++) {
        pc += instruction.length;
        if (instruction.flow == CODE_RETURNS || instruction.flow == CODE_STOPS ||
            (instruction.flow == CODE_JUMPS && instruction.distance < 0))
            break;
        if (instruction.flow == CODE_JUMPS) {
            pc += instruction.distance;
            next = hotspot_point_from(nmethod, pc + 1);
            goal = hotspot_point_pc(nmethod, next);
        } else if (pc >= goal) {
            if (hotspot_point_chain(nmethod, next, chain))
                return keep_shared(nmethod, after - 1, after, chain);
            break;
        }
    }
    only_the_method(nmethod, chain);
}

/** The jump or branch of @instruction, which ends at @end, if it goes back. */
static bool as_loop(const struct code_instruction *instruction, uint64_t end, struct loop *loop_ret)
{
    *loop_ret = (struct loop){end + instruction->distance, end};
    return (instruction->flow == CODE_BRANCHES || instruction->flow == CODE_JUMPS) &&
           instruction->distance < 0;
}

/** The loops around @pc, the innermost first. Returns how many. */
static size_t find_loops(struct hotspot_code *code, uint64_t pc, struct loop loops[MAX_LOOPS])
{
    size_t count = 0;
    uint64_t at = pc;
    struct code_instruction instruction;
    for (int i = 0; i < MAX_INSTRUCTIONS && count < MAX_LOOPS; i++) {
        /* What follows a return is rarely run, and jumps back without being a loop. */
        if (!hotspot_code_describe(code, at, &instruction) || instruction.flow == CODE_RETURNS ||
            instruction.flow == CODE_STOPS)
            break;
        at += instruction.length;
        if (as_loop(&instruction, at, &loops[count]) && loops[count].start <= pc &&
            loops[count].start >= code->blob->code)
            count++;
    }
    return count;
}

/** Whether the instruction at @poll is in a loop within @outer that @pc is not in. */
static bool is_in_other_loop(struct hotspot_code *code, uint64_t poll, struct loop outer,
                             uint64_t pc)
{
    uint64_t at = poll;
    struct code_instruction instruction;
    for (int i = 0; at < outer.end; i++) {
        if (i == MAX_INSTRUCTIONS || !hotspot_code_describe(code, at, &instruction))
            return true;
        at += instruction.length;
        struct loop loop;
        if (as_loop(&instruction, at, &loop) && loop.start <= poll &&
            (pc < loop.start || pc >= loop.end))
            return true;
    }
    return false;
}

/** A loop's poll is in the call that has the loop, so all of the loop is in that call. */
static bool within_loop(const struct hotspot_nmethod *nmethod, struct loop loop, uint64_t pc,
                        struct hotspot_chain *chain)
{
    struct hotspot_code code = {nmethod->vm->remote, &nmethod->blob};
    uint32_t first = hotspot_point_from(nmethod, loop.start);
    uint32_t end = hotspot_point_from(nmethod, loop.end);
    for (uint32_t index = first; end - first <= MAX_LOOP_POINTS && index < end; index++) {
        uint64_t poll = hotspot_point_pc(nmethod, index);
        if (hotspot_machine.is_poll(&code, poll) && !is_in_other_loop(&code, poll, loop, pc) &&
            hotspot_point_chain(nmethod, index, chain)) {
            keep_shared(nmethod, first, end, chain);
            return true;
        }
    }
    return false;
}

static bool has_points(const struct hotspot_nmethod *nmethod, struct loop loop)
{
    return hotspot_point_pc(nmethod, hotspot_point_from(nmethod, loop.start)) < loop.end;
}

bool hotspot_calls_between_points(const struct hotspot_nmethod *nmethod, uint64_t pc,
                                  struct hotspot_chain *chain_ret)
{
    struct hotspot_code code = {nmethod->vm->remote, &nmethod->blob};
    struct loop loops[MAX_LOOPS];
    size_t count = find_loops(&code, pc, loops);
    between_neighbours(nmethod, pc, chain_ret);

    struct hotspot_chain of_loop;
    for (size_t i = 0; i < count; i++) {
        if (!within_loop(nmethod, loops[i], pc, &of_loop))
            continue;
        if (of_loop.count > chain_ret->count ||
            (of_loop.count == chain_ret->count &&
             chain_ret->links[of_loop.count - 1].bci == HOTSPOT_NO_BCI))
            *chain_ret = of_loop;
        break;
    }
    return count && !has_points(nmethod, loops[0]);
}
