#include "elf/dwarf_index.h"

#include <dwarf.h>

#include "elf/dwarf_file.h"
#include "elf/ranges.h"
#include "util/hash.h"

#define MAX_NESTING 512
#define MAX_RANGES_PER_ENTRY 65536

/** A pass over the whole of .debug_info gives back its pages whenever it has gone this far. */
#define TRIM_INTERVAL_BYTES (8 * MIB)

struct unit {
    Dwarf_Off offset; /* of its entry */
    bool is_indexed;
    range_list functions; /* each with its entry's offset */
};

struct dwarf_index {
    const struct elf_file *file;
    struct dwarf_file main, shared;
    VEC(struct unit) units;
    struct int_map unit_positions; /* by offset */
    range_list unit_ranges;        /* each with its unit's position */
    bool has_scanned_units;
    Dwarf_Off trimmed_at;
};

/** Linkers move the code that they discard to address 0 or 1, where it would cover real code. */
static void add_range(range_list *ranges, uint64_t start, uint64_t end, uint64_t value)
{
    if (start > 1)
        ranges_add(ranges, start, end, value);
}

static void add_ranges_of(Dwarf_Die *entry, uint64_t value, range_list *ranges)
{
    Dwarf_Addr base, start, end;
    ptrdiff_t next = 0;
    for (size_t i = 0;
         i < MAX_RANGES_PER_ENTRY && (next = dwarf_ranges(entry, next, &base, &start, &end)) > 0;
         i++)
        add_range(ranges, start, end, value);
}

static uint64_t find_or_add_unit(struct dwarf_index *index, Dwarf_Off offset)
{
    uint64_t position;
    if (!int_map_get(&index->unit_positions, offset, &position)) {
        position = index->units.count;
        VEC_PUSH(&index->units, (struct unit){.offset = offset});
        int_map_put(&index->unit_positions, offset, position);
    }
    return position;
}

static void trim_on_the_way(struct dwarf_index *index, Dwarf_Off offset)
{
    if (offset - index->trimmed_at >= TRIM_INTERVAL_BYTES) {
        dwarf_file_trim(&index->main);
        index->trimmed_at = offset;
    }
}

static bool next_unit(struct dwarf_index *index, Dwarf_CU **unit, Dwarf_Die *entry_ret)
{
    if (dwarf_get_units(index->main.dwarf, *unit, unit, NULL, NULL, entry_ret, NULL))
        return false;
    if (entry_ret->addr)
        trim_on_the_way(index, dwarf_dieoffset(entry_ret));
    return true;
}

static void read_address_table(struct dwarf_index *index)
{
    /* libdw would visit every unit's header anyway, without giving back the pages. */
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; next_unit(index, &unit, &entry);)
        continue;

    Dwarf_Aranges *table;
    size_t count;
    if (dwarf_getaranges(index->main.dwarf, &table, &count))
        return;
    for (size_t i = 0; i < count; i++) {
        Dwarf_Addr start;
        Dwarf_Word size;
        Dwarf_Off offset;
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset) == 0)
            add_range(&index->unit_ranges, start, start + size, find_or_add_unit(index, offset));
    }
    ranges_sort(&index->unit_ranges);
}

/** Add the units that .debug_aranges leaves out: clang and Go write none. */
static void scan_units(struct dwarf_index *index)
{
    index->has_scanned_units = true;
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; next_unit(index, &unit, &entry);) {
        uint64_t position;
        if (entry.addr && !int_map_get(&index->unit_positions, dwarf_dieoffset(&entry), &position))
            add_ranges_of(&entry, find_or_add_unit(index, dwarf_dieoffset(&entry)),
                          &index->unit_ranges);
    }
    ranges_sort(&index->unit_ranges);
}

struct error *dwarf_index_open(const struct image *image, struct dwarf_index **index_ret)
{
    AUTO(dwarf_index_freep) struct dwarf_index *index = MEM_NEW(struct dwarf_index);
    index->file = image_dwarf_file(image);
    if (!index->file)
        return error_new(ERROR_FAILURE, "there is no DWARF");
    TRY(dwarf_file_open(index->file, DWARF_FOR_LINES, &index->main));

    const struct elf_file *shared = image_shared_dwarf_file(image);
    if (shared)
        error_free(dwarf_file_open(shared, DWARF_FOR_LINES, &index->shared));
    if (index->shared.dwarf)
        dwarf_setalt(index->main.dwarf, index->shared.dwarf);
    read_address_table(index);
    *index_ret = TAKE(index);
    return NULL;
}

void dwarf_index_free(struct dwarf_index *index)
{
    if (!index)
        return;
    VEC_FOREACH (unit, &index->units)
        VEC_FREE(&unit->functions);
    VEC_FREE(&index->units);
    VEC_FREE(&index->unit_ranges);
    int_map_free(&index->unit_positions);
    dwarf_file_close(&index->main);
    dwarf_file_close(&index->shared);
    free(index);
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

static void collect_functions(struct dwarf_index *index, Dwarf_Die *parent, int depth,
                              bool enters_types, const void **furthest, range_list *functions)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(parent, &entry))
        return;
    while (moves_on(&entry, furthest)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_subprogram)
            add_ranges_of(&entry, dwarf_dieoffset(&entry), functions);
        trim_on_the_way(index, dwarf_dieoffset(&entry));
        bool is_code = tag == DW_TAG_subprogram || tag == DW_TAG_lexical_block;
        if (is_code || tag == DW_TAG_namespace || tag == DW_TAG_module ||
            (enters_types && is_type(tag)))
            collect_functions(index, &entry, depth + 1, enters_types || is_code, furthest,
                              functions);
        if (dwarf_siblingof(&entry, &entry))
            return;
    }
}

