#include "unwind/rules.h"

#include <dwarf.h>

#include "elf/functions.h"
#include "util/hash.h"
#include "util/vec.h"

/** The code at a program's entry point calls into libc within so many bytes. */
#define MAX_ENTRY_POINT_BYTES 96

#define NO_DISTANCE UINT64_MAX

struct rule_table {
    struct image *image;
    const struct unwind_hooks *hooks;
    struct code_reader code;

    VEC(struct unwind_rule) rules;
    struct int_map positions;    /* in rules, by site_key() */
    struct int_map fp_distances; /* by site_key() */
    VEC(struct layout_choice) choices;
    struct int_map choice_positions; /* by site_key() */
};

struct rule_table *rule_table_new(struct image *image, const struct unwind_hooks *hooks)
{
    struct rule_table *table = MEM_NEW(struct rule_table);
    table->image = image;
    table->hooks = hooks;
    table->code = image_code(image);
    return table;
}

void rule_table_free(struct rule_table *table)
{
    if (!table)
        return;
    VEC_FOREACH (rule, &table->rules) {
        if (rule->kind == RULE_EXPRESSIONS)
            free(rule->frame);
    }
    VEC_FREE(&table->rules);
    int_map_free(&table->positions);
    int_map_free(&table->fp_distances);
    VEC_FREE(&table->choices);
    int_map_free(&table->choice_positions);
    free(table);
}

const struct unwind_hooks *rule_table_hooks(const struct rule_table *table)
{
    return table->hooks;
}

const struct code_reader *rule_table_code(const struct rule_table *table)
{
    return &table->code;
}

bool rule_table_rules_out_call(struct rule_table *table, uint64_t address, unsigned null_arguments)
{
    return table->hooks && table->hooks->rules_out_call(table->image, address, null_arguments);
}

static uint64_t site_key(uint64_t address, bool is_return)
{
    return address << 1 | is_return;
}

/** Where CFI says that the caller's value of a register is. */
enum whereabouts {
    UNDEFINED,
    UNCHANGED,
    AT_OFFSET,
    ELSEWHERE,
};

static enum whereabouts find_register(Dwarf_Frame *frame, unsigned number, int64_t *offset_ret)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    if (dwarf_frame_register(frame, (int)number, storage, &ops, &count))
        return ELSEWHERE;
    if (!count)
        return ops ? UNDEFINED : UNCHANGED;
    if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
        (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return ELSEWHERE;
    *offset_ret = count == 2 ? (int64_t)ops[1].number : 0;
    return AT_OFFSET;
}

static bool compact_frame(Dwarf_Frame *frame, unsigned column, struct frame_layout *layout)
{
    Dwarf_Op *cfa;
    size_t count;
    int64_t offset = 0;
    enum whereabouts return_address = find_register(frame, column, &offset);
    if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= REGISTER_COUNT || (int64_t)cfa->number2 != (int32_t)cfa->number2 ||
        return_address == ELSEWHERE || offset != (int32_t)offset)
        return false;
    int64_t unused;
    if (find_register(frame, REGISTER_SP, &unused) == AT_OFFSET)
        return false;
    /* libdw 0.188 calls a callee-saved register undefined where it is unchanged. */
    *layout = (struct frame_layout){.cfa_register = cfa->number,
                                    .cfa_offset = (int32_t)cfa->number2,
                                    .return_offset = (int32_t)offset,
                                    .kept = code_arch.callee_saved,
                                    .returns_by_register = return_address != AT_OFFSET,
                                    .return_register = column};
    for (unsigned number = 0; number < REGISTER_COUNT; number++) {
        if (!(code_arch.callee_saved >> number & 1))
            continue;
        enum whereabouts where = find_register(frame, number, &offset);
        if (where == ELSEWHERE ||
            (where == AT_OFFSET && !frame_layout_save(layout, number, offset)))
            return false;
    }
    return true;
}

/**
 * Whether the caller's pc is worked out from the frame's own. Such code is jumped to, and jumps
 * back to no return address: older glibc waits for a contended lock in it.
 */
static bool jumps_back(Dwarf_Frame *frame)
{
    Dwarf_Op storage[3], *ops;
    size_t count;
    return !dwarf_frame_register(frame, REGISTER_PC, storage, &ops, &count) && count > 1 &&
           ops[count - 1].atom == DW_OP_stack_value &&
           ops[ops[0].atom == DW_OP_call_frame_cfa].atom == DW_OP_breg0 + REGISTER_PC;
}

