/* Finding the .dwo files and .dwp packages of a binary that was built with split DWARF. */
#pragma once

#include "elf/image.h"
#include "proc/root.h"

/**
 * Let @image, which is mapped from @path, find them when it needs them: in our namespace, under
 * @root and in @directories, which are borrowed. @root and @debug_path, its debug file's, may be
 * NULL.
 */
void split_files_attach(struct image *image, const char *path, const char *debug_path,
                        const struct root *root, const char *const *directories,
                        size_t directory_count);
