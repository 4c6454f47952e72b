#include "probe/program.h"

#include "probe/frame.h"
#include "util/cleanup.h"

/** How far below its caller the frame of a call inside the allocator may be. */
#define MAX_NESTING_BYTES 65536

#define R_REGISTERS R_CALL
#define R_HITS R7
#define R_ADDRESS R8

struct handlers {
    label entry, exit, escape, free, done;
};

static void load_value(struct assembler *as, int to, struct probe_value value)
{
    if (value.offset == PROBE_NO_REGISTER)
        SET(to, 0);
    else
        LOAD(to, R_REGISTERS, value.offset);
    if (value.addend)
        OP(to, ADD, value.addend);
}

/** @position counts from 1, and 0 stands for the value 0. */
static void load_argument(struct assembler *as, int to, const struct probe_point *point,
                          unsigned position)
{
    load_value(as, to,
               position ? point->values[position - 1] : (struct probe_value){PROBE_NO_REGISTER, 0});
}

static void emit_entry_point(struct assembler *as, const struct probe_point *point,
                             struct signature signature, const struct handlers *handlers)
{
    load_argument(as, R1, point, signature.old_block);
    STORE(FRAME, LOCAL(call.old_block), R1);
    if (!signature.size) {
        GOTO(handlers->free);
        return;
    }
    load_argument(as, R1, point, signature.size);
    if (signature.count) {
        load_argument(as, R2, point, signature.count);
        OP_REG(R1, MUL, R2);
    }
    STORE(FRAME, LOCAL(call.size), R1);
    load_argument(as, R1, point, signature.result);
    STORE(FRAME, LOCAL(call.result_address), R1);
    STORE_VALUE(FRAME, LOCAL(call.function), point->function);
    load_value(as, R_SLOT, point->return_slot);
    GOTO(handlers->entry);
}

static void emit_exit_point(struct assembler *as, const struct probe_point *point,
                            const struct handlers *handlers)
{
    const struct probe_condition *condition = &point->condition;
    load_value(as, R_SLOT, point->return_slot);
    load_value(as, R_BLOCK, point->values[0]);
    label handler = point->role == PROBE_EXIT ? handlers->exit : handlers->escape;
    if (!condition->mask) {
        GOTO(handler);
        return;
    }
    LOAD(R1, R_REGISTERS, probe_arch.flags_offset);
    COPY(R2, R1);
    OP(R2, RSH, condition->fold_shift);
    OP(R2, AND, condition->fold_mask);
    OP_REG(R1, XOR, R2);
    OP(R1, AND, condition->mask);
    if (condition->is_negated)
        IF(R1, JEQ, 0, handler);
    else
        IF(R1, JNE, 0, handler);
}

static void count_hit(struct assembler *as, size_t point)
{
    SET(R1, 1);
    ATOMIC_ADD(R_HITS, CONTROL(hits) + point * sizeof(uint64_t), R1);
}

/**
 * From Linux 6.13 on, a program has one stack for each core, although a thread that is in it can be
 * preempted by another that enters it. Only one with a tail call keeps to its thread's stack. This
 * call goes nowhere, since @empty_fd is a table of no programs.
 */
static void keep_stack_of_thread(struct assembler *as, int empty_fd)
{
    COPY(R1, R_REGISTERS);
    SET_MAP(R2, empty_fd);
    SET(R3, 0);
    CALL(TAIL_CALL);
}

/** Count the hit, read what the point tells from the registers, and go to its handler. */
static void emit_dispatch(struct assembler *as, const struct probe_subject *subject,
                          const struct handlers *handlers, int empty_fd)
{
    COPY(R_REGISTERS, R1);
    SET_MAP_VALUE(R_CONTROL, subject->tables->control_fd);
    CALL(CPU);
    OP(R0, AND, COUNTER_SHARDS - 1);
    OP(R0, MUL, sizeof(subject->tables->control->hits[0]));
    COPY(R_HITS, R_CONTROL);
    OP_REG(R_HITS, ADD, R0);
    LOAD(R_ADDRESS, R_REGISTERS, probe_arch.pc_offset);
    SET_WIDE(R1, subject->bias);
    OP_REG(R_ADDRESS, SUB, R1);

    const struct probe_plan *plan = subject->plan;
    label first = (label)as->labels.count;
    for (size_t i = 0; i < plan->points.count; i++) {
        label own = asm_label(as);
        if (plan_is_distinct(plan, i))
            IF(R_ADDRESS, JEQ, (int64_t)plan->points.items[i].address, own);
    }
    count_hit(as, MAX_POINTS);
    keep_stack_of_thread(as, empty_fd);
    GOTO(handlers->done);

    bool goes_on = false; /* the verifier rejects code that nothing leads to */
    for (size_t i = 0; i < plan->points.count; i++) {
        const struct probe_point *point = &plan->points.items[i];
        if (plan_is_distinct(plan, i)) {
            if (goes_on)
                GOTO(handlers->done);
            PLACE(first + i);
            count_hit(as, i);
            LOAD(R1, R_CONTROL, CONTROL(is_active));
            IF(R1, JEQ, 0, handlers->done);
        } else if (!goes_on) {
            continue;
        }
        if (point->role == PROBE_ENTRY)
            emit_entry_point(as, point, plan->signatures.items[point->function], handlers);
        else
            emit_exit_point(as, point, handlers);
        goes_on = point->condition.mask;
    }
    if (goes_on)
        GOTO(handlers->done);
}

