/* Recognising a binary among the mappings of a process. */
#pragma once

#include "elf/file.h"
#include "proc/maps.h"
#include "proc/root.h"

/** A binary as a process has loaded it. */
struct mapped_binary {
    struct process *process;
    const struct root *root;
    const struct maps *maps;
    const struct mapping *first; /* holds the file header */
    struct elf_headers headers;  /* as they are in memory */
    uint64_t bias, end;
};

/**
 * Describe the binary that starts at @first. False if that is no ELF file, is mapped as mere data,
 * or has not been mapped whole yet.
 */
bool mapped_binary_read(struct process *process, const struct root *root, const struct maps *maps,
                        const struct mapping *first, struct mapped_binary *binary_ret);

/** Whether @file has the device and inode that @binary was mapped from. */
bool mapped_binary_has_inode_of(const struct mapped_binary *binary, const struct elf_file *file);
