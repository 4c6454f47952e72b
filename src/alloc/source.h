/*
 * alloc/ reads how much a thread has allocated. A source (here) is one way to get its counters; it
 * only reads, and never guesses. Those of runtimes are in their folders. The selector picks the
 * best that a process has. A site source (site_source.h) gives the stacks that allocate.
 */
#pragma once

#include "libc/thread.h"
#include "modules/address_space.h"

/** For a counter that a source does not keep. */
#define ALLOC_NOT_COUNTED UINT64_MAX

/** All count from the start of the thread. */
struct alloc_counters {
    uint64_t bytes, freed_bytes, count;
    uint64_t large_object_bytes; /* a part of bytes */
};

/** A reading that has only @bytes. */
static inline struct alloc_counters alloc_counters_of(uint64_t bytes)
{
    return (struct alloc_counters){bytes, ALLOC_NOT_COUNTED, ALLOC_NOT_COUNTED, ALLOC_NOT_COUNTED};
}

/** The process that is read. The pointers are borrowed. */
struct alloc_target {
    struct process *process;
    struct address_space *space;
    const char *symbol; /* to read instead of the known one, or NULL */
};

struct alloc_source {
    const char *name; /* in options and reports */
    bool needs_thread_pointer;

    /**
     * Look at the file of @module, which has thread-local storage. Leaves *@reader_ret alone if the
     * source is not in it. An error tells that it is, but can never be read. The reader borrows
     * @target, and is released with free() after close().
     */
    struct error *(*open)(const struct alloc_target *target, const struct loaded_module *module,
                          void **reader_ret);

    /**
     * Call before each batch of reads, with @thorough before the last. An error tells that nothing
     * can be read now, which may change: the module may be starting up.
     */
    struct error *(*prepare)(void *reader, bool thorough);

    /** False if @thread has no counters, or they cannot be trusted at this moment. */
    bool (*read)(void *reader, const struct libc_thread *thread,
                 struct alloc_counters *counters_ret);

    /** Release what the reader owns. May be NULL. */
    void (*close)(void *reader);
};

extern const struct alloc_source alloc_source_symbol;
extern const struct alloc_source alloc_source_preload;
extern const struct alloc_source alloc_source_jemalloc;

#define ALLOC_MAX_SOURCES 16

/** The best first. */
struct alloc_source_list {
    const struct alloc_source *items[ALLOC_MAX_SOURCES];
    size_t count;
};

void alloc_source_list_add(struct alloc_source_list *sources, const struct alloc_source *source);

/** Whether one of @sources is called @name. */
bool alloc_source_list_has(const struct alloc_source_list *sources, const char *name);

/** Their names as "a, b or c", which the caller frees. */
char *alloc_source_list_names(const struct alloc_source_list *sources);
