/*
 * elf/ reads binaries, and knows nothing of processes. An image is one binary with its debug files,
 * each an elf_file. It parses their symbols and CFI when they are first asked for; dwarf_index.h
 * finds lines. All addresses are the binary's own ELF addresses.
 */
#pragma once

#include "arch/code.h"
#include "elf/cfi.h"
#include "elf/split_finder.h"
#include "elf/symbol_table.h"

struct image;

/** Parse the file @fd, which the image takes over, even on failure. */
struct error *image_open(int fd, struct image **image_ret);

/** Likewise for a file that is open already. */
struct image *image_new(struct elf_file *file);

void image_free(struct image *image);
DEFINE_CLEANUP(struct image *, image_free)

/** In hexadecimal, or NULL. */
const char *image_build_id(const struct image *image);

/** The program headers. */
const GElf_Phdr *image_segments(const struct image *image, size_t *count_ret);

/** Copy the file's bytes at @address, as far as their segment has any. Returns how many. */
size_t image_read(struct image *image, uint64_t address, void *buffer, size_t size);

/** Find a defined symbol in the dynamic or the full symbol table, or in the debug file's. */
bool image_find_symbol(struct image *image, const char *name, struct image_symbol *symbol_ret);

/** Whether it offers @name to other binaries or, if it is static, defines it. This is cheap. */
bool image_exports(struct image *image, const char *name);

/** Find the function or variable that covers @address. */
bool image_symbol_at(struct image *image, uint64_t address, struct image_symbol *symbol_ret);

/** Likewise, but settle for the nearest symbol before @address. */
bool image_symbol_before(struct image *image, uint64_t address, struct image_symbol *symbol_ret);

/** Whether the linker may have folded the functions @name and @symbol into one. */
bool image_has_peer(struct image *image, const struct image_symbol *symbol, const char *name);

/** Whether it has names for its private functions too. */
bool image_has_full_symbols(struct image *image);

const struct symbol_table *image_dynamic_symbols(struct image *image);

/** Reads as image_read() does. */
struct code_reader image_code(struct image *image);

/** How to read that code, which need not be this machine's. NULL if we cannot. */
const struct machine_code *image_machine(const struct image *image);

struct cfi *image_cfi(struct image *image);

/** Something that other code works out from an image once, and keeps with it. */
struct image_extension {
    void *(*open)(struct image *image); /* may give NULL, which is remembered too */
    void (*close)(void *data);
};

/** What @kind opened for @image, which owns it. */
void *image_extension(struct image *image, const struct image_extension *kind);

const struct elf_file *image_file(const struct image *image);

/** The separate debug file, or NULL. */
const struct elf_file *image_debug_file(const struct image *image);

/** Whichever of those two has DWARF, or NULL. */
const struct elf_file *image_dwarf_file(const struct image *image);

/** The file into which dwz moved the DWARF that several binaries share, or NULL. */
const struct elf_file *image_shared_dwarf_file(const struct image *image);

/** What finds its .dwo and .dwp files, or NULL. */
struct split_finder *image_split_finder(const struct image *image);

/** Each takes over its second argument, and may be called once. */
void image_set_debug_file(struct image *image, struct elf_file *file);
void image_set_shared_dwarf_file(struct image *image, struct elf_file *file);
void image_set_split_finder(struct image *image, struct split_finder *finder);
