/* The binaries that a process has mapped, each opened on first sight. */
#pragma once

#include "elf/image.h"
#include "target/maps.h"

/** Where to look for debug files, besides the standard places. The strings are borrowed. */
struct debug_search {
    const char *const *directories;
    size_t directory_count;
    bool debuginfod;
};

/** One binary, shared by all the processes that map it. */
struct module {
    uint32_t id; /* counts from 0 within its cache */
    char *path;
    char *build_id;       /* in hexadecimal, or NULL */
    const char *found_in; /* "tool_namespace", "target_root", "map_files", "memory" or NULL */
    struct image *image;  /* NULL if it could not be found */
};

/** A module in one process. */
struct loaded_module {
    struct module *module;
    uint64_t start, end;
    uint64_t bias; /* an address in the process less the ELF address */
    bool is_program;
};

/** Owns modules, which outlive the processes that they were found in. */
struct module_cache;

struct module_cache *module_cache_new(const struct debug_search *search);
void module_cache_free(struct module_cache *cache);

/** Lasts until the process calls exec. */
struct address_space;

/** Read the mappings and open their files. @process and @cache are borrowed. */
struct address_space *address_space_new(struct process *process, struct module_cache *cache);
void address_space_free(struct address_space *space);

/**
 * Notice libraries that came, went or changed places. Cheap enough to call before each batch of
 * snapshots. Once the process is gone, the last mappings that were seen stay.
 */
void address_space_update(struct address_space *space);

/** Changes whenever the set of loaded modules does. */
uint64_t address_space_version(const struct address_space *space);

/** The loaded modules by address. Valid until the version changes. */
const struct loaded_module *address_space_modules(const struct address_space *space,
                                                  size_t *count_ret);

/** The module that holds @address, its data and bss included, or NULL. */
const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address);

/** The mappings as last read. */
const struct maps *address_space_maps(const struct address_space *space);