/** Read the word of the process at the address in R3 into @to, which is 0 if it cannot be read. */
static void read_word(struct assembler *as, int to)
{
    ADDRESS(R1, FRAME, LOCAL(word));
    SET(R2, sizeof(uint64_t));
    CALL(READ_USER);
    LOAD(to, FRAME, LOCAL(word));
}

/** Look up the thread's call, into R0. */
static void find_call(struct assembler *as, const struct probe_tables *tables)
{
    CALL(THREAD_IDS);
    STORE(FRAME, LOCAL(key), R0);
    CALL_MAP(LOOKUP, tables->calls_fd, key);
}

/** Take the block under `key` out of the table and into `block`, or else go to @missing. */
static void take_block(struct assembler *as, const struct probe_tables *tables, label missing)
{
    CALL_MAP(LOOKUP, tables->blocks_fd, key);
    IF(R0, JEQ, 0, missing);
    for (long offset = 0; offset < (long)sizeof(struct followed_block);
         offset += sizeof(uint64_t)) {
        LOAD(R1, R0, offset);
        STORE(FRAME, LOCAL(block) + offset, R1);
    }
    CALL_MAP(DELETE, tables->blocks_fd, key);
}

/** `block` is gone, which counts towards the thinning of its site. */
static void note_freed(struct assembler *as)
{
    FIND_HISTORY(R2);
    LOAD(R1, FRAME, LOCAL(block.weight_bytes));
    ATOMIC_ADD(R2, offsetof(struct site_history, bytes), R1);
}

/** Put `block` into the table under the key in R1. */
static void put_block(struct assembler *as, const struct probe_tables *tables)
{
    STORE(FRAME, LOCAL(key), R1);
    ADDRESS(R3, FRAME, LOCAL(block));
    SET(R4, BPF_ANY);
    CALL_MAP(UPDATE, tables->blocks_fd, key);
}

/** If the thread's call is still running further up the stack, go to @nested. */
static void emit_nesting_check(struct assembler *as, label nested)
{
    label outermost = asm_label(as), unseen = asm_label(as), same_slot = asm_label(as);
    LOAD(R3, R_CALL, PENDING(return_slot));
    IF(R3, JEQ, 0, outermost);
    IF_REG(R3, JEQ, R_SLOT, same_slot);
    COPY(R1, R3);
    OP_REG(R1, SUB, R_SLOT);
    IF(R1, JGT, MAX_NESTING_BYTES, unseen);
    read_word(as, R1);
    LOAD(R2, R_CALL, PENDING(return_address));
    IF_REG(R1, JEQ, R2, nested);
    GOTO(unseen);

    PLACE(same_slot); /* a tail call, whose function takes over */
    LOAD(R1, R_CALL, PENDING(function));
    LOAD(R2, FRAME, LOCAL(call.function));
    IF_REG(R1, JNE, R2, outermost);
    PLACE(unseen);
    COUNT(lost_samples);
    PLACE(outermost);
}

