/*
 * A unit whose entries were left in a .dwo file, or gathered from there into a .dwp package. The
 * binary keeps only a *skeleton* of it, with the lines and the addresses.
 *
 * libdw joins the two only if it may open the path in the skeleton by itself, and reads packages
 * only since 0.191. So it is shown the unit alone, and the addresses are worked out here.
 */
#pragma once

#include "elf/dwarf_sections.h"
#include "elf/ranges.h"

/** No more than these are read for one entry. */
#define DWARF_MAX_RANGES 65536

struct skeleton {
    uint64_t id;
    const char *name, *directory; /* of the .dwo file; either may be NULL */
    uint64_t base_address;
    struct bytes addresses, ranges; /* the binary's sections, from where this unit's part begins */
};

/** A zeroed one is closed. */
struct split_unit {
    struct dwarf_view view;
    Dwarf_Die entry;
    struct skeleton skeleton;
    struct bytes info, strings;
    struct bytes range_lists; /* of DWARF 5, from their header on */
    uint8_t offset_size;
    Dwarf_Half version;
};

/** Whether the contents @index of a package's .debug_cu_index list the unit @id. */
bool split_package_lists(struct bytes index, uint64_t id);

/** Find the unit of @skeleton in @file, a .dwo file or a package, which must outlive @unit_ret. */
bool split_unit_open(const struct dwarf_file *file, const struct skeleton *skeleton,
                     struct split_unit *unit_ret);
void split_unit_close(struct split_unit *unit);

/** Add the code of @entry, which belongs to @unit, to @ranges. */
void split_unit_add_ranges(const struct split_unit *unit, Dwarf_Die *entry, uint64_t value,
                           range_list *ranges);

/** Whether @text, which libdw found in @unit, runs over the end of its section. */
bool split_unit_cuts_string(const struct split_unit *unit, const char *text);
