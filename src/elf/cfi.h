/* The call frame information (CFI) of one binary: .eh_frame, and failing that .debug_frame. */
#pragma once

#include <elfutils/libdw.h>

#include "elf/file.h"
#include "elf/ranges.h"

struct cfi;

/** Reads nothing yet. Borrows @file, and @debug_file, which may be NULL. */
struct cfi *cfi_new(const struct elf_file *file, const struct elf_file *debug_file);
void cfi_free(struct cfi *cfi);

/** Borrow @debug_file, which was found only later. */
void cfi_set_debug_file(struct cfi *cfi, const struct elf_file *debug_file);

/** The rules at @address, which the caller frees before @cfi, or NULL. */
Dwarf_Frame *cfi_find(struct cfi *cfi, uint64_t address);

/** Where the function that holds @address starts according to .eh_frame, or 0. */
uint64_t cfi_function_start(struct cfi *cfi, uint64_t address);

/** From the last such function before @address, which none holds, to the next. */
struct range cfi_gap_around(struct cfi *cfi, uint64_t address);

/** Whether it describes most of the binary's code. */
bool cfi_is_thorough(struct cfi *cfi);
