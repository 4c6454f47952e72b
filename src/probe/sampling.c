/*
 * The half of the BPF program that takes samples.
 *
 * A block is sampled with the chance size/distance, and then weighs the greater of the two. That is
 * unbiased for any distance that is settled before the draw. So each site has its own, which grows
 * with what it has allocated of late: a busy site is thinned out, and a rare one beside it is not.
 * Where blocks are followed, it is mostly their being freed that counts, so a leak keeps its
 * samples.
 */
#include <sys/sysmacros.h>

#include "probe/frame.h"

#define EPOCH_BITS 27 /* a site's bytes are halved every 134 ms */
#define MAX_DISTANCE_BYTES INT32_MAX
#define GOLDEN_RATIO UINT64_C(0x9e3779b97f4a7c15)
#define KERNEL_MINOR_BITS 20
#define RING_NO_WAKEUP 1
#define MAX_SAMPLE_NS 100000 /* one that takes longer was preempted */

#define UNFREED_DISCOUNT_BITS 4

/* The distance doubles with each further part of the ring that is in use, first for busy sites. */
#define RING_PARTS 16
#define BUSY_BACKLOG_PARTS 6
#define RARE_BACKLOG_PARTS 10

/** The most that is copied of a stack whose top is not known, once the ring has begun to fill. */
#define FEW_STACK_PAGES 8

#define RECORD(member) offsetof(struct sample_record, member)

/**
 * Behind operator new or an xmalloc(), all calls have one return address. Those that tell them
 * apart lie a little further up the stack, so add up the words there that point into code. Into R0.
 */
static void sum_callers(struct assembler *as)
{
    ADDRESS(R1, FRAME, LOCAL(caller_words));
    SET(R2, CALLER_WORDS * sizeof(uint64_t));
    LOAD(R3, FRAME, LOCAL(word));
    CALL(READ_USER);
    LOAD(R0, R_CALL, PENDING(return_address));
    for (long i = 0; i < CALLER_WORDS; i++) {
        LOAD(R1, FRAME, LOCAL(caller_words) + i * (long)sizeof(uint64_t));
        COPY(R2, R1);
        OP(R2, RSH, CODE_REGION_BITS);
        COPY(R3, R2);
        OP(R3, AND, CODE_REGIONS - 1);
        OP(R3, MUL, sizeof(uint64_t));
        OP(R3, ADD, CONTROL(code_regions));
        OP_REG(R3, ADD, R_CONTROL);
        LOAD(R3, R3, 0);
        /* All ones if the two are equal, or else 0. A branch would burden the verifier. */
        OP_REG(R3, XOR, R2);
        OP(R3, SUB, 1);
        OP(R3, ARSH, 63);
        OP_REG(R1, AND, R3);
        OP_REG(R0, ADD, R1);
    }
}

/** A site is some callers at a depth of the stack, with a class of sizes. Into R_SLOT. */
static void find_site(struct assembler *as)
{
    static const int32_t class_limits[] = {256, 4096, 65536};
    label classed = asm_label(as);
    OP(R_SLOT, AND, PAGE_BYTES - 1);
    LOAD(R1, R_CALL, PENDING(size));
    for (size_t i = 0; i < ARRAY_SIZE(class_limits); i++) {
        IF(R1, JLT, class_limits[i], classed);
        OP(R_SLOT, ADD, 1);
    }
    PLACE(classed);
    OP(R_SLOT, LSH, 32);
    sum_callers(as);
    COPY(R1, R0);
    OP_REG(R1, XOR, R_SLOT);
    SET_WIDE(R2, GOLDEN_RATIO);
    OP_REG(R1, MUL, R2);
    OP(R1, RSH, 64 - SITE_BITS);
    STORE(FRAME, LOCAL(block.site), R1);
    FIND_HISTORY(R_SLOT);
}

/** Add the block to its site's history, and leave that over the quota in R_SLOT. */
static void update_history(struct assembler *as, bool follows_blocks)
{
    find_site(as);
    CALL(TIME);
    STORE(FRAME, LOCAL(start_ns), R0);
    OP(R0, RSH, EPOCH_BITS);
    LOAD(R1, R_SLOT, offsetof(struct site_history, epoch));
    STORE(R_SLOT, offsetof(struct site_history, epoch), R0);
    OP_REG(R0, SUB, R1);
    AT_MOST(R0, 63);
    LOAD(R1, R_SLOT, offsetof(struct site_history, bytes));
    OP_REG(R1, RSH, R0);
    LOAD(R2, R_CALL, PENDING(size));
    OP(R2, RSH, follows_blocks ? UNFREED_DISCOUNT_BITS : 0);
    OP_REG(R1, ADD, R2);
    STORE(R_SLOT, offsetof(struct site_history, bytes), R1);

    LOAD(R2, R_CONTROL, CONTROL(quota));
    OP_REG(R1, DIV, R2);
    COPY(R_SLOT, R1);
}

