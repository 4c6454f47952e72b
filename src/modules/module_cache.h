/* The binaries of all the processes in a recording, each opened once. */
#pragma once

#include "elf/image.h"
#include "modules/debug_files.h"
#include "modules/locate.h"
#include "util/text.h"

/** One binary, shared by all the processes that map it. */
struct module {
    uint32_t id; /* counts from 0 within its cache */
    char *path;
    char *alias;    /* the name of the link that a program was started by, or NULL */
    char *build_id; /* in hexadecimal, or NULL */
    enum file_origin origin;
    struct image *image; /* NULL if it could not be found, or once nobody has a use for it */
    struct debug_origin debug;
    struct debug_account account; /* of all its files */

    bool has_no_file; /* it was copied into memory, so no privilege would open one */

    size_t users;
    char *mapped_path; /* with the next four, what it was first met as */
    dev_t device;
    ino_t inode;
    uint64_t offset, fingerprint;
    uint64_t copied_bytes;
};

/** What people call it. */
static inline const char *module_display_name(const struct module *module)
{
    return module->alias ?: text_base_name(module->path);
}

/** Free all that @module owns. Not for those of a cache. */
void module_close(struct module *module);

/** Owns modules, which outlive the processes that they were found in. */
struct module_cache;

/** @search may be NULL. */
struct module_cache *module_cache_new(const struct debug_search *search);
void module_cache_free(struct module_cache *cache);

const struct debug_search *module_cache_search(const struct module_cache *cache);

/** Every module so far, by id. Valid until one is added. */
struct module *const *module_cache_modules(const struct module_cache *cache, size_t *count_ret);

/**
 * The module for @binary, opened with its debug files if it is new. The caller is a user of it.
 * Each @alias, which may be NULL, gets its own: busybox's `sleep` must not be called `sh`.
 * @program_path is NULL unless it is the program of its process.
 */
struct module *module_cache_get(struct module_cache *cache, const struct mapped_binary *binary,
                                const char *program_path, const char *alias);

/** Become a user of @module, which keeps its files open. */
void module_retain(struct module *module);

/** Stop being a user. Only the most recently used of the modules without one stay open. */
void module_cache_release(struct module_cache *cache, struct module *module);

/** A number that this cache has not given out before, and never 0. */
uint64_t module_cache_next_serial(struct module_cache *cache);
