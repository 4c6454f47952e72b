/* Finding the file behind a mapping. */
#pragma once

#include "modules/mapped_binary.h"

enum file_origin {
    FILE_NOT_FOUND,
    FILE_IN_TOOL_NAMESPACE,
    FILE_IN_TARGET_ROOT,
    FILE_IN_MAP_FILES,
    FILE_IN_MEMORY,
};

/** The word for it in reports, such as "target_root"; NULL if it was not found. */
const char *file_origin_name(enum file_origin origin);

struct located_file {
    struct elf_file *file; /* NULL if it was not found */
    enum file_origin origin;
    char *path; /* what to call it, even then */
};

/**
 * Open the file behind @binary: by its path in our own mount namespace, then under the target's
 * root, then through the kernel's links, and last as a copy of what is loaded. A candidate counts
 * only if it is the very file that is mapped or, for a displaced binary, one of the same build.
 *
 * @program_path is NULL unless it is the process's program. What is copied of a displaced binary is
 * taken from *@budget_bytes. The caller owns what is returned.
 */
struct located_file locate_file(const struct mapped_binary *binary, const char *program_path,
                                uint64_t *budget_bytes);

/** Whether @file has the header of @binary and, byte for byte, its read-only segments. */
bool locate_contents_equal(const struct elf_file *file, const struct mapped_binary *binary);
