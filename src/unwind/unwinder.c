#include "unwind/unwinder.h"

#include "unwind/expression.h"
#include "unwind/leaf.h"
#include "util/hash.h"

#define CACHED_SITES 4096
#define MAX_STACK_SWITCHES 64

/** Linux puts no stack outside these. */
#define LOWEST_STACK (64 * KIB)
#define HIGHEST_STACK (UINT64_C(1) << 56)

/** JIT code is replaced without notice, so what was worked out from it is kept only briefly. */
#define JIT_RULE_LIFETIME_WALKS 1024

/** All that is known of one pc or return address in one process. */
struct site {
    uint64_t address;
    uint64_t version;
    uint64_t expires; /* the number of the last walk for which it holds */
    bool is_return;
    struct code_region region;
    struct unwind_rule rule;
};

struct unwinder {
    struct site sites[CACHED_SITES];
    uint64_t walk_number;
    struct walk walk;
    step_locations locations;
    struct leaf_memo leaves;
};

/** One walk in progress. */
struct walker {
    struct unwinder *unwinder;
    const struct code_map *map;
    struct stack_memory memory;
    struct registers registers;
    struct site *site;    /* of the present frame; valid until the next look-up */
    size_t proven_frames; /* if not 0, the frames after these rest on an inferred rule */
    unsigned switches;
    bool had_choice; /* between the frame pointer and what the code suggests */
    bool prefers_frame_pointer;
    bool inferred_register;  /* so a stop might get further */
    uint64_t assumed_popped; /* a bit for each register whose value rests on that */
    unsigned marks;          /* of the rules of all frames so far */
    size_t offered;          /* frames, to the runtimes */
};

struct unwinder *unwinder_new(void)
{
    return MEM_NEW(struct unwinder);
}

void unwinder_free(struct unwinder *unwinder)
{
    if (!unwinder)
        return;
    VEC_FREE(&unwinder->walk.frames);
    VEC_FREE(&unwinder->locations);
    leaf_memo_free(&unwinder->leaves);
    free(unwinder);
}

static struct site *fill_site(struct walker *walker, struct site *site, uint64_t address,
                              bool is_return)
{
    const struct code_map *map = walker->map;
    struct code_region region;
    if (!map->locate(map->code.source, address - is_return, &region)) {
        walker->unwinder->walk.met_unknown_code = true;
        return NULL;
    }
    *site = (struct site){address, map->version, UINT64_MAX, is_return, region, {0}};
    if (region.rules) {
        site->rule = rule_table_find(region.rules, address - region.bias, is_return);
    } else {
        site->rule.is_plausible = site->rule.awaits_inference = true;
        site->expires = walker->unwinder->walk_number + JIT_RULE_LIFETIME_WALKS;
    }
    return site;
}

static inline struct site *site_slot(const struct walker *walker, uint64_t address)
{
    return &walker->unwinder->sites[hash_mix(walker->map->version << 48, address) % CACHED_SITES];
}

static inline struct site *find_site(struct walker *walker, uint64_t address, bool is_return)
{
    struct unwinder *unwinder = walker->unwinder;
    uint64_t version = walker->map->version;
    struct site *site = site_slot(walker, address);
    if (site->address == address && site->version == version && site->is_return == is_return &&
        site->expires >= unwinder->walk_number)
        return site;
    return fill_site(walker, site, address, is_return);
}

/** Until the walk has finished, the callers of the present frame are only a hypothesis. */
static void begin_hypothesis(struct walker *walker)
{
    if (!walker->proven_frames)
        walker->proven_frames = walker->unwinder->walk.frames.count;
}

/*
 * In an epilogue the rules still name the slots of registers that have been popped, and a clock
 * copies nothing below the stack pointer. But a leaf may also have saved a register there.
 */
RARE static void assume_popped(struct walker *walker, unsigned number, uint64_t slot,
                               uint64_t known_before)
{
    const struct snapshot *snapshot = walker->memory.snapshot;
    if (snapshot->is_from_clock && walker->unwinder->walk.frames.count == 1 &&
        slot < snapshot->registers.value[REGISTER_SP]) {
        walker->registers.known |= known_before & UINT64_C(1) << number;
        walker->assumed_popped |= UINT64_C(1) << number;
    }
}

