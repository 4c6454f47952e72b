#include "elf/dwarf_unit.h"

#include <dwarf.h>

#define MAX_NESTING 512
#define MAX_FUNCTIONS_PER_ADDRESS 1024

/** One pass over a unit's entries. */
struct walk {
    const struct dwarf_unit *unit;
    const void *furthest;
    Dwarf_Off trimmed_at;
    range_list *ranges;
};

void dwarf_unit_add_ranges(const struct dwarf_unit *unit, Dwarf_Die *entry, uint64_t value,
                           range_list *ranges)
{
    size_t kept = ranges->count;
    if (unit->split) {
        split_unit_add_ranges(unit->split, entry, value, ranges);
    } else {
        Dwarf_Addr base, start, end;
        ptrdiff_t next = 0;
        for (size_t i = 0;
             i < DWARF_MAX_RANGES && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;
             i++)
            ranges_add(ranges, start, end, value);
    }
    for (size_t i = kept; i < ranges->count; i++) {
        if (ranges_find(unit->code, ranges->items[i].start))
            ranges->items[kept++] = ranges->items[i];
    }
    ranges->count = kept;
}

const char *dwarf_unit_text(const struct dwarf_unit *unit, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    const char *text = dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute));
    /* libdw does not check that the last string of a section ends within it. */
    if (!text || dwarf_file_cuts_string(unit->main, text) ||
        dwarf_file_cuts_string(unit->shared, text) ||
        (unit->split && split_unit_cuts_string(unit->split, text)))
        return NULL;
    return *text ? text : NULL;
}

static bool is_type(int tag)
{
    return tag == DW_TAG_class_type || tag == DW_TAG_structure_type || tag == DW_TAG_union_type ||
           tag == DW_TAG_enumeration_type;
}

/**
 * Types are most of a C++ unit, and only declare their methods, unless they are local to a
 * function as lambdas are. Other languages define methods within them.
 */
static bool defines_methods_in_types(Dwarf_Die *unit)
{
    int language = dwarf_srclang(unit);
    return language != DW_LANG_C_plus_plus && language != DW_LANG_C_plus_plus_11 &&
           language != DW_LANG_C_plus_plus_14;
}

/** Sibling links could send a walk over the same entries again and again, so it only goes on. */
static bool moves_on(const Dwarf_Die *entry, const void **furthest)
{
    if ((uintptr_t)entry->addr <= (uintptr_t)*furthest)
        return false;
    *furthest = entry->addr;
    return true;
}

static void collect_functions(struct walk *walk, Dwarf_Die *parent, int depth, bool enters_types)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(parent, &entry))
        return;
    while (moves_on(&entry, &walk->furthest)) {
        int tag = dwarf_tag(&entry);
        Dwarf_Off offset = dwarf_dieoffset(&entry);
        if (tag == DW_TAG_subprogram)
            dwarf_unit_add_ranges(walk->unit, &entry, offset, walk->ranges);
        dwarf_sections_trim_on_the_way(walk->unit->main, offset, &walk->trimmed_at);
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if (is_code || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            (enters_types && is_type(tag)))
            collect_functions(walk, &entry, depth + 1, enters_types || is_code);
        if (dwarf_siblingof(&entry, &entry))
            return;
    }
}

void dwarf_unit_list_functions(const struct dwarf_unit *unit, range_list *functions)
{
    Dwarf_Die entry = unit->entry;
    struct walk walk = {unit, .trimmed_at = dwarf_dieoffset(&entry), .ranges = functions};
    collect_functions(&walk, &entry, 0, defines_methods_in_types(&entry));
    ranges_sort(functions);
}

static const char *function_name(const struct dwarf_unit *unit, Dwarf_Die *entry)
{
    const char *linkage = dwarf_unit_text(unit, entry, DW_AT_linkage_name);
    if (!linkage)
        linkage = dwarf_unit_text(unit, entry, DW_AT_MIPS_linkage_name);
    /* A linkage name that is not mangled is an assembler label, such as glibc's __GI_ aliases. */
    if (linkage && linkage[0] == '_' && linkage[1] && strchr("ZRD", linkage[1]))
        return linkage;
    const char *name = dwarf_unit_text(unit, entry, DW_AT_name);
    return name ? name : linkage;
}

/**
 * A discarded function keeps its offset in its section, and so may seem to lie in live code. Where
 * that can be, a symbol or else the CFI has to have a function in the same place.
 */
