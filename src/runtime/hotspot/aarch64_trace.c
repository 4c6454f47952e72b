#include "runtime/hotspot/aarch64_trace.h"

#include "arch/aarch64/fetch.h"
#include "util/hash.h"
#include "util/vec.h"

#define MAX_INSTRUCTIONS 8192
#define MAX_FORKS 64
#define MAX_STORES 512
#define MAX_UNKNOWNS 60000 /* each must have a base of its own */
#define MAX_LOOK_BACK 6
#define MAX_OFFSET (1 << 24)

#define WORD 8
#define THROWER_REGISTER 3 /* where the exception has come to */
#define THREAD_REGISTER 28
#define CALL_CLOBBERS (~(A64_CALLEE_SAVED | 1U << A64_SP))
#define HAND_OVER_ARGUMENTS 0x910003f4U /* mov x20, sp */
#define IS_ADRP 0x80000000U

/** A base from here on stands for some value that we cannot know, but can still add to. */
#define FIRST_UNKNOWN (A64_NONE + 1)

typedef struct hotspot_formula formula;

struct path {
    uint64_t pc;
    formula values[A64_REGISTERS]; /* a constant has the base A64_NONE */
    size_t store_count;
};

struct store {
    formula address, value;
};

struct tracer {
    const struct hotspot_trace *trace;
    struct path path;
    VEC(struct path) forks;
    struct int_map seen;
    struct store stores[MAX_STORES]; /* those of a fork are the first ones of the present path */
    uint32_t unknowns;
};

enum outcome {
    GOES_ON,
    DEAD_END,
    FOUND,
};

static formula unknown(struct tracer *tracer)
{
    return (formula){.base = FIRST_UNKNOWN + tracer->unknowns++};
}

static bool is_known(formula value)
{
    return value.base < A64_REGISTERS;
}

static bool is_same(formula one, formula other)
{
    return memcmp(&one, &other, sizeof(one)) == 0;
}

static formula plus(struct tracer *tracer, formula value, int64_t amount)
{
    if (amount < -MAX_OFFSET || amount > MAX_OFFSET)
        return unknown(tracer);
    int32_t sum = value.offsets[value.loads] += (int32_t)amount;
    return abs(sum) > MAX_OFFSET ? unknown(tracer) : value;
}

static formula load(struct tracer *tracer, formula address)
{
    for (size_t i = tracer->path.store_count; i--;) {
        if (is_same(tracer->stores[i].address, address))
            return tracer->stores[i].value;
    }
    /* What lies below the stack pointer is not there until the code has stored it. */
    if (!is_known(address) || address.loads == HOTSPOT_MAX_LOADS ||
        (address.base == A64_SP && !address.loads && address.offsets[0] < 0))
        return unknown(tracer);
    address.loads++;
    return address;
}

static void forget(struct tracer *tracer, uint32_t registers)
{
    for (; registers; registers &= registers - 1)
        tracer->path.values[__builtin_ctz(registers)] = unknown(tracer);
}

/** A load or store through the stack pointer or the frame pointer. No other bears on the frame. */
static bool transfer(struct tracer *tracer, const struct a64_instruction *instruction)
{
    struct path *path = &tracer->path;
    const uint8_t numbers[] = {instruction->target, instruction->second};
    formula base = path->values[instruction->base], fp = path->values[A64_FP];
    if (instruction->operation == A64_LOAD)
        forget(tracer, instruction->writes);
    for (int i = 0; i < 2; i++) {
        if (numbers[i] == A64_NONE)
            continue;
        formula address = plus(tracer, base, instruction->immediate + (int64_t)i * WORD);
        if (instruction->operation == A64_LOAD)
            path->values[numbers[i]] = load(tracer, address);
        else if (path->store_count == MAX_STORES)
            return false;
        else
            tracer->stores[path->store_count++] = (struct store){address, path->values[numbers[i]]};
    }
    /* A stub that saves all registers does so once its frame pointer is set, and keeps that. */
    if (instruction->target == THREAD_REGISTER && instruction->second == A64_FP)
        path->values[A64_FP] = fp;
    if (instruction->step)
        path->values[instruction->base] = plus(tracer, base, instruction->step);
    return true;
}

