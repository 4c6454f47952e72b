/* The split units of one binary, and the files that are open for them. */
#pragma once

#include "elf/split_finder.h"
#include "elf/split_unit.h"

struct split_dwarf;

/** For the DWARF @binary. Both are borrowed, and without a @finder every file is missing. */
struct split_dwarf *split_dwarf_new(const struct dwarf_file *binary, struct split_finder *finder);
void split_dwarf_free(struct split_dwarf *split);

/** Whether the unit whose entry is @entry is a skeleton. */
bool split_dwarf_is_skeleton(Dwarf_Die *entry);

/** The other half of the skeleton @entry, or NULL. It lasts until the next call. */
const struct split_unit *split_dwarf_unit(struct split_dwarf *split, Dwarf_Die *entry);

/** False if the file of the unit that was last given has been overwritten. */
bool split_dwarf_is_intact(const struct split_dwarf *split);

/** Why inlined calls are missing from some unit that was asked for, or NULL. */
const struct error *split_dwarf_error(const struct split_dwarf *split);

/** Give back the memory that is cheap to fill again. */
void split_dwarf_trim(struct split_dwarf *split);
