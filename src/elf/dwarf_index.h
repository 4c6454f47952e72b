/* Lines and inlined calls by address. Only the units that are asked about get indexed. */
#pragma once

#include "elf/image.h"
#include "elf/source_frame.h"

struct dwarf_index;

/** Open the DWARF that @image has or was given. @image is borrowed. */
struct error *dwarf_index_open(const struct image *image, struct dwarf_index **index_ret);
void dwarf_index_free(struct dwarf_index *index);
DEFINE_CLEANUP(struct dwarf_index *, dwarf_index_free)

/**
 * Append the calls at @address: the innermost inlined one first, the function that holds them last.
 * False if the DWARF says nothing of it.
 */
bool dwarf_index_frames(struct dwarf_index *index, uint64_t address, source_frames *frames);

/** Give back the memory that is cheap to fill again. */
void dwarf_index_trim(struct dwarf_index *index);