static inline void restore_registers(struct walker *walker, const struct frame_layout *layout,
                                     uint64_t cfa, uint64_t return_address)
{
    struct registers *registers = &walker->registers;
    uint64_t known_before = registers->known, value;
    registers->known &= layout->kept;
    walker->assumed_popped &= layout->kept;
    registers_set(registers, REGISTER_PC, return_address_strip(return_address));
    registers_set(registers, REGISTER_SP, cfa);
    for (unsigned i = 0; i < layout->saved_count; i++) {
        uint64_t slot = cfa + layout->saved_offset[i];
        if (stack_memory_read(&walker->memory, slot, &value))
            registers_set(registers, layout->saved_register[i], value);
        else
            assume_popped(walker, layout->saved_register[i], slot, known_before);
    }
}

/**
 * Like the other steps, it changes the registers only if it succeeds. @is_inferred allows the forms
 * that only machine code gives, and is a constant so that steps by CFI do not pay for them.
 */
__attribute__((always_inline)) static inline enum step_result
step_by_layout(struct walker *walker, const struct frame_layout *layout, bool is_inferred)
{
    const struct registers *registers = &walker->registers;
    bool by_register = (is_inferred || HAS_LINK_REGISTER) && layout->returns_by_register;
    if (!registers_has(registers, layout->cfa_register) ||
        (by_register && !registers_has(registers, layout->return_register)))
        return STEP_NEEDS_REGISTER;
    if (walker->assumed_popped >> layout->cfa_register & 1)
        begin_hypothesis(walker);
    uint64_t cfa = registers->value[layout->cfa_register], return_address;
    if (is_inferred && layout->loads_cfa &&
        !stack_memory_read(&walker->memory, cfa + layout->cfa_slot, &cfa))
        return STEP_UNREADABLE;
    cfa += layout->cfa_offset;
    if (by_register)
        return_address = registers->value[layout->return_register];
    else if (!stack_memory_read(&walker->memory, cfa + layout->return_offset, &return_address))
        return STEP_UNREADABLE;
    restore_registers(walker, layout, cfa, return_address);
    if (is_inferred && layout->is_cfa_a_bound)
        walker->registers.known &= ~(UINT64_C(1) << REGISTER_SP);
    return STEP_DONE;
}

static enum step_result step_out_of_signal(struct walker *walker)
{
    struct registers interrupted = {0};
    if (!registers_has(&walker->registers, REGISTER_SP))
        return STEP_NEEDS_REGISTER;
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        uint64_t value, offset = code_arch.signal_context_offset[number];
        if (!stack_memory_read(&walker->memory, walker->registers.value[REGISTER_SP] + offset,
                               &value))
            return STEP_UNREADABLE;
        registers_set(&interrupted, number, value);
    }
    walker->registers = interrupted;
    return STEP_DONE;
}

static inline enum step_result step_by_rule(struct walker *walker, const struct unwind_rule *rule)
{
    if (rule->kind == RULE_LAYOUT)
        return step_by_layout(walker, &rule->layout, false);
    if (rule->kind == RULE_SIGNAL_RETURN)
        return step_out_of_signal(walker);
    return expression_step(rule->frame, &walker->memory, &walker->registers);
}

/** What a step came to: a caller to go on with, or the end of the walk. */
struct outcome {
    bool goes_on;
    enum walk_end end;
    uint64_t missing_address;
};

static inline struct outcome end_with(enum walk_end end)
{
    return (struct outcome){false, end, 0};
}

/** @layout is that by which the step failed, or NULL. */
static struct outcome end_after(const struct walker *walker, enum step_result failure,
                                const struct frame_layout *layout)
{
    if (failure == STEP_NEEDS_REGISTER && registers_has(&walker->registers, REGISTER_SP))
        return end_with(WALK_NEEDS_REGISTER);
    if (failure != STEP_UNREADABLE)
        return end_with(WALK_NO_RULE);
    const struct stack_memory *memory = &walker->memory;
    if (memory->wanted_more)
        return (struct outcome){false, WALK_NEEDS_BYTES, memory->missed_address};
    /* A frame that rests on the stack pointer leads to no other stack. */
    bool overshot =
        layout && layout->cfa_register == REGISTER_SP && !layout->loads_cfa &&
        snapshot_ends_whole_above(memory->snapshot, walker->registers.value[REGISTER_SP]);
    bool is_wild = memory->missed_address < LOWEST_STACK || memory->missed_address >= HIGHEST_STACK;
    return overshot || is_wild ? end_with(WALK_DAMAGED)
                               : (struct outcome){false, WALK_LEFT_STACK, memory->missed_address};
}