static bool is_live(const struct dwarf_unit *unit, const struct range *function)
{
    if (function->start >= line_table_discarded_end(unit->lines))
        return true;
    struct image_symbol symbol;
    if (image_symbol_at(unit->image, function->start, &symbol))
        return symbol.address == function->start && symbol.size == function->end - function->start;
    return cfi_function_start(image_cfi(unit->image), function->end - 1) == function->start;
}

static bool has_name_of_symbol(const struct dwarf_unit *unit, Dwarf_Die *entry, uint64_t address)
{
    struct image_symbol symbol;
    const char *name = function_name(unit, entry);
    if (!name || !image_symbol_at(unit->image, address, &symbol))
        return false;
    size_t length = strlen(name);
    return strncmp(symbol.name, name, length) == 0 && strchr(".", symbol.name[length]);
}

/** Folded functions and aliases are several at one address. The one that is shown should win. */
static bool find_function(const struct dwarf_unit *unit, const range_list *functions,
                          uint64_t address, Dwarf_Die *function_ret)
{
    Dwarf *dwarf = unit->split ? unit->split->view.dwarf : unit->main->dwarf;
    const struct range *range = NULL, *first = NULL;
    for (size_t i = 0;
         i < MAX_FUNCTIONS_PER_ADDRESS && (range = ranges_find_next(functions, address, range));
         i++) {
        Dwarf_Die entry;
        if (first && (range->start != first->start || range->end != first->end))
            break;
        if (!is_live(unit, range) || !dwarf_offdie(dwarf, range->value, &entry))
            continue;
        if (!first || has_name_of_symbol(unit, &entry, address))
            *function_ret = entry;
        first = first ?: range;
    }
    return first;
}

static bool holds(const struct walk *walk, Dwarf_Die *entry, uint64_t address)
{
    walk->ranges->count = 0;
    dwarf_unit_add_ranges(walk->unit, entry, 0, walk->ranges);
    VEC_FOREACH (range, walk->ranges) {
        if (range->start <= address && address < range->end)
            return true;
    }
    return false;
}

/** Find the inlined call directly within @scope, blocks aside, that holds @address. */
static bool find_inlined_call(struct walk *walk, Dwarf_Die *scope, uint64_t address, int depth,
                              Dwarf_Die *call_ret)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(scope, &entry))
        return false;
    while (moves_on(&entry, &walk->furthest)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine && holds(walk, &entry, address)) {
            *call_ret = entry;
            return true;
        }
        if (tag == DW_TAG_lexical_block &&
            find_inlined_call(walk, &entry, address, depth + 1, call_ret))
            return true;
        if (dwarf_siblingof(&entry, &entry))
            break;
    }
    return false;
}

static struct source_frame locate_call(const struct dwarf_unit *unit, Dwarf_Die *call)
{
    struct source_frame frame = {0};
    Dwarf_Attribute attribute;
    Dwarf_Word number;
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_file, &attribute), &number) == 0)
        frame.file = line_table_file(unit->lines, number);
    if (dwarf_formudata(dwarf_attr(call, DW_AT_call_line, &attribute), &number) == 0)
        frame.line = number;
    return frame;
}

void dwarf_unit_frames(const struct dwarf_unit *unit, const range_list *functions, uint64_t address,
                       source_frames *frames)
{
    Dwarf_Die scopes[SOURCE_MAX_FRAMES]; /* outermost first */
    size_t count = find_function(unit, functions, address, &scopes[0]);
    AUTO_VEC range_list ranges = {0};
    struct walk walk = {unit, .ranges = &ranges};
    while (count && count < ARRAY_SIZE(scopes) &&
           find_inlined_call(&walk, &scopes[count - 1], address, 0, &scopes[count]))
        count++;

    Dwarf_Attribute attribute;
    Dwarf_Word declared = 0;
    if (count)
        dwarf_formudata(dwarf_attr_integrate(&scopes[0], DW_AT_decl_line, &attribute), &declared);
    struct source_frame frame = {0};
    line_table_locate(unit->lines, address, declared, &frame);
    for (; count > 1; count--) {
        frame.function = function_name(unit, &scopes[count - 1]);
        VEC_PUSH(frames, frame);
        frame = locate_call(unit, &scopes[count - 1]);
    }
    frame.function = count ? function_name(unit, &scopes[0]) : NULL;
    VEC_PUSH(frames, frame);
}
