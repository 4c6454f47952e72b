/* The functions and inlined calls among the entries of one unit. */
#pragma once

#include "elf/image.h"
#include "elf/line_table.h"
#include "elf/split_unit.h"

/** What is needed to read a unit. All of it is borrowed. */
struct dwarf_unit {
    Dwarf_Die entry;
    const struct split_unit *split; /* if the entry is in one */
    const struct dwarf_file *main, *shared;
    struct image *image;
    const range_list *code; /* the binary's executable sections */
    struct line_table *lines;
};

/** Add the code of @entry to @ranges, without what a linker has moved to where there is none. */
void dwarf_unit_add_ranges(const struct dwarf_unit *unit, Dwarf_Die *entry, uint64_t value,
                           range_list *ranges);

/** The string that @entry or its origin has as the attribute @name, or NULL. */
const char *dwarf_unit_text(const struct dwarf_unit *unit, Dwarf_Die *entry, unsigned name);

/** Fill @functions with the unit's, each with its entry's offset, and sort them. */
void dwarf_unit_list_functions(const struct dwarf_unit *unit, range_list *functions);

/** Append the calls at @address, innermost first. There is always one, though it may be empty. */
void dwarf_unit_frames(const struct dwarf_unit *unit, const range_list *functions, uint64_t address,
                       source_frames *frames);
