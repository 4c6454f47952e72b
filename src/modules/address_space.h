/*
 * modules/ finds the files behind mappings. An address space (here) keeps up with the binaries that
 * one process has mapped, as a layout. That includes those which are not where a file put them
 * (displaced.h, moved_code.h). The cache opens each of them once for all processes: locate.h finds
 * the very file that is mapped, and debug_files.h what goes with it.
 */
#pragma once

#include "modules/layout.h"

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

/** Changes whenever the set of loaded modules does. No two spaces of a cache share a version. */
uint64_t address_space_version(const struct address_space *space);

/** The loaded modules by address. Valid until the version changes. */
const struct loaded_module *address_space_modules(const struct address_space *space,
                                                  size_t *count_ret);

/** The module that holds @address, its data and bss included, or NULL. */
const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address);

/** The mappings as last read. */
const struct maps *address_space_maps(const struct address_space *space);

struct process *address_space_process(const struct address_space *space);
struct module_cache *address_space_cache(const struct address_space *space);

/** Reread the mappings unless they were read after @time_ns. Returns whether they were reread. */
bool address_space_catch_up(struct address_space *space, int64_t time_ns);

/**
 * Check that loaded module @index has not gone since it was last seen, if that was before @time_ns.
 * If it has, the mappings are reread and the version changes.
 */
void address_space_confirm(struct address_space *space, size_t index, int64_t time_ns);

/** False if at @time_ns the addresses of loaded module @index may have been another's. */
bool address_space_was_loaded(const struct address_space *space, size_t index, int64_t time_ns);

/** Take into account that at @time_ns code ran at @address, from the file with @inode if not 0. */
void address_space_witness(struct address_space *space, uint64_t address, uint64_t inode,
                           int64_t time_ns);

const struct root *address_space_root(const struct address_space *space);

/** No two spaces of a cache share this. */
uint64_t address_space_id(const struct address_space *space);