static void apply_cfi(struct rule_table *table, uint64_t address, struct unwind_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = cfi_find(image_cfi(table->image), address);
    if (!frame)
        return;
    unsigned column = dwarf_frame_info(frame, NULL, NULL, &rule->interrupts);
    if (HAS_LINK_REGISTER ? column > REGISTER_RETURN : column != REGISTER_RETURN)
        return;
    /* A column of the code's own choice is undefined until a rule for it says otherwise. */
    int64_t offset;
    enum whereabouts where = find_register(frame, column, &offset);
    if (column == REGISTER_RETURN &&
        (where == UNDEFINED || (where == UNCHANGED && !HAS_LINK_REGISTER))) {
        rule->kind = RULE_OUTERMOST;
    } else if (compact_frame(frame, column, &rule->layout)) {
        rule->kind = RULE_LAYOUT;
    } else {
        rule->kind = RULE_EXPRESSIONS;
        rule->interrupts |= jumps_back(frame);
        rule->frame = TAKE(frame);
    }
}

static uint64_t runtime_function_start(const struct rule_table *table, uint64_t address)
{
    return table->hooks ? table->hooks->function_start(table->image, address) : 0;
}

uint64_t rule_table_function_start(struct rule_table *table, uint64_t address)
{
    return runtime_function_start(table, address) ?: functions_start(table->image, address);
}

static uint64_t function_start(void *table, uint64_t address)
{
    return rule_table_function_start(table, address);
}

/** Only tables count here: after each jump or return, stray bytes would pass for a function. */
static bool starts_function(struct rule_table *table, uint64_t address)
{
    return address == (runtime_function_start(table, address)
                           ?: functions_declared_start(table->image, address));
}

/** Settle what the bytes at @address decide by themselves. Returns whether that is everything. */
static bool apply_idioms(const struct code_reader *code, uint64_t address, bool is_return,
                         struct unwind_rule *rule)
{
    enum return_site site = code_arch.classify_return(code, address);
    rule->is_plausible = !is_return || site != RETURN_IMPLAUSIBLE;
    if (site == RETURN_FROM_SIGNAL) {
        rule->kind = RULE_SIGNAL_RETURN;
        rule->was_planted = rule->interrupts = true;
    } else if (is_return && (site == RETURN_ENDS_THREAD || site == RETURN_ENDS_COROUTINE)) {
        rule->kind = RULE_OUTERMOST;
        rule->was_planted = site == RETURN_ENDS_COROUTINE;
    }
    return rule->kind != RULE_NONE;
}

static bool is_in_entry_point(struct rule_table *table, uint64_t address)
{
    uint64_t entry = image_file(table->image)->headers.file.e_entry;
    struct entry_trace trace;
    if (!entry || address - entry > MAX_ENTRY_POINT_BYTES ||
        !code_arch.trace_from_entry(&table->code, entry, address, &trace))
        return false;
    /* Unlike a function, that code calls with no frame, or after aligning the stack for good. */
    return !trace.has_layout || trace.layout.loads_cfa || trace.layout.returns_by_register ||
           (trace.layout.cfa_register != REGISTER_SP && trace.layout.cfa_register != REGISTER_FP) ||
           trace.layout.cfa_offset == code_arch.entry_layout.cfa_offset;
}

static void infer_from_code(struct rule_table *table, uint64_t address, bool is_return,
                            struct unwind_rule *rule)
{
    rule->awaits_inference = false;
    AUTO_DEBUG_TASK task = debug_task_begin(image_file(table->image)->account, DEBUG_TABLES);
    if (!debug_task_may_take(&task, 0))
        return;
    struct layout_choice choice = code_arch.trace_frame(
        &table->code, &(struct function_finder){function_start, table}, address, is_return);
    if (!choice.count)
        return;
    rule->kind = RULE_INFERRED;
    rule->layout = choice.layouts[0];
    rule->has_alternatives = choice.count > 1;
    if (rule->has_alternatives) {
        int_map_put(&table->choice_positions, site_key(address, is_return), table->choices.count);
        VEC_PUSH(&table->choices, choice);
    }
}

struct layout_choice rule_table_choice(const struct rule_table *table, uint64_t address,
                                       bool is_return)
{
    uint64_t position;
    return int_map_get(&table->choice_positions, site_key(address, is_return), &position)
               ? table->choices.items[position]
               : (struct layout_choice){0};
}

/** The CFI of a switch of contexts, such as glibc's, often says no more than that it has no frame.
 */
static bool has_left_its_stack(struct rule_table *table, uint64_t address,
                               const struct unwind_rule *rule)
{
    if (rule->kind != RULE_LAYOUT || rule->layout.cfa_register != REGISTER_SP ||
        rule->layout.cfa_offset != code_arch.entry_layout.cfa_offset)
        return false;
    uint64_t start = cfi_function_start(image_cfi(table->image), address);
    struct entry_trace trace;
    return start && code_arch.may_replace_sp(&table->code, start, address) &&
           code_arch.trace_from_entry(&table->code, start, address, &trace) && trace.has_other_sp;
}