static bool compute(struct tracer *tracer, uint32_t word, const struct a64_instruction *instruction)
{
    formula *values = tracer->path.values;
    enum a64_operation operation = instruction->operation;
    unsigned source = word >> 5 & 31;
    if ((operation == A64_LOAD || operation == A64_STORE) &&
        (instruction->base == A64_SP || instruction->base == A64_FP))
        return transfer(tracer, instruction);
    if (operation == A64_ADD) {
        values[instruction->target] =
            plus(tracer, values[instruction->base], instruction->immediate);
    } else if (operation == A64_CONSTANT) {
        values[instruction->target] =
            plus(tracer, (formula){.base = A64_NONE}, instruction->immediate);
    } else if (operation == A64_ADD_REGISTER && instruction->second != A64_NONE &&
               values[instruction->second].base == A64_NONE) {
        int64_t amount = values[instruction->second].offsets[0] * instruction->immediate;
        values[instruction->target] = plus(tracer, values[instruction->base], amount);
    } else if (hotspot_a64_sets_sp(word, source) && source != A64_SP &&
               tracer->trace->kind == HOTSPOT_TRACE_EXIT) {
        /* This is the caller's stack pointer, which the rounding leaves as it is. */
        values[A64_SP] = values[source];
    } else {
        forget(tracer, instruction->writes);
    }
    return true;
}

enum jump_kind {
    JUMP_BY_POINTER,
    JUMP_FAR,        /* to a fixed address */
    JUMP_INTO_TABLE, /* or into an unrolled loop */
};

/** What the instructions before `br xNUMBER` at @pc say of it. A table is at @label_ret, if not 0.
 */
static enum jump_kind classify_jump(const struct hotspot_trace *trace, uint64_t pc, unsigned number,
                                    uint64_t *label_ret)
{
    enum jump_kind kind = JUMP_BY_POINTER;
    *label_ret = 0;
    for (int i = 0; i < MAX_LOOK_BACK; i++) {
        pc -= A64_LENGTH;
        uint32_t word = a64_word_at(&trace->code, pc);
        struct a64_instruction before = a64_decode(word, pc);
        if (before.operation != A64_BRANCH && a64_changes_flow(&before))
            break;
        if (!(before.writes >> number & 1))
            continue;
        if (before.operation == A64_INSERT || (before.operation == A64_ADDRESS && word & IS_ADRP))
            return kind == JUMP_BY_POINTER ? JUMP_FAR : kind;
        if (before.operation == A64_ADDRESS) {
            *label_ret = before.immediate;
            return JUMP_INTO_TABLE;
        }
        if ((word & 0x1f000000) == 0x0b000000) /* add or sub with a register */
            kind = JUMP_INTO_TABLE;
        else if (before.operation != A64_ADD || before.base != number)
            break;
    }
    return kind;
}

static enum outcome conclude(struct hotspot_caller caller, struct hotspot_caller *caller_ret)
{
    caller.has_sp = is_known(caller.sp);
    *caller_ret = caller;
    return is_known(caller.pc) && is_known(caller.fp) ? FOUND : DEAD_END;
}

static formula apply(struct tracer *tracer, formula rule)
{
    formula value = plus(tracer, tracer->path.values[rule.base], rule.offsets[0]);
    for (int i = 1; i <= rule.loads; i++)
        value = plus(tracer, load(tracer, value), rule.offsets[i]);
    return value;
}

