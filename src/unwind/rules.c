#include "unwind/rules.h"

#include <dwarf.h>

#include "util/hash.h"
#include "util/vec.h"

struct rule_table {
    struct image *image;
    struct code_reader code;
    struct cfi *cfi;
    VEC(struct unwind_rule) rules;
    struct int_map positions; /* in rules, by site_key() */
};

static size_t read_image(void *image, uint64_t address, void *buffer, size_t size)
{
    return image_read(image, address, buffer, size);
}

struct rule_table *rule_table_new(struct image *image)
{
    struct rule_table *table = MEM_NEW(struct rule_table);
    table->image = image;
    table->code = (struct code_reader){read_image, image};
    table->cfi = cfi_new(image);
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
    cfi_free(table->cfi);
    free(table);
}

static uint64_t site_key(uint64_t address, bool is_return)
{
    return address << 1 | is_return;
}

/** Where CFI says that the caller's value of a register is. */
enum whereabouts {
    NOT_SAVED,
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
        return NOT_SAVED;
    if (ops[0].atom != DW_OP_call_frame_cfa || count > 2 ||
        (count == 2 && ops[1].atom != DW_OP_plus_uconst))
        return ELSEWHERE;
    *offset_ret = count == 2 ? (int64_t)ops[1].number : 0;
    return AT_OFFSET;
}

static bool compact_frame(Dwarf_Frame *frame, struct frame_layout *layout)
{
    Dwarf_Op *cfa;
    size_t count;
    int64_t offset;
    if (dwarf_frame_cfa(frame, &cfa, &count) || count != 1 || cfa->atom != DW_OP_bregx ||
        cfa->number >= REGISTER_COUNT || (int64_t)cfa->number2 != (int32_t)cfa->number2 ||
        find_register(frame, REGISTER_PC, &offset) != AT_OFFSET || offset != (int16_t)offset)
        return false;
    /* libdw 0.188 calls a callee-saved register undefined where it is unchanged. */
    *layout = (struct frame_layout){.cfa_register = cfa->number,
                                    .cfa_offset = (int32_t)cfa->number2,
                                    .return_offset = (int16_t)offset,
                                    .kept = code_arch.callee_saved};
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

static void apply_cfi(struct rule_table *table, uint64_t address, struct unwind_rule *rule)
{
    AUTO_FREE Dwarf_Frame *frame = cfi_find(table->cfi, address);
    if (!frame || dwarf_frame_info(frame, NULL, NULL, &rule->interrupts) != REGISTER_PC)
        return;
    int64_t offset;
    if (find_register(frame, REGISTER_PC, &offset) == NOT_SAVED) {
        rule->kind = RULE_OUTERMOST;
    } else if (compact_frame(frame, &rule->layout)) {
        rule->kind = RULE_LAYOUT;
    } else {
        rule->kind = RULE_EXPRESSIONS;
        rule->frame = TAKE(frame);
    }
}

uint64_t rule_table_function_start(struct rule_table *table, uint64_t address)
{
    uint64_t start = cfi_function_start(table->cfi, address);
    struct image_symbol symbol;
    if (!start && image_symbol_at(table->image, address, &symbol) && symbol.type == STT_FUNC)
        return symbol.address;
    return start;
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
    } else if (site == RETURN_ENDS_THE_STACK && is_return) {
        rule->kind = RULE_OUTERMOST;
    }
    return rule->kind != RULE_NONE;
}

static struct unwind_rule make_rule(struct rule_table *table, uint64_t address, bool is_return)
{
    struct unwind_rule rule = {0};
    if (apply_idioms(&table->code, address, is_return, &rule))
        return rule;
    /* makecontext() and its kin plant the address of a function that ends the coroutine. */
    if (!rule.is_plausible && rule_table_function_start(table, address) == address)
        return (struct unwind_rule){RULE_OUTERMOST, .is_plausible = true, .was_planted = true};

    apply_cfi(table, address - is_return, &rule);
    rule.is_plausible |= rule.kind == RULE_OUTERMOST || rule.interrupts;
    return rule;
}

struct unwind_rule rule_table_find(struct rule_table *table, uint64_t address, bool is_return)
{
    uint64_t position;
    if (!int_map_get(&table->positions, site_key(address, is_return), &position)) {
        position = table->rules.count;
        struct unwind_rule rule = make_rule(table, address, is_return);
        VEC_PUSH(&table->rules, rule);
        int_map_put(&table->positions, site_key(address, is_return), position);
    }
    return table->rules.items[position];
}
