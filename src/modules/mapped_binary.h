/* Recognising a binary among the mappings of a process. */
#pragma once

#include "elf/file.h"
#include "proc/maps.h"
#include "proc/pages.h"
#include "proc/root.h"

/** A process, as it was when its mappings were read. */
struct process_view {
    struct process *process;
    const struct root *root;
    const struct maps *maps;
    struct pages *pages;
};

/**
 * Copy exactly @size bytes of code that may be outside any file. Unlike process_read(), this leaves
 * the pages that a fork has shared as they are, and brings in no anonymous page that is untouched.
 */
bool process_view_read(const struct process_view *view, uint64_t address, void *buffer,
                       size_t size);

/** A binary as a process has loaded it. */
struct mapped_binary {
    const struct process_view *view;
    struct elf_headers headers; /* as they are in memory */
    uint64_t start, end, bias;  /* the file header is at the start */

    const struct mapping *source; /* one of those of its file; NULL if no part is mapped from one */
    uint64_t source_offset;       /* where it begins in that file, which may be an archive */

    bool is_displaced;    /* it is not simply a whole file that is mapped from its start */
    uint64_t fingerprint; /* then, if it lacks a build id or a file: a hash of some of its bytes */
};

/**
 * Describe the binary that starts at @first. False if that is no ELF file, is mapped as mere data,
 * has not been mapped whole yet, or is displaced.
 */
bool mapped_binary_read(const struct process_view *view, const struct mapping *first,
                        struct mapped_binary *binary_ret);

/** Likewise for a displaced one, whose file header would be at @start. */
bool mapped_binary_read_displaced(const struct process_view *view, uint64_t start,
                                  struct mapped_binary *binary_ret);

/** Whether the file with @status is the one that @binary was mapped from. */
bool mapped_binary_has_inode_of(const struct mapped_binary *binary, const struct stat *status);

/** Whether @mapping has the bytes of @segment from the file of @binary, each in its place. */
bool mapped_binary_is_backed(const struct mapped_binary *binary, const GElf_Phdr *segment,
                             const struct mapping *mapping);

/** Copy exactly @size bytes from its ELF address @address. */
bool mapped_binary_copy(const struct mapped_binary *binary, uint64_t address, void *buffer,
                        size_t size);

/** The value of the entry @tag of its dynamic segment, or 0. An address is an ELF address. */
uint64_t mapped_binary_dynamic_value(const struct mapped_binary *binary, int64_t tag);

/** glibc adds the bias to the addresses of tables in place, and others do not. This undoes it. */
void mapped_binary_restore_entry(const struct mapped_binary *binary, GElf_Dyn *entry);