static struct unit *find_unit(struct dwarf_index *index, uint64_t address, Dwarf_Die *entry_ret)
{
    const struct range *range = ranges_find(&index->unit_ranges, address);
    if (!range && !index->has_scanned_units) {
        scan_units(index);
        range = ranges_find(&index->unit_ranges, address);
    }
    struct unit *unit = range ? &index->units.items[range->value] : NULL;
    if (!unit || !dwarf_offdie(index->main.dwarf, unit->offset, entry_ret))
        return NULL;
    if (!unit->is_indexed) {
        const void *furthest = NULL;
        index->trimmed_at = unit->offset;
        collect_functions(index, entry_ret, 0, defines_methods_in_types(entry_ret), &furthest,
                          &unit->functions);
        ranges_sort(&unit->functions);
        unit->is_indexed = true;
    }
    return unit;
}

/** Find the inlined call directly within @scope, blocks aside, that holds @address. */
static bool find_inlined_call(Dwarf_Die *scope, uint64_t address, int depth, const void **furthest,
                              Dwarf_Die *call_ret)
{
    Dwarf_Die entry;
    if (depth > MAX_NESTING || dwarf_child(scope, &entry))
        return false;
    while (moves_on(&entry, furthest)) {
        int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_inlined_subroutine && dwarf_haspc(&entry, address) > 0) {
            *call_ret = entry;
            return true;
        }
        if (tag == DW_TAG_lexical_block &&
            find_inlined_call(&entry, address, depth + 1, furthest, call_ret))
            return true;
        if (dwarf_siblingof(&entry, &entry))
            break;
    }
    return false;
}

/** libdw does not check that the last string of a section ends within it. */
static const char *checked_string(const struct dwarf_index *index, const char *text)
{
    const struct dwarf_file *files[] = {&index->main, &index->shared};
    for (size_t i = 0; text && i < ARRAY_SIZE(files); i++) {
        if (dwarf_file_cuts_string(files[i], text))
            return NULL;
    }
    return text && *text ? text : NULL;
}

static const char *read_text(const struct dwarf_index *index, Dwarf_Die *entry, unsigned name)
{
    Dwarf_Attribute attribute;
    return checked_string(index, dwarf_formstring(dwarf_attr_integrate(entry, name, &attribute)));
}

static bool read_number(Dwarf_Die *entry, unsigned name, Dwarf_Word *number_ret)
{
    Dwarf_Attribute attribute;
    return dwarf_formudata(dwarf_attr(entry, name, &attribute), number_ret) == 0;
}

static const char *function_name(const struct dwarf_index *index, Dwarf_Die *entry)
{
    const char *linkage = read_text(index, entry, DW_AT_linkage_name);
    if (!linkage)
        linkage = read_text(index, entry, DW_AT_MIPS_linkage_name);
    /* A linkage name that is not mangled is an assembler label, such as glibc's __GI_ aliases. */
    if (linkage && linkage[0] == '_' && linkage[1] && strchr("ZRD", linkage[1]))
        return linkage;
    const char *name = read_text(index, entry, DW_AT_name);
    return name ? name : linkage;
}

static void locate_call(Dwarf_Die *unit, Dwarf_Die *call, struct source_frame *frame)
{
    Dwarf_Files *files;
    Dwarf_Word number;
    if (read_number(call, DW_AT_call_file, &number) && dwarf_getsrcfiles(unit, &files, NULL) == 0)
        frame->file = dwarf_filesrc(files, number, NULL, NULL);
    if (read_number(call, DW_AT_call_line, &number))
        frame->line = number;
}

static void locate_address(Dwarf_Die *unit, uint64_t address, struct source_frame *frame)
{
    Dwarf_Line *line = dwarf_getsrc_die(unit, address);
    int number;
    if (line && dwarf_lineno(line, &number) == 0) {
        frame->file = dwarf_linesrc(line, NULL, NULL);
        frame->line = MAX(number, 0);
    }
}

bool dwarf_index_frames(struct dwarf_index *index, uint64_t address, source_frames *frames)
{
    Dwarf_Die unit_entry;
    const struct unit *unit = find_unit(index, address, &unit_entry);
    if (!unit)
        return false;

    Dwarf_Die scopes[SOURCE_MAX_FRAMES]; /* outermost first */
    const struct range *function = ranges_find(&unit->functions, address);
    size_t count = function && dwarf_offdie(index->main.dwarf, function->value, &scopes[0]);
    const void *furthest = NULL;
    while (count && count < ARRAY_SIZE(scopes) &&
           find_inlined_call(&scopes[count - 1], address, 0, &furthest, &scopes[count]))
        count++;

    size_t first = frames->count;
    const char *directory = read_text(index, &unit_entry, DW_AT_comp_dir);
    struct source_frame frame = {.directory = directory};
    locate_address(&unit_entry, address, &frame);
    for (; count > 1; count--) {
        frame.function = function_name(index, &scopes[count - 1]);
        VEC_PUSH(frames, frame);
        frame = (struct source_frame){.directory = directory};
        locate_call(&unit_entry, &scopes[count - 1], &frame);
    }
    frame.function = count ? function_name(index, &scopes[0]) : NULL;
    VEC_PUSH(frames, frame);

    if (!elf_file_is_intact(index->file))
        frames->count = first;
    return frames->count > first;
}

void dwarf_index_trim(struct dwarf_index *index)
{
    dwarf_file_trim(&index->main);
    dwarf_file_trim(&index->shared);
}