/** The path has come to where the caller is as @there says. */
static enum outcome arrive(struct tracer *tracer, struct hotspot_caller there,
                           struct hotspot_caller *caller_ret)
{
    there.pc = apply(tracer, there.pc);
    there.sp = apply(tracer, there.sp);
    there.fp = apply(tracer, there.fp);
    return conclude(there, caller_ret);
}

/** The path leaves the code, with the caller's pc and stack pointer in these registers. */
static enum outcome leave(struct tracer *tracer, unsigned pc, unsigned sp, bool is_by_jump,
                          struct hotspot_caller *caller_ret)
{
    const formula *values = tracer->path.values;
    struct hotspot_caller caller = {values[pc], values[sp], values[A64_FP],
                                    .is_by_jump = is_by_jump};
    for (unsigned number = 0; number < A64_FP; number++)
        caller.kept |= (uint32_t)is_same(values[number], (formula){.base = number}) << number;
    caller.kept &= A64_CALLEE_SAVED;
    caller.x19 = values[19];
    caller.has_x19 = is_known(caller.x19);
    return conclude(caller, caller_ret);
}

static enum outcome jump(struct tracer *tracer, uint64_t pc,
                         const struct a64_instruction *instruction,
                         struct hotspot_caller *caller_ret)
{
    const struct hotspot_trace *trace = tracer->trace;
    unsigned given_sp = hotspot_a64_caller_sp_register(trace->version);
    uint64_t target = instruction->immediate;
    if (instruction->base == A64_NONE) {
        tracer->path.pc = target;
        if (target >= trace->start && target < trace->end)
            return GOES_ON;
        /* One entry of the interpreter gives up by going to another. */
        bool is_given = trace->kind == HOTSPOT_TRACE_ENTRY || trace->kind == HOTSPOT_TRACE_EXIT;
        return leave(tracer, A64_LR, is_given ? given_sp : A64_SP, true, caller_ret);
    }
    enum jump_kind kind = classify_jump(trace, pc, instruction->base, &tracer->path.pc);
    if (kind == JUMP_INTO_TABLE)
        return GOES_ON;
    /* These are ways to return: from an entry that has called a function, or to a handler. */
    if (trace->kind == HOTSPOT_TRACE_EXIT && A64_CALLEE_SAVED >> instruction->base & 1)
        return leave(tracer, instruction->base, A64_SP, false, caller_ret);
    if (trace->kind == HOTSPOT_TRACE_THROWER && kind == JUMP_BY_POINTER)
        return leave(tracer, THROWER_REGISTER, A64_SP, false, caller_ret);
    /* An adapter has put the arguments on the stack, and loads the interpreter's entry. */
    bool interprets = a64_word_at(&trace->code, pc - 2 * A64_LENGTH) == HAND_OVER_ARGUMENTS;
    return leave(tracer, A64_LR, interprets ? given_sp : A64_SP, true, caller_ret);
}

static bool has_whole_frame(const struct hotspot_trace *trace, uint64_t pc)
{
    return trace->kind == HOTSPOT_TRACE_METHOD && trace->has_point(trace->method, pc);
}

/** Such a path is given up at once, since other paths end where they meet it. */
static bool is_lost(const struct tracer *tracer)
{
    const formula *values = tracer->path.values;
    return tracer->trace->kind == HOTSPOT_TRACE_METHOD && !is_known(values[A64_SP]) &&
           values[A64_FP].base != A64_SP;
}

static enum outcome step(struct tracer *tracer, struct hotspot_caller *caller_ret)
{
    const struct hotspot_trace *trace = tracer->trace;
    struct path *path = &tracer->path;
    uint64_t pc = path->pc, unused;
    if (trace->kind == HOTSPOT_TRACE_ENTRY && pc == trace->end) {
        struct hotspot_caller built = hotspot_a64_frame_at_fp(false);
        built.sp = (formula){.base = hotspot_a64_caller_sp_register(trace->version)};
        return arrive(tracer, built, caller_ret);
    }
    if (pc < trace->start || pc >= trace->end || int_map_get(&tracer->seen, pc, &unused))
        return DEAD_END;
    int_map_put(&tracer->seen, pc, 0);
    uint32_t word = a64_word_at(&trace->code, pc);
    struct a64_instruction instruction = a64_decode(word, pc);
    path->pc += A64_LENGTH;
    if (instruction.operation == A64_CALL ? has_whole_frame(trace, path->pc)
                                          : hotspot_a64_is_poll(word) && has_whole_frame(trace, pc))
        return arrive(tracer, hotspot_a64_frame_of_size(trace->frame_bytes), caller_ret);