/** Check the registers that a step from @callee_sp gave, and make their frame the present one. */
static inline struct outcome enter_caller(struct walker *walker, uint64_t callee_sp, bool is_return)
{
    /* Stacks grow down, so only a change of stack excuses a caller that is not above. */
    if (walker->registers.value[REGISTER_SP] <= callee_sp &&
        ++walker->switches > MAX_STACK_SWITCHES)
        return end_with(WALK_DAMAGED);
    walker->site = find_site(walker, walker->registers.value[REGISTER_PC], is_return);
    if (!walker->site)
        return end_with(WALK_UNKNOWN_CODE);
    return (struct outcome){walker->site->rule.is_plausible, WALK_DAMAGED, 0};
}

/** A thread that was read without a stop has no frame pointer, but the code may fix its value. */
static bool infer_frame_pointer(struct walker *walker, const struct site *site)
{
    struct registers *registers = &walker->registers;
    uint64_t distance;
    if (registers_has(registers, REGISTER_FP) || !registers_has(registers, REGISTER_SP) ||
        !site->region.rules ||
        !rule_table_fp_distance(site->region.rules, site->address - site->region.bias,
                                site->is_return, &distance))
        return false;
    registers_set(registers, REGISTER_FP, registers->value[REGISTER_SP] + distance);
    walker->inferred_register = true;
    begin_hypothesis(walker);
    return true;
}

/** Likewise for the link register, in which a leaf keeps its return address. */
static bool infer_return_address(struct walker *walker, const struct site *site,
                                 const struct frame_layout *layout)
{
    struct registers *registers = &walker->registers;
    if (!HAS_LINK_REGISTER || !layout->returns_by_register || layout->cfa_register != REGISTER_SP ||
        registers_has(registers, layout->return_register) ||
        walker->unwinder->walk.frames.count > 1)
        return false;
    uint64_t address =
        leaf_find_return(&walker->unwinder->leaves, walker->map, walker->memory.snapshot,
                         site->address, registers->value[REGISTER_SP] + layout->cfa_offset);
    if (!address)
        return false;
    registers_set(registers, layout->return_register, address);
    walker->inferred_register = true;
    begin_hypothesis(walker);
    return true;
}

/** And for the stack pointer, after a step by the frame pointer that has left only a bound. */
static void infer_stack_pointer(struct walker *walker)
{
    const struct site *site = walker->site;
    struct registers *registers = &walker->registers;
    uint64_t distance;
    if (registers_has(registers, REGISTER_FP) && site->region.rules &&
        rule_table_fp_distance(site->region.rules, site->address - site->region.bias,
                               site->is_return, &distance) &&
        registers->value[REGISTER_FP] - distance >= registers->value[REGISTER_SP])
        registers_set(registers, REGISTER_SP, registers->value[REGISTER_FP] - distance);
}

static inline struct outcome step_exactly(struct walker *walker)
{
    const struct unwind_rule *rule = &walker->site->rule;
    uint64_t sp = walker->registers.value[REGISTER_SP];
    enum step_result result = step_by_rule(walker, rule);
    if (result == STEP_NEEDS_REGISTER &&
        ((rule->kind == RULE_LAYOUT && infer_return_address(walker, walker->site, &rule->layout)) ||
         infer_frame_pointer(walker, walker->site)))
        result = step_by_rule(walker, rule);
    if (result != STEP_DONE)
        return end_after(walker, result, rule->kind == RULE_LAYOUT ? &rule->layout : NULL);
    /* Hand-made stacks end with a return address of zero. */
    if (!walker->registers.value[REGISTER_PC] && !rule->interrupts && !walker->proven_frames)
        return end_with(WALK_COMPLETE);
    return enter_caller(walker, sp, !rule->interrupts);
}

/** A program's entry point clears both registers of the record, and may jump on and not call. */
static bool has_reached_root(const struct walker *walker, const struct site *site,
                             const struct frame_layout *layout)
{
    const struct registers *registers = &walker->registers;
    return site->region.rules && !layout->is_cfa_a_bound && !registers->value[REGISTER_PC] &&
           registers_has(registers, REGISTER_FP) && !registers->value[REGISTER_FP];
}

