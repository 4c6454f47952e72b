#include "elf/split_unit.h"

#include <dwarf.h>

#define ADDRESS_BYTES 8
#define MAX_COLUMNS 16
#define MAX_PROBES 4096
#define MAX_UNITS_PER_FILE 65536

/** The columns of a package's index that we use. Before DWARF 5 the last means macros. */
enum column {
    COLUMN_INFO = 1,
    COLUMN_ABBREVIATIONS = 3,
    COLUMN_STRING_OFFSETS = 6,
    COLUMN_RANGE_LISTS = 8,
};

/** One unit's row in the index: for each column, its kind and the unit's part of that section. */
struct index_row {
    uint64_t version, column_count;
    struct bytes kinds, offsets, sizes;
};

static uint64_t read_element(struct bytes array, uint64_t position, size_t size)
{
    array = section_from(array, position * size);
    return bytes_unsigned(&array, size);
}

static bool find_row(struct bytes index, uint64_t id, struct index_row *row_ret)
{
    uint64_t version = bytes_unsigned(&index, 4), columns = bytes_unsigned(&index, 4);
    uint64_t units = bytes_unsigned(&index, 4), slots = bytes_unsigned(&index, 4);
    if ((version != 2 && version != 5) || columns > MAX_COLUMNS)
        return false;
    struct bytes ids = section_take(&index, 8 * slots), rows = section_take(&index, 4 * slots);
    struct bytes kinds = section_take(&index, 4 * columns);
    struct bytes offsets = section_take(&index, 4 * columns * units);
    struct bytes sizes = section_take(&index, 4 * columns * units);
    for (uint64_t i = 0; !index.overrun && i < MIN(slots, MAX_PROBES); i++) {
        uint64_t slot = (id + i * (id >> 32 | 1)) & (slots - 1), row = read_element(rows, slot, 4);
        if (!row || row > units)
            return false;
        if (read_element(ids, slot, 8) != id)
            continue;
        uint64_t start = 4 * columns * (row - 1);
        *row_ret = (struct index_row){version, columns, kinds, section_from(offsets, start),
                                      section_from(sizes, start)};
        return true;
    }
    return false;
}

bool split_package_lists(struct bytes index, uint64_t id)
{
    struct index_row row;
    return find_row(index, id, &row);
}

static struct bytes part_of(struct bytes section, const struct index_row *row, enum column kind)
{
    for (uint64_t i = 0; i < row->column_count; i++) {
        if (read_element(row->kinds, i, 4) == kind) {
            section = section_from(section, read_element(row->offsets, i, 4));
            return section_take(&section, read_element(row->sizes, i, 4));
        }
    }
    return section_take(&section, 0);
}

/** With -fdebug-types-section, GCC gives each type a section of the same name as the code's. */
static struct bytes find_info(const struct dwarf_file *file)
{
    for (Elf_Scn *section = NULL;;) {
        struct bytes info = dwarf_sections_next(file, "info.dwo", &section), rest = info;
        size_t offset_size;
        struct bytes unit = section_take_unit(&rest, &offset_size);
        bool is_type =
            bytes_unsigned(&unit, 2) >= 5 && bytes_unsigned(&unit, 1) == DW_UT_split_type;
        if (!section || !is_type || section_size(rest))
            return info;
    }
}

/** No call here asks libdw for a unit's other half, which is when it would open a file. */
static bool find_entry(struct split_unit *unit)
{
    Dwarf_CU *next = NULL;
    for (size_t i = 0; i < MAX_UNITS_PER_FILE; i++) {
        uint64_t id;
        uint8_t address_size;
        if (dwarf_get_units(unit->view.dwarf, next, &next, NULL, NULL, NULL, NULL) ||
            dwarf_cu_info(next, &unit->version, NULL, &unit->entry, NULL, &id, &address_size,
                          &unit->offset_size))
            return false;
        if (id == unit->skeleton.id && unit->entry.addr && address_size == ADDRESS_BYTES &&
            dwarf_tag(&unit->entry) == DW_TAG_compile_unit)
            return true;
    }
    return false;
}

bool split_unit_open(const struct dwarf_file *file, const struct skeleton *skeleton,
                     struct split_unit *unit_ret)
{
    struct bytes parts[VIEW_SECTIONS] = {
        [VIEW_INFO] = find_info(file),
        [VIEW_ABBREVIATIONS] = dwarf_sections_find(file, "abbrev.dwo"),
        [VIEW_STRING_OFFSETS] = dwarf_sections_find(file, "str_offsets.dwo"),
        [VIEW_STRINGS] = dwarf_sections_find(file, "str.dwo"),
    };
    struct bytes range_lists = dwarf_sections_find(file, "rnglists.dwo");
    struct bytes index = dwarf_sections_find(file, "cu_index");
    if (section_size(index)) {
        struct index_row row;
        if (!find_row(index, skeleton->id, &row))
            return false;
        parts[VIEW_INFO] = part_of(parts[VIEW_INFO], &row, COLUMN_INFO);
        parts[VIEW_ABBREVIATIONS] = part_of(parts[VIEW_ABBREVIATIONS], &row, COLUMN_ABBREVIATIONS);
        parts[VIEW_STRING_OFFSETS] =
            part_of(parts[VIEW_STRING_OFFSETS], &row, COLUMN_STRING_OFFSETS);
        range_lists = row.version == 5 ? part_of(range_lists, &row, COLUMN_RANGE_LISTS)
                                       : section_take(&range_lists, 0);
    }
    *unit_ret = (struct split_unit){.skeleton = *skeleton,
                                    .info = parts[VIEW_INFO],
                                    .strings = parts[VIEW_STRINGS],
                                    .range_lists = range_lists};
    if (dwarf_view_open(parts, &unit_ret->view) && find_entry(unit_ret))
        return true;
    split_unit_close(unit_ret);
    return false;
}

