/* One open ELF file: its headers, sections and bytes. It is read, not mapped. */
#pragma once

#include <sys/stat.h>

#include "elf/headers.h"
#include "util/debug_budget.h"
#include "util/error.h"

/** No table or section larger than this is read into memory. */
#define ELF_FILE_MAX_READ_BYTES GIB

/** Up to this size one is read whatever the budget says. */
#define ELF_FILE_SMALL_BYTES (64 * KIB)

struct elf_file {
    int fd;
    Elf *elf;
    struct stat status; /* when it was opened */
    struct elf_headers headers;
    char *build_id;                /* in hexadecimal, or NULL */
    struct debug_account *account; /* borrowed; pays for what is read of it. NULL for no limits */
};

/** Parse the headers of @fd, which the file takes over, even on failure. */
struct error *elf_file_open(int fd, struct elf_file **file_ret);

/** Likewise, but just NULL on failure, and for an @fd of -1. */
struct elf_file *elf_file_try_open(int fd);

/** Accepts NULL. */
void elf_file_free(struct elf_file *file);
DEFINE_CLEANUP(struct elf_file *, elf_file_free)

/** False once other contents have been written over the file, whose tables would then mislead. */
bool elf_file_is_intact(const struct elf_file *file);

/** Copy the bytes at @offset, and return how many there were. */
size_t elf_file_read(const struct elf_file *file, uint64_t offset, void *buffer, size_t size);

/** Likewise at the ELF address @address, as far as its segment has any. */
size_t elf_file_read_address(const struct elf_file *file, uint64_t address, void *buffer,
                             size_t size);

/** The @size bytes at @offset followed by a NUL, which the caller frees, or NULL. */
void *elf_file_load(const struct elf_file *file, uint64_t offset, uint64_t size);

/** Likewise at the ELF address @address. */
void *elf_file_load_address(const struct elf_file *file, uint64_t address, uint64_t size);

/** Find the section called @name, unless its contents were stripped. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header_ret);

/** The contents of that section as stored, like elf_file_load(). */
void *elf_file_load_section(const struct elf_file *file, const char *name, size_t *size_ret);

/** Whether it has the DWARF section ".debug_@suffix", compressed or not. */
bool elf_file_has_dwarf(const struct elf_file *file, const char *suffix);

/** The value of the entry @tag of the dynamic segment, or 0. */
uint64_t elf_file_dynamic_value(const struct elf_file *file, int64_t tag);
