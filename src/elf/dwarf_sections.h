/* The bytes of DWARF sections, for what libdw cannot do by itself. */
#pragma once

#include "elf/dwarf_file.h"
#include "util/bytes.h"

/**
 * The contents of the next section of @file that is called ".debug_@suffix", or none. *@section is
 * NULL at first, and again after the last.
 */
struct bytes dwarf_sections_next(const struct dwarf_file *file, const char *suffix,
                                 Elf_Scn **section);

static inline struct bytes dwarf_sections_find(const struct dwarf_file *file, const char *suffix)
{
    return dwarf_sections_next(file, suffix, &(Elf_Scn *){NULL});
}

/** In a long pass over .debug_info that has come to @offset, give back its pages now and then. */
static inline void dwarf_sections_trim_on_the_way(const struct dwarf_file *file, Dwarf_Off offset,
                                                  Dwarf_Off *trimmed_at)
{
    if (offset - *trimmed_at >= 8 * MIB) {
        dwarf_file_trim(file);
        *trimmed_at = offset;
    }
}

static inline size_t section_size(struct bytes section)
{
    return section.end - section.at;
}

/** A reader of @section from @offset on. */
static inline struct bytes section_from(struct bytes section, uint64_t offset)
{
    bytes_skip(&section, offset);
    return section;
}

/** Take the next @size bytes off @section. Both are overrun if there are fewer. */
static inline struct bytes section_take(struct bytes *section, uint64_t size)
{
    const uint8_t *start = section->at;
    return bytes_skip(section, size) ? (struct bytes){start, section->at, section->overrun}
                                     : *section;
}

/** Take a unit, which starts with its length. Stores how wide its offsets are. */
static inline struct bytes section_take_unit(struct bytes *section, size_t *offset_size_ret)
{
    uint64_t length = bytes_unsigned(section, 4);
    *offset_size_ret = length == UINT32_MAX ? 8 : 4;
    return section_take(section, length == UINT32_MAX ? bytes_unsigned(section, 8) : length);
}

enum view_section {
    VIEW_INFO,
    VIEW_ABBREVIATIONS,
    VIEW_STRING_OFFSETS,
    VIEW_STRINGS,
    VIEW_SECTIONS,
};

/** Parts of sections, which libdw takes for a whole .dwo file. */
struct dwarf_view {
    Dwarf *dwarf;
    Elf *elf;
    void *headers;
};

/** Nothing is copied, so @sections must outlive @view_ret. Close that even on failure. */
bool dwarf_view_open(const struct bytes sections[VIEW_SECTIONS], struct dwarf_view *view_ret);
void dwarf_view_close(struct dwarf_view *view);