/** How many of the ring's parts are in use, into R0. */
static void find_backlog(struct assembler *as, const struct probe_tables *tables)
{
    SET_MAP(R1, tables->ring_fd);
    SET(R2, 0);
    CALL(RING_QUERY);
    OP(R0, DIV, (int64_t)tables->ring_bytes / RING_PARTS);
}

/** Double @distance for each part beyond @free_parts that R0 says are in use. */
static void back_off(struct assembler *as, int distance, int free_parts)
{
    COPY(R1, R0);
    AT_LEAST(R1, free_parts);
    OP(R1, SUB, free_parts);
    OP_REG(distance, LSH, R1);
}

/** Go to @done, or set the weight. */
static void draw(struct assembler *as, const struct probe_subject *subject, label done)
{
    update_history(as, subject->plan->follows_blocks);
    find_backlog(as, subject->tables);
    back_off(as, R_SLOT, BUSY_BACKLOG_PARTS);
    LOAD(R2, R_CONTROL, CONTROL(min_distance_bytes));
    back_off(as, R2, RARE_BACKLOG_PARTS);
    AT_LEAST_REG(R_SLOT, R2);
    AT_MOST(R_SLOT, MAX_DISTANCE_BYTES);

    CALL(RANDOM);
    COPY_32(R0, R0);
    OP_REG(R0, MUL, R_SLOT);
    OP(R0, RSH, 32);
    LOAD(R1, R_CALL, PENDING(size));
    AT_LEAST(R1, 1); /* even an empty block can leak */
    IF_REG(R0, JGE, R1, done);
    AT_LEAST_REG(R1, R_SLOT);
    STORE(FRAME, LOCAL(block.weight_bytes), R1);
}

/** The child of a vfork() runs in the same memory, and is not the process. */
static void identify(struct assembler *as, const struct probe_subject *subject, label done)
{
    dev_t device = subject->namespace_device;
    SET_WIDE(R1, (uint64_t)major(device) << KERNEL_MINOR_BITS | minor(device));
    SET_WIDE(R2, subject->namespace_inode);
    ADDRESS(R3, FRAME, LOCAL(ids));
    SET(R4, sizeof(uint64_t));
    CALL(NAMESPACE_IDS);
    LOAD(R1, FRAME, LOCAL(ids));
    OP(R1, RSH, 32);
    IF(R1, JNE, subject->ns_pid, done);
}

/** Decide how many pages of stack to copy, into R_SLOT. */
static void measure_stack(struct assembler *as, const struct probe_tables *tables)
{
    label unknown = asm_label(as), measured = asm_label(as);
    CALL_MAP(LOOKUP, tables->stacks_fd, ids);
    IF(R0, JEQ, 0, unknown);
    LOAD(R1, FRAME, LOCAL(word));
    LOAD(R2, R0, offsetof(struct stack_bounds, low));
    IF_REG(R1, JLT, R2, unknown);
    LOAD(R_SLOT, R0, offsetof(struct stack_bounds, top));
    IF_REG(R1, JGE, R_SLOT, unknown);
    STORE(FRAME, LOCAL(stack_top), R_SLOT);
    OP(R1, AND, -PAGE_BYTES);
    OP_REG(R_SLOT, SUB, R1);
    OP(R_SLOT, ADD, PAGE_BYTES - 1);
    OP(R_SLOT, RSH, PAGE_BITS);
    GOTO(measured);

    PLACE(unknown);
    STORE_VALUE(FRAME, LOCAL(stack_top), 0);
    find_backlog(as, tables);
    SET(R_SLOT, FEW_STACK_PAGES);
    IF(R0, JGE, RING_PARTS / 4, measured);
    SET(R_SLOT, MAX_STACK_PAGES);
    PLACE(measured);
    AT_MOST(R_SLOT, MAX_STACK_PAGES);
}

/** Reserve a record for R_SLOT pages, into R0. The verifier wants its size to be a constant. */
static void reserve(struct assembler *as, const struct probe_tables *tables)
{
    label sized = asm_label(as);
    for (int pages = 1; pages <= MAX_STACK_PAGES; pages *= 2) {
        SET(R2, sizeof(struct sample_record) + (size_t)pages * PAGE_BYTES);
        if (pages < MAX_STACK_PAGES)
            IF(R_SLOT, JLE, pages, sized);
    }
    PLACE(sized);
    SET_MAP(R1, tables->ring_fd);
    SET(R3, 0);
    CALL(RING_RESERVE);
}

