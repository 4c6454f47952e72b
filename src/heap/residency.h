/* What the resident memory of a process is used for, in malloc's heap and outside it. */
#pragma once

#include "elf/ranges.h"
#include "heap/threads.h"
#include "proc/smaps.h"

enum memory_kind {
    MEMORY_HEAP, /* glibc's */
    MEMORY_STACKS,
    MEMORY_FILES,
    MEMORY_SHARED,
    MEMORY_ANONYMOUS,
    MEMORY_KINDS,
};

/** A mapping outside the heap, or the part of one that is. */
struct memory_region {
    enum memory_kind kind;
    char *name; /* a path, or whose it is; NULL if nothing tells */
    uint64_t start, end;
    int64_t resident_bytes;
    int64_t growth_bytes; /* see growth.h */
};

typedef VEC(struct memory_region) memory_region_list;

struct residency {
    int64_t total_bytes, swapped_bytes;
    int64_t bytes[MEMORY_KINDS];
    memory_region_list regions; /* as memory_regions_merge() leaves them */
};

struct residency_request {
    struct pages *pages;
    const struct address_space *space;
    const struct smaps *smaps;
    const range_list *heap; /* sorted */
    const heap_thread_list *threads;
};

/** Fill the zeroed @residency. */
void residency_read(const struct residency_request *request, struct residency *residency);
void residency_free(struct residency *residency);

/**
 * Make one of the regions with the same name, and of nameless ones that overlap, as a mapping does
 * with what it was earlier. Then sort them: the most growth first, and then the most bytes.
 */
void memory_regions_merge(memory_region_list *regions);
