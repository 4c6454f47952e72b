/*
 * Lines and inlined calls by address. The index finds the unit; line_table.h reads its lines and
 * dwarf_unit.h its entries, which split_dwarf.h may have to fetch from another file first. Only the
 * units that are asked about are read.
 */
#pragma once

#include "elf/image.h"
#include "elf/source_frame.h"

struct dwarf_index;

/** Open the DWARF that @image has or was given. @image is borrowed. */
struct error *dwarf_index_open(struct image *image, struct dwarf_index **index_ret);
void dwarf_index_free(struct dwarf_index *index);
DEFINE_CLEANUP(struct dwarf_index *, dwarf_index_free)

/**
 * Append the calls at @address: the innermost inlined one first, the function that holds them last.
 * False if the DWARF says nothing of it. Their strings last until the next call.
 */
bool dwarf_index_frames(struct dwarf_index *index, uint64_t address, source_frames *frames);

/** Why a unit that was asked about lacks its inlined calls, which are in another file, or NULL. */
const struct error *dwarf_index_split_error(const struct dwarf_index *index);

/** Ask about the first such unit, if there is one. */
void dwarf_index_try_split_unit(struct dwarf_index *index);

/** Give back the memory that is cheap to fill again. */
void dwarf_index_trim(struct dwarf_index *index);
