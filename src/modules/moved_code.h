/*
 * Code that is at a binary's addresses but not mapped from its file. Mostly it is the same code,
 * moved onto huge pages. Where it is other code, it must not get the binary's names.
 */
#pragma once

#include "elf/ranges.h"
#include "modules/mapped_binary.h"

/** A hash of the mappings that hold such code of @binary, or 0 if there are none. */
uint64_t moved_code_signature(const struct mapped_binary *binary);

/**
 * Add to @foreign the addresses where that code is not what @file has. What is compared is taken
 * from *@budget_bytes. Of much code, evenly spread pieces stand for the rest; with no budget left,
 * it all counts as foreign.
 */
void moved_code_compare(const struct mapped_binary *binary, const struct elf_file *file,
                        uint64_t *budget_bytes, range_list *foreign);

enum code_likeness {
    CODE_UNCOMPARED, /* it cannot be read, or the file has no constant code there */
    CODE_ALIKE,
    CODE_FOREIGN,
};

/** Compare the page of code that holds @address with that of @file, loaded with @bias. */
enum code_likeness moved_code_compare_page(const struct process_view *view,
                                           const struct elf_file *file, uint64_t bias,
                                           uint64_t address);
