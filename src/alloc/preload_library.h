/*
 * The tool's side of libattach-prof.so. This finds the library in a process, and reads and writes
 * the memory that it shares (preload/shared.h). preload_sites.c is the site source: it holds a
 * lease (preload_lease.h), collects samples (preload_ring.h), checks which of their blocks are
 * still live (preload_blocks.h), and measures what the buffers add to RSS (preload_footprint.h).
 */
#pragma once

#include "alloc/source.h"
#include "preload/shared.h"

struct preload_library {
    /*
     * Unlike a pid, this stays bound to the memory that it was opened on. A write that comes after
     * an exec fails, and cannot land in the new program.
     */
    int memory_fd;
    uint64_t anchor, ring; /* their addresses; the ring's is 0 until the loader has filled it in */
    bool has_only_ring;    /* it is from release 0.1 */
};

/** The address of a member of struct site_memory. */
#define PRELOAD_ADDRESS(library, member)                                                           \
    ((library)->ring - offsetof(struct site_memory, ring) + offsetof(struct site_memory, member))

/** Leaves the descriptor of *@library_ret -1 if @target does not have the library. */
struct error *preload_library_open(const struct alloc_target *target,
                                   struct preload_library *library_ret);

/** Whether the library is loaded at this moment, where it was before. Sets its ring. */
bool preload_library_is_there(struct preload_library *library);

/** Both are false unless all @size bytes were copied. */
bool preload_read(const struct preload_library *library, uint64_t address, void *buffer,
                  size_t size);
bool preload_write(const struct preload_library *library, uint64_t address, const void *buffer,
                   size_t size);

/** An error if a sanitizer or another allocator takes the calls, so that the library sees none. */
struct error *preload_check_calls(const struct alloc_target *target);

/** An error if the program has its own malloc(), which comes before the library's. */
struct error *preload_check_own_malloc(const struct address_space *space);

/** Whether @image is a release of the library that follows blocks to their free. */
static inline bool preload_library_follows_blocks(struct image *image)
{
    return image_exports(image, SITE_LAYOUT_SYMBOL);
}
