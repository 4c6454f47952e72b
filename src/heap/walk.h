/*
 * Walks the chunks of an arena from one size to the next, through a window of fixed size. A chunk
 * is free if the next one says so.
 *
 * The process goes on meanwhile, so a size may lead to something that is no longer a chunk: a tear.
 * The walk then reads the place again, and failing that resumes where several chunks in a row make
 * sense. A page that is swapped out is passed in the same way. What is skipped is counted.
 */
#pragma once

#include "heap/census.h"
#include "heap/fast_tally.h"
#include "heap/progress.h"

enum span_kind {
    SPAN_HEAP,  /* of an arena other than the main one */
    SPAN_SBRK,  /* all of the main arena, with any gaps where others have called sbrk() */
    SPAN_PIECE, /* a part of a main arena that is not contiguous; it may end before `end` */
};

/** Addresses that are cut into chunks. */
struct chunk_span {
    enum span_kind kind;
    uint64_t start, end;
    uint64_t top; /* the arena's top chunk if it lies between them, or 0 */
};

struct walk_result {
    uint64_t end; /* where the chunks ended: at the top, if the span has it */
    uint64_t free_bytes, unwalked_bytes; /* leaving out the top */
};

struct walker;

/** All are borrowed. The gaps that belong to other users of sbrk() are added to @gaps. */
struct walker *walker_new(const struct page_source *memory, struct census *census, range_list *gaps,
                          struct heap_progress *progress);
void walker_free(struct walker *walker);
DEFINE_CLEANUP(struct walker *, walker_free)

/** Add the live chunks of @span to the census, and show them to @tally. */
struct walk_result walker_walk(struct walker *walker, const struct chunk_span *span,
                               struct fast_tally *tally);

/** Whether chunks begin at the start of @span, for one that is only suspected. */
bool walker_finds_chunks(struct walker *walker, const struct chunk_span *span);