static void emit_entry(struct assembler *as, const struct probe_tables *tables,
                       const struct handlers *handlers)
{
    label known = asm_label(as);
    LOAD(R1, R_REGISTERS, probe_arch.frame_pointer_offset);
    STORE(FRAME, LOCAL(call.frame_pointer), R1);
    STORE_VALUE(FRAME, LOCAL(call.return_slot), 0);
    STORE_VALUE(FRAME, LOCAL(call.return_address), 0);
    find_call(as, tables);
    IF(R0, JNE, 0, known);
    ADDRESS(R3, FRAME, LOCAL(call));
    SET(R4, BPF_ANY);
    CALL_MAP(UPDATE, tables->calls_fd, key);
    CALL_MAP(LOOKUP, tables->calls_fd, key);
    IF(R0, JNE, 0, known);
    COUNT(lost_samples);
    GOTO(handlers->free);

    PLACE(known);
    COPY(R_CALL, R0);
    emit_nesting_check(as, handlers->free);
    COPY(R3, R_SLOT);
    read_word(as, R1);
    STORE(FRAME, LOCAL(call.return_address), R1);
    STORE(FRAME, LOCAL(call.return_slot), R_SLOT);
    for (long offset = 0; offset < (long)sizeof(struct pending_call); offset += sizeof(uint64_t)) {
        LOAD(R1, FRAME, LOCAL(call) + offset);
        STORE(R_CALL, offset, R1);
    }

    /* Another thread may get the old address before realloc() returns, or realloc() may fail. */
    LOAD(R1, FRAME, LOCAL(call.size));
    IF(R1, JEQ, 0, handlers->free);
    LOAD(R1, FRAME, LOCAL(call.old_block));
    IF(R1, JEQ, 0, handlers->done);
    STORE(FRAME, LOCAL(key), R1);
    take_block(as, tables, handlers->done);
    ADDRESS(R1, R_SLOT, KEY_IN_REALLOC);
    put_block(as, tables);
    GOTO(handlers->done);
}

static void emit_free(struct assembler *as, const struct probe_tables *tables, label done)
{
    LOAD(R1, FRAME, LOCAL(call.old_block));
    STORE(FRAME, LOCAL(key), R1);
    take_block(as, tables, done);
    note_freed(as);
    GOTO(done);
}

/** End the thread's call, unless this is the exit of another, and leave it in R_CALL. */
static void end_call(struct assembler *as, const struct probe_tables *tables, label done)
{
    find_call(as, tables);
    IF(R0, JEQ, 0, done);
    COPY(R_CALL, R0);
    LOAD(R1, R_CALL, PENDING(return_slot));
    IF_REG(R1, JNE, R_SLOT, done);
    STORE_VALUE(R_CALL, PENDING(return_slot), 0);
}

static void emit_exit(struct assembler *as, const struct probe_tables *tables, label done)
{
    label has_result = asm_label(as), old_is_settled = asm_label(as), is_new = asm_label(as);
    label has_failed = asm_label(as);
    end_call(as, tables, done);
    LOAD(R3, R_CALL, PENDING(result_address));
    IF(R3, JEQ, 0, has_result);
    COPY_32(R1, R_BLOCK);
    IF(R1, JNE, 0, done);
    read_word(as, R_BLOCK);

    PLACE(has_result);
    LOAD(R1, R_CALL, PENDING(old_block));
    IF(R1, JEQ, 0, old_is_settled);
    ADDRESS(R1, R_SLOT, KEY_IN_REALLOC);
    STORE(FRAME, LOCAL(key), R1);
    take_block(as, tables, old_is_settled);
    IF(R_BLOCK, JEQ, 0, has_failed);
    note_freed(as);
    GOTO(old_is_settled);
    PLACE(has_failed);
    LOAD(R1, R_CALL, PENDING(old_block));
    put_block(as, tables);

    /* Whatever had this address is gone, even if it was freed in a way that no probe sees. */
    PLACE(old_is_settled);
    IF(R_BLOCK, JEQ, 0, done);
    STORE(FRAME, LOCAL(key), R_BLOCK);
    take_block(as, tables, is_new);
    PLACE(is_new);
}

static bool has_role(const struct probe_plan *plan, enum probe_role role)
{
    VEC_FOREACH (point, &plan->points) {
        if (point->role == role)
            return true;
    }
    return false;
}

int program_load(const struct probe_subject *subject, bool for_link)
{
    AUTO_CLOSE int empty_fd =
        bpf_new_map(BPF_MAP_TYPE_PROG_ARRAY, sizeof(uint32_t), sizeof(uint32_t), 1, 0);
    if (empty_fd < 0)
        return -1;
    AUTO(asm_free) struct assembler assembler = {0};
    struct assembler *as = &assembler;
    const struct handlers handlers = {asm_label(as), asm_label(as), asm_label(as), asm_label(as),
                                      asm_label(as)};
    emit_dispatch(as, subject, &handlers, empty_fd);
    PLACE(handlers.entry);
    emit_entry(as, subject->tables, &handlers);
    PLACE(handlers.free);
    emit_free(as, subject->tables, handlers.done);
    if (has_role(subject->plan, PROBE_EXIT)) {
        PLACE(handlers.exit);
        emit_exit(as, subject->tables, handlers.done);
        sampling_emit(as, subject);
    }
    if (has_role(subject->plan, PROBE_ESCAPE)) {
        PLACE(handlers.escape);
        end_call(as, subject->tables, handlers.done);
        COUNT(lost_samples);
    }
    PLACE(handlers.done);
    RETURN();
    return asm_load(as, for_link);
}