/** Failing all else: a context is saved by a call, whose return address is still below it. */
static void infer_in_switch(struct rule_table *table, uint64_t address, struct unwind_rule *rule)
{
    rule->kind = RULE_NONE;
    infer_from_code(table, address, false, rule);
    rule->may_switch_stacks = rule->has_stale_fp = true;
    if (rule->kind != RULE_NONE || HAS_LINK_REGISTER)
        return;
    rule->kind = RULE_INFERRED;
    rule->layout = (struct frame_layout){.cfa_register = REGISTER_SP,
                                         .return_offset = code_arch.entry_layout.return_offset};
}

static struct unwind_rule make_rule(struct rule_table *table, uint64_t address, bool is_return)
{
    struct unwind_rule rule = {0};
    if (apply_idioms(&table->code, address, is_return, &rule) ||
        (table->hooks && table->hooks->find_rule(table->image, address, is_return, &rule)))
        return rule;
    /* Coroutine libraries plant the address of a function that ends the coroutine. */
    if (!rule.is_plausible && starts_function(table, address))
        return (struct unwind_rule){RULE_OUTERMOST, .is_plausible = true, .was_planted = true,
                                    .is_function_start = true};

    apply_cfi(table, address - is_return, &rule);
    rule.is_plausible |= rule.kind == RULE_OUTERMOST || rule.interrupts;
    rule.awaits_inference = rule.kind == RULE_NONE && rule.is_plausible;
    if (rule.awaits_inference && is_return && is_in_entry_point(table, address))
        return (struct unwind_rule){RULE_OUTERMOST, .is_plausible = true};
    if (!is_return && has_left_its_stack(table, address, &rule))
        infer_in_switch(table, address, &rule);
    else if (!is_return && rule.kind == RULE_LAYOUT && code_arch.correct_layout)
        code_arch.correct_layout(&table->code, address, &rule.layout);
    return rule;
}

static struct unwind_rule *find_rule(struct rule_table *table, uint64_t address, bool is_return)
{
    uint64_t position;
    if (!int_map_get(&table->positions, site_key(address, is_return), &position)) {
        position = table->rules.count;
        struct unwind_rule rule = make_rule(table, address, is_return);
        VEC_PUSH(&table->rules, rule);
        int_map_put(&table->positions, site_key(address, is_return), position);
    }
    return &table->rules.items[position];
}

struct unwind_rule rule_table_find(struct rule_table *table, uint64_t address, bool is_return)
{
    return *find_rule(table, address, is_return);
}

struct unwind_rule rule_table_infer(struct rule_table *table, uint64_t address, bool is_return)
{
    struct unwind_rule *rule = find_rule(table, address, is_return);
    if (rule->awaits_inference)
        infer_from_code(table, address, is_return, rule);
    return *rule;
}

static uint64_t measure_fp_distance(struct rule_table *table, uint64_t address, bool is_return)
{
    const struct code_reader *code = &table->code;
    uint64_t start = function_start(table, address - is_return);
    struct entry_trace trace = {0};
    bool reached = start && code_arch.trace_from_entry(code, start, address, &trace);
    if (reached && trace.has_fp_distance)
        return trace.fp_distance;

    /* No path leads into a switch's case or a cold part, but its way out may give the size. */
    struct frame_layout layout;
    if (code_arch.trace_to_return(code, address, is_return, &layout) &&
        layout.cfa_register == REGISTER_SP &&
        (!HAS_LINK_REGISTER || (layout.saved_count && !layout.returns_by_register))) {
        /* The frame pointer is saved just below the return address, and points there. */
        int64_t distance =
            (int64_t)layout.cfa_offset + layout.return_offset - (int)sizeof(uint64_t);
        if (distance >= 0)
            return distance;
    }

    bool traced = start && !reached && code_arch.trace_prologue(code, start, &trace);
    return traced && trace.has_fp_distance ? (uint64_t)trace.fp_distance : NO_DISTANCE;
}

bool rule_table_fp_distance(struct rule_table *table, uint64_t address, bool is_return,
                            uint64_t *distance_ret)
{
    if (!int_map_get(&table->fp_distances, site_key(address, is_return), distance_ret)) {
        *distance_ret = measure_fp_distance(table, address, is_return);
        int_map_put(&table->fp_distances, site_key(address, is_return), *distance_ret);
    }
    return *distance_ret != NO_DISTANCE;
}

struct unwind_rule rule_from_code(const struct code_reader *code, uint64_t address, bool is_return)
{
    struct unwind_rule rule = {.is_plausible = true};
    if (code_arch.trace_to_return(code, address, is_return, &rule.layout))
        rule.kind = RULE_INFERRED;
    return rule;
}
