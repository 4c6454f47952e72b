/*
 * Reads a process's memory and leaves it as it was. An ordinary read brings in a page that is
 * swapped out or untouched, and process_vm_readv() gives the process a copy of its own of each page
 * that it shares since a fork.
 */
#pragma once

#include "proc/process.h"

/** The worst that a read met. */
enum page_state {
    PAGE_RESIDENT,
    PAGE_ABSENT, /* never touched, or unmapped: zeros, or in a mapped file what the file has */
    PAGE_LOST,   /* swapped out, or unreadable */
};

/** Memory that may be a live process's, or a test's. */
struct page_source {
    /** Fills the whole of @buffer, with zeros for the pages that are not resident. */
    enum page_state (*read)(void *context, uint64_t address, void *buffer, size_t size);

    /** The first resident page from the page-aligned @start on, or @end if there is none before. */
    uint64_t (*next_resident)(void *context, uint64_t start, uint64_t end);

    void *context;
    uint64_t page_size;
};

static inline bool page_source_read(const struct page_source *source, uint64_t address,
                                    void *buffer, size_t size)
{
    return source->read(source->context, address, buffer, size) == PAGE_RESIDENT;
}

/** Must stay at its address. */
struct pages {
    struct page_source source;
    struct process *process;
    int pagemap_fd, memory_fd; /* spares, opened when they are needed */

    /*
     * A page looks swapped out while the kernel moves it, as it does to compact memory. Set this to
     * wait for such pages. It is cleared once one has stayed away.
     */
    bool awaits_moves;
};

/** @process is borrowed. */
void pages_init(struct pages *pages, struct process *process);
void pages_close(struct pages *pages);

/** Fails if the kernel will not say which pages are resident, in which case all count as lost. */
struct error *pages_check(struct pages *pages);

/** The state of the page at @address, which is not read. */
enum page_state pages_state(struct pages *pages, uint64_t address);

/** The bytes that are resident between two page-aligned addresses. */
uint64_t pages_resident_bytes(struct pages *pages, uint64_t start, uint64_t end);
