#include "elf/dwarf_index.h"

#include <dwarf.h>

#include "elf/dwarf_unit.h"
#include "elf/split_dwarf.h"
#include "util/hash.h"

/** So many units are asked about one address. The others that claim it lost their code. */
#define MAX_UNITS_PER_ADDRESS 256

struct unit {
    struct line_table *lines; /* NULL until the unit is first asked */
    bool is_indexed, is_indexed_from_split;
    range_list functions; /* each with its entry's offset */
};

struct dwarf_index {
    struct image *image;
    const struct elf_file *file;
    struct dwarf_file main, shared;
    struct split_dwarf *split;

    VEC(struct unit) units;
    struct int_map unit_positions; /* by the offset of their entry */
    range_list unit_ranges;        /* each with that offset, so the linker's first choice wins */
    bool has_scanned_units;
    Dwarf_Off trimmed_at;

    struct line_sections line_sections;
    VEC(struct line_table *) line_tables;
    struct int_map line_tables_by_offset;
};

static struct unit *find_or_add_unit(struct dwarf_index *index, Dwarf_Off offset)
{
    uint64_t position;
    if (!int_map_get(&index->unit_positions, offset, &position)) {
        position = index->units.count;
        VEC_PUSH(&index->units, (struct unit){0});
        int_map_put(&index->unit_positions, offset, position);
    }
    return &index->units.items[position];
}

static struct dwarf_unit describe_unit(struct dwarf_index *index, const Dwarf_Die *entry)
{
    return (struct dwarf_unit){.entry = *entry,
                               .main = &index->main,
                               .shared = &index->shared,
                               .image = index->image,
                               .code = &index->line_sections.code};
}

static bool next_unit(struct dwarf_index *index, Dwarf_CU **unit, Dwarf_Die *entry_ret)
{
    /* Asked for the last result, libdw would open the .dwo file that a skeleton names. */
    if (dwarf_get_units(index->main.dwarf, *unit, unit, NULL, NULL, entry_ret, NULL))
        return false;
    if (entry_ret->addr)
        dwarf_sections_trim_on_the_way(&index->main, dwarf_dieoffset(entry_ret),
                                       &index->trimmed_at);
    return true;
}

/** Linkers move the code that they discard to 0, 1 or -1, which no such section holds. */
static void list_code_sections(const struct elf_file *file, range_list *code)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
        GElf_Shdr header;
        if (gelf_getshdr(section, &header) && header.sh_flags & SHF_EXECINSTR && header.sh_addr > 1)
            ranges_add(code, header.sh_addr, header.sh_addr + header.sh_size, 0);
    }
    ranges_sort(code);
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
        if (dwarf_getarangeinfo(dwarf_onearange(table, i), &start, &size, &offset))
            continue;
        find_or_add_unit(index, offset);
        if (ranges_find(&index->line_sections.code, start))
            ranges_add(&index->unit_ranges, start, start + size, offset);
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
        if (!entry.addr || int_map_get(&index->unit_positions, dwarf_dieoffset(&entry), &position))
            continue;
        struct dwarf_unit described = describe_unit(index, &entry);
        dwarf_unit_add_ranges(&described, &entry, dwarf_dieoffset(&entry), &index->unit_ranges);
    }
    ranges_sort(&index->unit_ranges);
}

struct error *dwarf_index_open(struct image *image, struct dwarf_index **index_ret)
{
    AUTO(dwarf_index_freep) struct dwarf_index *index = MEM_NEW(struct dwarf_index);
    index->image = image;
    index->file = image_dwarf_file(image);
    if (!index->file)
        return error_new(ERROR_FAILURE, "there is no DWARF");
    TRY(dwarf_file_open(index->file, DWARF_FOR_LINES, &index->main));

    const struct elf_file *shared = image_shared_dwarf_file(image);
    if (shared)
        error_free(dwarf_file_open(shared, DWARF_FOR_LINES, &index->shared));
    if (index->shared.dwarf)
        dwarf_setalt(index->main.dwarf, index->shared.dwarf);
    index->split = split_dwarf_new(&index->main, image_split_finder(image));
    index->line_sections = (struct line_sections){
        .image = image,
        .lines = dwarf_sections_find(&index->main, "line"),
        .strings = dwarf_sections_find(&index->main, "str"),
        .line_strings = dwarf_sections_find(&index->main, "line_str"),
    };
    list_code_sections(index->file, &index->line_sections.code);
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
    VEC_FOREACH (table, &index->line_tables)
        line_table_free(*table);
    VEC_FREE(&index->line_tables);
    int_map_free(&index->line_tables_by_offset);
    VEC_FREE(&index->line_sections.code);
    split_dwarf_free(index->split);
    dwarf_file_close(&index->main);
    dwarf_file_close(&index->shared);
    free(index);
}

