/* What the threads of a process have to do with glibc's malloc, learned without stopping them. */
#pragma once

#include "heap/allocator.h"

struct heap_thread {
    pid_t tid;
    char name[PROC_NAME_SIZE];
    uint64_t thread_pointer; /* 0 if unknown */
    uint64_t arena;          /* 0 if it has not allocated yet, or if that is unknown */
};

typedef VEC(struct heap_thread) heap_thread_list;
typedef VEC(uint64_t) word_list;

/** Fill the empty @threads, leaving their arenas unknown. */
void heap_threads_list(struct pages *pages, heap_thread_list *threads);

/**
 * Look for each thread's arena among its instances of glibc's thread-local variables. The other
 * words there that could point to a block are appended to @words.
 */
void heap_threads_find_arenas(heap_thread_list *threads, const struct loaded_module *glibc,
                              const struct malloc_state *state, word_list *words);

/** The thread pointer of the block that glibc keeps at the top of a stack that ends at @end, or 0.
 */
uint64_t heap_threads_find_block(const struct page_source *source, uint64_t end);

/** Where the pages of the stack of @thread end. It is not the main one, and its pointer is known.
 */
uint64_t heap_threads_stack_end(const struct page_source *source, const struct heap_thread *thread);
