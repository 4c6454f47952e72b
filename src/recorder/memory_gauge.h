/* Keeps the RSS and heap size of a process up to date, without what we ourselves add to them. */
#pragma once

#include "heap/meter.h"
#include "profile/profile.h"

/** Lasts as long as one program. */
struct memory_gauge {
    struct process *process;
    struct profile_process *figures;
    struct heap_meter *meter; /* or NULL */
    bool from_zero;           /* the program began during the recording, with an empty heap */
    int64_t mapped_in_bytes;  /* pages of its files that are resident because we have read them */
    int64_t shared_bytes;     /* all such pages, when we began to read */
};

/** Both are borrowed. */
struct memory_gauge memory_gauge_open(struct process *process, struct profile_process *figures);
void memory_gauge_close(struct memory_gauge *gauge);

/**
 * Reading a page of a file through a process maps it in there, with its neighbours. A forked child
 * has few of them, so call these two around the first reads of its binaries.
 */
void memory_gauge_begin_reads(struct memory_gauge *gauge);
void memory_gauge_end_reads(struct memory_gauge *gauge);

/** Enter @rss_bytes, of which a site source has caused @footprint_bytes. */
void memory_gauge_enter_rss(struct memory_gauge *gauge, int64_t rss_bytes, int64_t footprint_bytes);

void memory_gauge_read_heap(struct memory_gauge *gauge, struct address_space *space);