static struct line_table *get_lines(struct dwarf_index *index, struct dwarf_unit *unit)
{
    Dwarf_Attribute attribute;
    Dwarf_Word offset;
    if (dwarf_formudata(dwarf_attr(&unit->entry, DW_AT_stmt_list, &attribute), &offset))
        offset = UINT64_MAX;
    struct line_table *table = int_map_pointer(&index->line_tables_by_offset, offset);
    if (!table) {
        table = line_table_read(&index->line_sections, offset,
                                dwarf_unit_text(unit, &unit->entry, DW_AT_comp_dir));
        VEC_PUSH(&index->line_tables, table);
        int_map_put(&index->line_tables_by_offset, offset, (uintptr_t)table);
    }
    return table;
}

/**
 * The ranges of discarded code may keep their offsets, and claim the code of other units. Only its
 * line table tells whether a unit really has @address. One without discarded code is believed.
 */
static struct unit *find_unit(struct dwarf_index *index, uint64_t address,
                              struct dwarf_unit *described_ret)
{
    const struct range *range = NULL;
    for (size_t i = 0; i < MAX_UNITS_PER_ADDRESS &&
                       (range = ranges_find_next(&index->unit_ranges, address, range));
         i++) {
        Dwarf_Die entry;
        if (!dwarf_offdie(index->main.dwarf, range->value, &entry))
            continue;
        struct unit *unit = find_or_add_unit(index, range->value);
        *described_ret = describe_unit(index, &entry);
        if (!unit->lines)
            unit->lines = get_lines(index, described_ret);
        described_ret->lines = unit->lines;
        if (address >= line_table_discarded_end(unit->lines) ||
            line_table_covers(unit->lines, address))
            return unit;
    }
    return NULL;
}

bool dwarf_index_frames(struct dwarf_index *index, uint64_t address, source_frames *frames)
{
    struct dwarf_unit described;
    struct unit *unit = find_unit(index, address, &described);
    if (!unit && !index->has_scanned_units) {
        scan_units(index);
        unit = find_unit(index, address, &described);
    }
    if (!unit)
        return false;

    const char *directory = dwarf_unit_text(&described, &described.entry, DW_AT_comp_dir);
    if (split_dwarf_is_skeleton(&described.entry))
        described.split = split_dwarf_unit(index->split, &described.entry);
    if (described.split)
        described.entry = described.split->entry;
    if (!unit->is_indexed || unit->is_indexed_from_split != (bool)described.split) {
        unit->functions.count = 0;
        dwarf_unit_list_functions(&described, &unit->functions);
        unit->is_indexed = true;
        unit->is_indexed_from_split = described.split;
    }

    size_t first = frames->count;
    dwarf_unit_frames(&described, &unit->functions, address, frames);
    for (size_t i = first; i < frames->count; i++)
        frames->items[i].directory = directory;
    if (!elf_file_is_intact(index->file) ||
        (described.split && !split_dwarf_is_intact(index->split)))
        frames->count = first;
    return frames->count > first;
}

void dwarf_index_try_split_unit(struct dwarf_index *index)
{
    Dwarf_Die entry;
    for (Dwarf_CU *unit = NULL; next_unit(index, &unit, &entry);) {
        /* Those without lines stand for clang's modules, and have no code. */
        if (entry.addr && split_dwarf_is_skeleton(&entry) &&
            dwarf_hasattr(&entry, DW_AT_stmt_list)) {
            split_dwarf_unit(index->split, &entry);
            return;
        }
    }
}

const struct error *dwarf_index_split_error(const struct dwarf_index *index)
{
    return split_dwarf_error(index->split);
}

void dwarf_index_trim(struct dwarf_index *index)
{
    dwarf_file_trim(&index->main);
    dwarf_file_trim(&index->shared);
    split_dwarf_trim(index->split);
}