/** Step by a layout that may be wrong, and leave the registers alone if it evidently is. */
static struct outcome try_layout(struct walker *walker, const struct site *site,
                                 const struct frame_layout *layout)
{
    if (layout->cfa_register == REGISTER_FP)
        infer_frame_pointer(walker, site);
    infer_return_address(walker, site, layout);
    struct registers before = walker->registers;
    walker->memory.wanted_more = false;
    enum step_result result = step_by_layout(walker, layout, true);
    if (result != STEP_DONE) {
        struct outcome failure = end_after(walker, result, layout);
        return failure.end == WALK_DAMAGED ? end_with(WALK_NO_RULE) : failure;
    }
    uint64_t sp = before.value[REGISTER_SP];
    struct outcome outcome = {0};
    if (HAS_LINK_REGISTER && has_reached_root(walker, site, layout))
        return end_with(WALK_COMPLETE);
    /* Where a binary's code restores the stack pointer from elsewhere, it may change stacks. */
    if (walker->registers.value[REGISTER_SP] + layout->returns_by_register > sp ||
        (site->region.rules && layout != &code_arch.frame_pointer_layout))
        outcome = enter_caller(walker, sp, true);
    if (outcome.goes_on && layout->is_cfa_a_bound)
        infer_stack_pointer(walker);
    /* Any function pointer on the stack would pass for the end of a coroutine. */
    if (outcome.goes_on && !walker->site->rule.is_function_start)
        return outcome;
    walker->registers = before;
    return end_with(WALK_NO_RULE);
}

static struct outcome try_code(struct walker *walker, struct site *site)
{
    const struct code_region *region = &site->region;
    if (site->rule.awaits_inference) {
        site->rule =
            region->rules
                ? rule_table_infer(region->rules, site->address - region->bias, site->is_return)
                : rule_from_code(&walker->map->code, site->address, site->is_return);
        *site_slot(walker, site->address) = *site;
    }
    if (site->rule.kind != RULE_INFERRED)
        return end_with(WALK_NO_RULE);
    struct outcome first = try_layout(walker, site, &site->rule.layout);
    if (first.goes_on || !site->rule.has_alternatives)
        return first;
    struct layout_choice choice =
        rule_table_choice(region->rules, site->address - region->bias, site->is_return);
    for (size_t i = 1; i < choice.count; i++) {
        struct outcome outcome = try_layout(walker, site, &choice.layouts[i]);
        if (outcome.goes_on)
            return outcome;
    }
    return first;
}

/**
 * With a link register, the frame pointer nearly always leads on to the end. But unless the
 * function has set it, that walk leaves out the caller.
 */
static bool may_have_frame_record(const struct site *site)
{
    uint64_t distance;
    if (!site->region.rules)
        return site->is_return || site->rule.kind != RULE_INFERRED ||
               !site->rule.layout.returns_by_register;
    return site->is_return &&
           rule_table_fp_distance(site->region.rules, site->address - site->region.bias, true,
                                  &distance);
}

static struct outcome step_without_cfi(struct walker *walker)
{
    /* A copy, because looking up a candidate for the caller may take its place in the cache. */
    struct site site = *walker->site;
    bool is_jit = !site.region.rules;
    if (!is_jit)
        begin_hypothesis(walker);

    /* In a prologue or a leaf, the frame pointer is still the caller's, and would skip a frame. */
    bool code_first = !walker->prefers_frame_pointer &&
                      (!is_jit || !site.is_return || site.region.may_omit_frame_pointer);
    struct outcome by_code = code_first ? try_code(walker, &site) : end_with(WALK_NO_RULE);
    walker->had_choice |= by_code.goes_on;
    if (by_code.goes_on || site.rule.has_stale_fp)
        return by_code;
    if (HAS_LINK_REGISTER && !may_have_frame_record(&site))
        return code_first ? by_code : try_code(walker, &site);
    struct outcome by_pointer = try_layout(walker, &site, &code_arch.frame_pointer_layout);
    if (by_pointer.goes_on)
        return by_pointer;
    if (!code_first)
        by_code = try_code(walker, &site);
    if (by_code.goes_on || by_code.end != WALK_NO_RULE)
        return by_code;
    /* A register that is no frame pointer points anywhere, which says nothing about stacks. */
    return by_pointer.end == WALK_LEFT_STACK ? by_code : end_with(by_pointer.end);
}

