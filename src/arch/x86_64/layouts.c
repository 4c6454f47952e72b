#include "arch/x86_64/layouts.h"

#define WORD 8
#define MAX_FRAME_BYTES (INT64_C(64) << 20)

/** Those that a call preserves come first, as they are the likeliest to be known and needed. */
static const uint8_t by_preference[] = {X86_RBP, X86_RBX, 12, 13, 14, 15, 11, 10,
                                        9,       8,       7,  6,  2,  1,  0};

static struct x86_value plus(struct x86_value value, int64_t offset)
{
    return (struct x86_value){value.origin, value.offset + offset};
}

static struct x86_value first_value(unsigned number)
{
    return (struct x86_value){number, 0};
}

static bool is_small(int64_t offset)
{
    return offset >= -MAX_FRAME_BYTES && offset <= MAX_FRAME_BYTES;
}

static bool base_on(struct frame_layout *layout, unsigned number, int64_t offset)
{
    *layout = (struct frame_layout){.cfa_register = x86_dwarf_number(number),
                                    .cfa_offset = (int32_t)offset,
                                    .return_offset = -WORD};
    return is_small(offset);
}

static bool base_on_slot(struct frame_layout *layout, unsigned number, int64_t slot, int64_t offset)
{
    bool fits = base_on(layout, number, offset) && is_small(slot);
    layout->loads_cfa = true;
    layout->cfa_slot = (int32_t)slot;
    return fits;
}

/** A function that realigns its stack keeps the old pointer in its frame or in a register. */
static bool find_entry_sp(const struct x86_path *path, struct frame_layout *layout)
{
    const struct x86_value *registers = path->state.registers, sp = registers[X86_RSP];
    const struct x86_value *at_fp = x86_path_stored(path, registers[X86_RBP]);
    if (registers[X86_RBP].origin == X86_RSP && at_fp &&
        x86_value_equal(*at_fp, first_value(X86_RBP)))
        return base_on(layout, X86_RBP, WORD - registers[X86_RBP].offset);
    if (sp.origin == X86_RSP)
        return sp.offset <= 0 && base_on(layout, X86_RSP, WORD - sp.offset);
    for (const struct x86_slot *slot = path->slots; slot < path->slots + path->slot_count; slot++) {
        if (slot->value.origin != X86_RSP)
            continue;
        for (unsigned base = X86_RSP; base <= X86_RBP; base++) {
            if (slot->address.origin == registers[base].origin)
                return base_on_slot(layout, base, slot->address.offset - registers[base].offset,
                                    WORD - slot->value.offset);
        }
    }
    for (size_t i = 0; i < ARRAY_SIZE(by_preference); i++) {
        if (registers[by_preference[i]].origin == X86_RSP)
            return base_on(layout, by_preference[i], WORD - registers[by_preference[i]].offset);
    }
    return false;
}

/** Not every write is seen, so a register that has been saved is taken to have changed. */
static void find_first_value(const struct x86_path *path, unsigned number,
                             struct frame_layout *layout)
{
    struct x86_value sp = path->state.registers[X86_RSP];
    bool is_unchanged = x86_value_equal(path->state.registers[number], first_value(number));
    for (const struct x86_slot *slot = path->slots; slot < path->slots + path->slot_count; slot++) {
        bool was_popped = is_unchanged && sp.origin == X86_RSP && slot->address.offset < sp.offset;
        if (x86_value_equal(slot->value, first_value(number)) && slot->address.origin == X86_RSP &&
            !was_popped) {
            frame_layout_save(layout, x86_dwarf_number(number), slot->address.offset - WORD);
            return;
        }
    }
    layout->kept |= (uint32_t)is_unchanged << x86_dwarf_number(number);
}

struct entry_trace x86_layout_since_entry(const struct x86_search *search)
{
    const struct x86_path *path = &search->path;
    struct x86_value sp = path->state.registers[X86_RSP], fp = path->state.registers[X86_RBP];
    struct entry_trace trace = {.has_other_sp = sp.origin != X86_RSP};
    if (fp.origin == sp.origin && fp.offset >= sp.offset && is_small(fp.offset - sp.offset)) {
        trace.has_fp_distance = true;
        trace.fp_distance = (int32_t)(fp.offset - sp.offset);
    }
    trace.has_layout = find_entry_sp(path, &trace.layout);
    for (size_t i = 0; i < ARRAY_SIZE(by_preference); i++)
        find_first_value(path, by_preference[i], &trace.layout);
    return trace;
}

/** Say where @cfa is in terms of the registers and the stack at the start of the path. */
static bool find_cfa(const struct x86_search *search, struct x86_value cfa,
                     struct frame_layout *layout)
{
    if (cfa.origin < X86_REGISTERS)
        return base_on(layout, cfa.origin, cfa.offset);
    const struct x86_value *slot = x86_search_source(search, cfa);
    return slot && (slot->origin == X86_RSP || slot->origin == X86_RBP) &&
           base_on_slot(layout, slot->origin, slot->offset, cfa.offset);
}

/** Where @value was at the start of the path, if that is at a distance from @cfa. */
static bool find_slot(const struct x86_search *search, struct x86_value value, struct x86_value cfa,
                      int64_t *offset_ret)
{
    const struct x86_value *slot = value.offset ? NULL : x86_search_source(search, value);
    if (!slot || slot->origin != cfa.origin)
        return false;
    *offset_ret = slot->offset - cfa.offset;
    return true;
}

static bool describe_exit(const struct x86_search *search, struct x86_value cfa,
                          struct x86_value return_address, struct frame_layout *layout)
{
    if (!find_cfa(search, cfa, layout))
        return false;
    for (size_t i = 0; i < ARRAY_SIZE(by_preference); i++) {
        unsigned number = by_preference[i];
        struct x86_value value = search->path.state.registers[number];
        int64_t offset;
        if (x86_value_equal(value, first_value(number)))
            layout->kept |= UINT32_C(1) << x86_dwarf_number(number);
        else if (find_slot(search, value, cfa, &offset))
            frame_layout_save(layout, x86_dwarf_number(number), offset);
    }
    if (return_address.origin < X86_REGISTERS) {
        layout->returns_by_register = true;
        layout->return_register = x86_dwarf_number(return_address.origin);
        return !return_address.offset && (cfa.origin != X86_RSP || cfa.offset >= 0);
    }
    return cfa.origin != X86_RSP || cfa.offset >= WORD;
}

static bool was_just_below(const struct x86_search *search, struct x86_value value,
                           struct x86_value cfa)
{
    int64_t offset;
    return value.origin < X86_REGISTERS ||
           (find_slot(search, value, cfa, &offset) && offset == -WORD);
}

bool x86_layout_before_return(const struct x86_search *search, struct frame_layout *layout_ret)
{
    struct x86_value sp = search->path.state.registers[X86_RSP], cfa = plus(sp, WORD);
    const struct x86_value *pushed = search->functions ? x86_path_stored(&search->path, sp) : NULL;
    if (pushed)
        return was_just_below(search, *pushed, cfa) &&
               describe_exit(search, cfa, *pushed, layout_ret);
    return describe_exit(search, cfa, first_value(X86_REGISTERS), layout_ret);
}

bool x86_layout_before_jump(const struct x86_search *search, int number,
                            struct frame_layout *layout_ret)
{
    const struct x86_value *registers = search->path.state.registers;
    return was_just_below(search, registers[number], registers[X86_RSP]) &&
           describe_exit(search, registers[X86_RSP], registers[number], layout_ret);
}
