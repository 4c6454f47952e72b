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

/**
 * Open the file behind @binary: by its path in our own mount namespace, then under the target's
 * root, then through the kernel's links, and last as a copy of what is loaded. A candidate counts
 * only if it is the very file that is mapped. Returns NULL if all fail.
 */
struct elf_file *locate_file(const struct mapped_binary *binary, enum file_origin *origin_ret);