/** Go on from a function that has switched stacks in a way that only its runtime can tell. */
RARE static struct outcome step_by_runtime(struct walker *walker)
{
    struct registers *registers = &walker->registers;
    const struct unwind_rule rule = walker->site->rule;
    struct runtime_caller caller =
        rule_table_hooks(walker->site->region.rules)
            ->find_caller(walker->memory.snapshot, registers, rule.marks, walker->marks);
    if (caller.kind == CALLER_NONE || caller.kind == CALLER_LOST)
        return end_with(caller.kind == CALLER_NONE ? WALK_COMPLETE : WALK_LEFT_STACK);
    begin_hypothesis(walker);
    uint64_t sp = registers->value[REGISTER_SP];
    registers->known = 0;
    registers_set(registers, REGISTER_SP, caller.sp);
    registers_set(registers, REGISTER_PC, caller.pc);
    if (caller.kind == CALLER_ABOVE && step_by_layout(walker, &rule.layout, false) != STEP_DONE)
        return end_with(WALK_LEFT_STACK);
    struct outcome outcome = enter_caller(walker, sp, true);
    if (outcome.goes_on && caller.required_marks & ~walker->site->rule.marks)
        return end_with(WALK_LEFT_STACK);
    return outcome;
}

static inline struct outcome step(struct walker *walker)
{
    switch (walker->site->rule.kind) {
    case RULE_OUTERMOST:
        return end_with(WALK_COMPLETE);
    case RULE_STACK_SWITCH:
        return end_with(WALK_LEFT_STACK);
    case RULE_RUNTIME:
        return step_by_runtime(walker);
    case RULE_NONE:
    case RULE_INFERRED:
        return step_without_cfi(walker);
    default:
        return step_exactly(walker);
    }
}

/** Put what a runtime has said of the last frame of @walk into it. */
static void take_names(struct walk *walk, const struct frame_step *offer)
{
    struct frame *last = &walk->frames.items[walk->frames.count - 1];
    if (last->kind == FRAME_JIT && offer->function_start &&
        last->address - offer->function_start < UINT32_MAX)
        last->into_function = 1 + last->address - offer->function_start;
    walk->frames.count -= offer->locations->count && !offer->keeps_frame;
    VEC_FOREACH (location, offer->locations) {
        if (walk->frames.count < UNWIND_MAX_FRAMES)
            VEC_PUSH(&walk->frames, (struct frame){offer->frame.address, offer->frame.sp,
                                                   .location = *location, .kind = FRAME_RUNTIME});
    }
}

/** Like step(), after offering the frame to the runtimes. */
__attribute__((noinline)) static struct outcome step_with_runtimes(struct walker *walker,
                                                                   struct walk *walk)
{
    struct frame_step offer = {&walker->memory, walk->frames.items[walk->frames.count - 1],
                               walker->offered++, walker->registers,
                               .locations = &walker->unwinder->locations};
    offer.locations->count = 0;
    enum step_verdict verdict = walker->map->step(walker->map->runtimes, &offer);
    take_names(walk, &offer);
    if (offer.is_guess)
        begin_hypothesis(walker);
    if (verdict == VERDICT_BY_RULES)
        return step(walker);
    if (verdict == VERDICT_ENDS)
        return end_with(offer.end);
    walker->registers = offer.registers;
    struct outcome outcome = enter_caller(walker, offer.frame.sp, verdict == VERDICT_RETURNS);
    outcome.goes_on |= offer.was_planted && walker->site && walker->switches <= MAX_STACK_SWITCHES;
    return outcome;
}

