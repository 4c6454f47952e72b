/* Finding the separate debug file of a binary, and the file that dwz split from it. */
#pragma once

#include "elf/image.h"
#include "proc/root.h"

/** Where to look for debug files, besides the standard places. The strings are borrowed. */
struct debug_search {
    const char *const *directories;
    size_t directory_count;
    bool debuginfod;
    struct debug_budget *budget; /* for reading what is found, or NULL for no limits */
};

/** How a search went. A zeroed one found nothing. */
struct debug_origin {
    char *path;           /* of the debug file, or NULL */
    const char *found_in; /* "tool_namespace", "target_root", "debug_dir" or "debuginfod" */
    char *refused_path;   /* a file in the right place that belongs to another build, or NULL */
    char *private_path;   /* likewise one that the binary's owner may not lead us to */
};

void debug_origin_free(struct debug_origin *origin);

/**
 * Give @image, which is mapped from @path, the debug files that it lacks: by build id and by
 * .gnu_debuglink, in our namespace, under @root (which may be NULL) and in @search's directories.
 * They share the account of its file.
 */
void debug_files_attach(struct image *image, const char *path, const struct root *root,
                        const struct debug_search *search, struct debug_origin *origin);

/** For a saved profile: this machine's best file for the build @build_id of @path, or NULL. */
struct image *debug_files_open_build(const char *build_id, const char *path,
                                     const struct debug_search *search,
                                     struct debug_origin *origin);

/** Open @path of ours if it is an ELF file of the build @build_id. */
struct elf_file *debug_files_open_path(const char *path, const char *build_id);

/** The build id of the dwz file that @image needs and lacks, which the caller frees, or NULL. */
char *debug_files_missing_shared_id(const struct image *image);