/** Enter the block in the table. If that is full, its id becomes 0. */
static void follow(struct assembler *as, const struct probe_tables *tables)
{
    label followed = asm_label(as);
    CALL(RANDOM);
    OP(R0, LSH, 32);
    LOAD(R1, FRAME, LOCAL(start_ns));
    OP_REG(R0, XOR, R1);
    OP(R0, OR, 1);
    STORE(FRAME, LOCAL(block.id), R0);
    ADDRESS(R3, FRAME, LOCAL(block));
    SET(R4, BPF_ANY);
    CALL_MAP(UPDATE, tables->blocks_fd, key);
    IF(R0, JEQ, 0, followed);
    STORE_VALUE(FRAME, LOCAL(block.id), 0);
    PLACE(followed);
}

#define R_RECORD R_BLOCK

static void fill_header(struct assembler *as)
{
    static const struct {
        long to;
        enum bpf_register base;
        long from;
    } words[] = {
        {RECORD(block.id), FRAME, LOCAL(block.id)},
        {RECORD(block.weight_bytes), FRAME, LOCAL(block.weight_bytes)},
        {RECORD(ns_tid), FRAME, LOCAL(ids)},
        {RECORD(return_address), R_CALL, PENDING(return_address)},
        {RECORD(stack_pointer), FRAME, LOCAL(word)},
        {RECORD(frame_pointer), R_CALL, PENDING(frame_pointer)},
        {RECORD(stack_top), FRAME, LOCAL(stack_top)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(words); i++) {
        LOAD(R1, words[i].base, words[i].from);
        STORE(R_RECORD, words[i].to, R1);
    }
    STORE_VALUE(R_RECORD, RECORD(pages_read), 0);
}

/** Page by page, since a large local variable leaves pages that were never touched. */
static void copy_stack(struct assembler *as)
{
    label copied = asm_label(as);
    LOAD(R_CALL, FRAME, LOCAL(word));
    OP(R_CALL, AND, -PAGE_BYTES);
    for (int64_t page = 0; page < MAX_STACK_PAGES; page++) {
        IF(R_SLOT, JLE, page, copied);
        ADDRESS(R1, R_RECORD, (int64_t)sizeof(struct sample_record) + page * PAGE_BYTES);
        SET(R2, PAGE_BYTES);
        ADDRESS(R3, R_CALL, page * PAGE_BYTES);
        CALL(READ_USER);
        /* The result is 0 or a small negative number, and a branch would burden the verifier. */
        OP(R0, AND, 0xff);
        OP(R0, SUB, 1);
        OP(R0, RSH, 63);
        OP(R0, LSH, page);
        LOAD(R1, R_RECORD, RECORD(pages_read));
        OP_REG(R1, OR, R0);
        STORE(R_RECORD, RECORD(pages_read), R1);
    }
    PLACE(copied);
}

void sampling_emit(struct assembler *as, const struct probe_subject *subject)
{
    const struct probe_tables *tables = subject->tables;
    label lost = asm_label(as), done = asm_label(as);
    ADDRESS(R1, R_SLOT, sizeof(uint64_t));
    STORE(FRAME, LOCAL(word), R1); /* the caller's stack pointer, from here on */
    STORE(FRAME, LOCAL(key), R_BLOCK);
    STORE_VALUE(FRAME, LOCAL(block.id), 0);
    draw(as, subject, done);
    if (subject->is_only_timed) {
        PLACE(done);
        RETURN();
        return;
    }
    identify(as, subject, done);
    measure_stack(as, tables);
    reserve(as, tables);
    IF(R0, JEQ, 0, lost);
    COPY(R_RECORD, R0);
    if (subject->plan->follows_blocks)
        follow(as, tables);
    fill_header(as);
    copy_stack(as);
    COPY(R1, R_RECORD);
    SET(R2, RING_NO_WAKEUP);
    CALL(RING_SUBMIT);

    CALL(TIME);
    LOAD(R1, FRAME, LOCAL(start_ns));
    OP_REG(R0, SUB, R1);
    AT_MOST(R0, MAX_SAMPLE_NS);
    ATOMIC_ADD(R_CONTROL, CONTROL(sampling_ns), R0);
    RETURN();

    PLACE(lost);
    COUNT(lost_samples);
    PLACE(done);
    RETURN();
}