void split_unit_close(struct split_unit *unit)
{
    dwarf_view_close(&unit->view);
}

/** The number that @attribute holds. libdw would look it up in sections that it does not have. */
static uint64_t read_raw(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    struct bytes value =
        section_from(unit->info, (uintptr_t)attribute->valp - (uintptr_t)unit->info.at);
    if (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4)
        return bytes_unsigned(&value, attribute->form - DW_FORM_addrx1 + 1);
    return attribute->form == DW_FORM_sec_offset ? bytes_unsigned(&value, unit->offset_size)
                                                 : bytes_varint(&value);
}

/** 0, as for discarded code, if there is none. */
static uint64_t address_at(const struct split_unit *unit, uint64_t position)
{
    return position <= UINT32_MAX ? read_element(unit->skeleton.addresses, position, ADDRESS_BYTES)
                                  : 0;
}

static bool is_indexed_address(const Dwarf_Attribute *attribute)
{
    return attribute->form == DW_FORM_addrx || attribute->form == DW_FORM_GNU_addr_index ||
           (attribute->form >= DW_FORM_addrx1 && attribute->form <= DW_FORM_addrx4);
}

/** Before DWARF 5: pairs of addresses, in the binary. */
static void add_pairs(const struct split_unit *unit, uint64_t offset, uint64_t value,
                      range_list *ranges)
{
    struct bytes list = section_from(unit->skeleton.ranges, offset);
    uint64_t base = unit->skeleton.base_address;
    for (size_t i = 0; i < DWARF_MAX_RANGES; i++) {
        uint64_t start = bytes_unsigned(&list, ADDRESS_BYTES);
        uint64_t end = bytes_unsigned(&list, ADDRESS_BYTES);
        if (list.overrun || (!start && !end))
            return;
        if (start == UINT64_MAX)
            base = end;
        else
            ranges_add(ranges, base + start, base + end, value);
    }
}

static struct bytes find_range_list(const struct split_unit *unit, const Dwarf_Attribute *attribute)
{
    uint64_t number = read_raw(unit, attribute);
    if (attribute->form == DW_FORM_sec_offset)
        return section_from(unit->range_lists, number);
    /* A table of offsets follows the header. GCC before 11 left both in the binary. */
    struct bytes table = section_size(unit->range_lists)
                             ? section_from(unit->range_lists, unit->offset_size == 8 ? 20 : 12)
                             : unit->skeleton.ranges;
    uint64_t offset = read_element(table, MIN(number, UINT32_MAX), unit->offset_size);
    return section_from(table, offset ?: UINT64_MAX);
}

static void add_range_list(const struct split_unit *unit, struct bytes list, uint64_t value,
                           range_list *ranges)
{
    uint64_t base = unit->skeleton.base_address;
    for (size_t i = 0; i < DWARF_MAX_RANGES; i++) {
        uint64_t kind = bytes_unsigned(&list, 1), start, end;
        if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
            return;
        if (kind == DW_RLE_offset_pair)
            start = base + bytes_varint(&list);
        else if (kind < DW_RLE_offset_pair)
            start = address_at(unit, bytes_varint(&list));
        else
            start = bytes_unsigned(&list, ADDRESS_BYTES);

        if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
            base = end = start;
        else if (kind == DW_RLE_startx_endx)
            end = address_at(unit, bytes_varint(&list));
        else if (kind == DW_RLE_start_end)
            end = bytes_unsigned(&list, ADDRESS_BYTES);
        else
            end = (kind == DW_RLE_offset_pair ? base : start) + bytes_varint(&list);
        if (!list.overrun)
            ranges_add(ranges, start, end, value);
    }
}

void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *entry, uint64_t value,
                           range_list *ranges)
{
    Dwarf_Attribute low, high, list;
    Dwarf_Word size;
    if (dwarf_attr(entry, DW_AT_low_pc, &low) && is_indexed_address(&low) &&
        dwarf_attr(entry, DW_AT_high_pc, &high)) {
        uint64_t start = address_at(unit, read_raw(unit, &low));
        if (is_indexed_address(&high))
            ranges_add(ranges, start, address_at(unit, read_raw(unit, &high)), value);
        else if (dwarf_formudata(&high, &size) == 0)
            ranges_add(ranges, start, start + size, value);
    } else if (dwarf_attr(entry, DW_AT_ranges, &list)) {
        if (unit->version < 5)
            add_pairs(unit, read_raw(unit, &list), value, ranges);
        else
            add_range_list(unit, find_range_list(unit, &list), value, ranges);
    }
}

bool split_unit_cuts_string(const struct split_unit *unit, const char *text)
{
    const struct bytes sections[] = {unit->info, unit->strings};
    for (size_t i = 0; i < ARRAY_SIZE(sections); i++) {
        size_t offset = (uintptr_t)text - (uintptr_t)sections[i].at;
        if (offset < section_size(sections[i]))
            return !memchr(text, '\0', section_size(sections[i]) - offset);
    }
    return false;
}