    switch (instruction.operation) {
    case A64_TRAP:
        return DEAD_END;
    case A64_RETURN:
        return leave(tracer, instruction.base, A64_SP, false, caller_ret);
    case A64_JUMP:
        return jump(tracer, pc, &instruction, caller_ret);
    case A64_CALL:
        forget(tracer, CALL_CLOBBERS);
        return GOES_ON;
    case A64_BRANCH:
        if ((word & 0xff00000e) == 0x5400000e) { /* its condition always holds */
            path->pc = instruction.immediate;
        } else if (tracer->forks.count < MAX_FORKS) {
            VEC_PUSH(&tracer->forks, *path);
            tracer->forks.items[tracer->forks.count - 1].pc = instruction.immediate;
        }
        return GOES_ON;
    default:
        return compute(tracer, word, &instruction) && !is_lost(tracer) ? GOES_ON : DEAD_END;
    }
}

/** Some stubs jump to others with their frame in place, so there a path that returns is better. */
static bool search(struct tracer *tracer, struct hotspot_caller *caller_ret)
{
    bool is_found = false;
    for (int count = 0; count < MAX_INSTRUCTIONS && tracer->unknowns < MAX_UNKNOWNS; count++) {
        struct hotspot_caller caller;
        enum outcome outcome = step(tracer, &caller);
        if (outcome == GOES_ON)
            continue;
        if (outcome == FOUND && caller.has_sp &&
            (!caller.is_by_jump || tracer->trace->kind == HOTSPOT_TRACE_METHOD)) {
            *caller_ret = caller;
            return true;
        }
        if (outcome == FOUND && (!is_found || (caller.has_sp && !caller_ret->has_sp))) {
            *caller_ret = caller;
            is_found = true;
        }
        if (!tracer->forks.count)
            break;
        tracer->path = tracer->forks.items[--tracer->forks.count];
    }
    return is_found;
}

bool hotspot_a64_trace(const struct hotspot_trace *trace, uint64_t pc, bool is_return,
                       struct hotspot_caller *caller_ret)
{
    struct tracer tracer = {.trace = trace, .path.pc = pc};
    for (unsigned number = 0; number < A64_REGISTERS; number++)
        tracer.path.values[number].base = number;
    if (is_return)
        forget(&tracer, CALL_CLOBBERS);
    bool is_found = pc % A64_LENGTH == 0 && search(&tracer, caller_ret);
    VEC_FREE(&tracer.forks);
    int_map_free(&tracer.seen);
    return is_found;
}

static struct hotspot_caller frame_with_top(uint16_t base, int32_t offset)
{
    return (struct hotspot_caller){.pc = {base, 1, {offset - WORD}},
                                   .sp = {base, 0, {offset}},
                                   .fp = {base, 1, {offset - 2 * WORD}},
                                   .has_sp = true};
}

struct hotspot_caller hotspot_a64_frame_of_size(uint32_t bytes)
{
    return frame_with_top(A64_SP, (int32_t)bytes);
}

struct hotspot_caller hotspot_a64_frame_at_fp(bool is_interpreted)
{
    struct hotspot_caller caller = frame_with_top(A64_FP, 2 * WORD);
    if (is_interpreted)
        caller.sp = (formula){A64_FP, 1, {-WORD}};
    return caller;
}