static enum walk_end walk_frames(struct walker *walker, struct walk *walk)
{
    uint64_t pc = walker->registers.value[REGISTER_PC];
    walker->site = find_site(walker, pc, walker->memory.snapshot->is_in_call);
    if (!walker->site) {
        VEC_PUSH(&walk->frames,
                 (struct frame){pc, walker->registers.value[REGISTER_SP], .kind = FRAME_UNKNOWN});
        return WALK_UNKNOWN_CODE;
    }
    while (walk->frames.count < UNWIND_MAX_FRAMES) {
        const struct site *site = walker->site;
        VEC_PUSH(&walk->frames, (struct frame){site->address,
                                               walker->registers.value[REGISTER_SP],
                                               {site->region.module},
                                               site->region.kind,
                                               site->is_return && !site->rule.was_planted});
        bool may_switch_stacks = site->rule.may_switch_stacks;
        walker->marks |= site->rule.marks;
        struct outcome outcome =
            walker->map->step ? step_with_runtimes(walker, walk) : step(walker);
        if (outcome.goes_on)
            continue;
        /* A runtime's stacks lie side by side, so a caller just beyond the copy is on another. */
        if (may_switch_stacks && outcome.end != WALK_COMPLETE)
            return WALK_LEFT_STACK;
        walk->missing_address = outcome.missing_address;
        return outcome.end;
    }
    return WALK_TOO_DEEP;
}

/** Walk from the start. Returns whether it had a choice that it could have made otherwise. */
static bool attempt_walk(struct unwinder *unwinder, const struct code_map *map,
                         const struct snapshot *snapshot, bool prefers_frame_pointer)
{
    struct walk *walk = &unwinder->walk;
    struct walker walker = {.unwinder = unwinder,
                            .map = map,
                            .memory = stack_memory_of(snapshot),
                            .registers = snapshot->registers,
                            .prefers_frame_pointer = prefers_frame_pointer};
    walk->frames.count = walk->missing_address = 0;
    bool can_start = registers_has(&walker.registers, REGISTER_PC) &&
                     registers_has(&walker.registers, REGISTER_SP);
    walk->end = can_start ? walk_frames(&walker, walk) : WALK_NEEDS_REGISTER;
    walk->used_bytes = walker.memory.used_bytes;
    walk->used_ranges = walker.memory.used_ranges;

    /* A hypothesis stands only if the walk goes on from it to the end. */
    if (walker.proven_frames && walk->end != WALK_COMPLETE && walk->end != WALK_TOO_DEEP) {
        walk->frames.count = walker.proven_frames;
        if (walk->end == WALK_DAMAGED || walk->end == WALK_UNKNOWN_CODE)
            walk->end = WALK_NO_RULE;
        if (walker.inferred_register && walk->end != WALK_NEEDS_BYTES)
            walk->end = WALK_NEEDS_REGISTER;
    }
    return walker.had_choice;
}

const struct walk *unwinder_walk(struct unwinder *unwinder, const struct code_map *map,
                                 const struct snapshot *snapshot)
{
    struct walk *walk = &unwinder->walk;
    walk->met_unknown_code = false;
    unwinder->walk_number++;
    bool had_choice = attempt_walk(unwinder, map, snapshot, false);
    if (had_choice && walk->end != WALK_COMPLETE && walk->end != WALK_NEEDS_BYTES &&
        !walk->missing_address) {
        attempt_walk(unwinder, map, snapshot, true);
        /* If both fail, the first had the better reasons for its frames. */
        if (walk->end != WALK_COMPLETE)
            attempt_walk(unwinder, map, snapshot, false);
    }
    return walk;
}

const struct finding *walk_end_reason(enum walk_end end)
{
    static const struct finding reasons[] = {
        [WALK_NEEDS_REGISTER] = {.kind = FINDING_STACK_NEEDS_REGISTER},
        [WALK_NEEDS_BYTES] = {.kind = FINDING_STACK_NEEDS_BYTES},
        [WALK_LEFT_STACK] = {.kind = FINDING_STACK_LEFT},
        [WALK_UNKNOWN_CODE] = {.kind = FINDING_STACK_UNKNOWN_CODE},
        [WALK_NO_RULE] = {.kind = FINDING_STACK_NO_RULE},
        [WALK_DAMAGED] = {.kind = FINDING_STACK_DAMAGED},
        [WALK_TOO_DEEP] = {.kind = FINDING_STACK_TOO_DEEP},
        [WALK_RUNTIME_UNREADABLE] = {.kind = FINDING_STACK_RUNTIME_UNREADABLE},
        [WALK_IN_HEAP] = {.kind = FINDING_STACK_IN_HEAP},
    };
    return end == WALK_COMPLETE ? NULL : &reasons[end];
}
