/* Finding the file behind a mapping. */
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

/**
 * Open the file behind @binary: by its path in our own mount namespace, then under the target's
 * root, then through the kernel's links, and last as a copy of what is loaded. A candidate counts
 * only if it is the very file that is mapped. Returns NULL if all fail.
 */
struct elf_file *locate_file(const struct mapped_binary *binary, const char **found_in_ret);
