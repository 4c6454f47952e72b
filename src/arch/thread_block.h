/*
 * The block that glibc and musl keep for each thread, as this architecture places it.
 *
 * Two addresses stand for a thread. The *thread pointer* is the register that its thread-local
 * variables are reached from. The *handle* is its pthread_t: the start of the block. They are equal
 * where the variables lie below the thread pointer. Where they lie above it, the block ends there.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define THREAD_KEY_PLACES 5

/** A process's memory. */
struct memory_reader {
    /** Returns how many bytes there were before the first that cannot be read. */
    size_t (*read)(void *source, uint64_t address, void *buffer, size_t size);
    void *source;
};

static inline bool memory_reader_read(const struct memory_reader *memory, uint64_t address,
                                      void *buffer, size_t size)
{
    return memory->read(memory->source, address, buffer, size) == size;
}

/** 0 if it cannot be read. */
static inline uint64_t memory_reader_word(const struct memory_reader *memory, uint64_t address)
{
    uint64_t word;
    return memory_reader_read(memory, address, &word, sizeof(word)) ? word : 0;
}

struct thread_block {
    uint64_t handle;
    uint64_t vector;     /* the dynamic thread vector: where each module's variables are */
    uint32_t tid_offset; /* from the handle */
    bool is_glibc;       /* or else musl */
};

/** The functions that return an address or an id return 0 if they find none. */
struct thread_block_layout {
    unsigned alignment; /* of any thread pointer that a C library chose */

    /* From a handle to where the pointer to an array of pthread_setspecific()'s values may be. */
    int32_t key_places[THREAD_KEY_PLACES];

    /** False unless @thread_pointer is that of the live thread @tid. */
    bool (*read)(const struct memory_reader *memory, uint64_t thread_pointer, int32_t tid,
                 struct thread_block *block_ret);

    /** The thread pointer that goes with @handle. */
    uint64_t (*pointer_of)(const struct memory_reader *memory, uint64_t handle);

    /* The rest know only glibc. */

    /** The id in the block at @handle. */
    uint32_t (*tid_of)(const struct memory_reader *memory, uint64_t handle);

    /** The thread pointer of the thread whose list of robust mutexes has its head at @head. */
    uint64_t (*pointer_by_robust_list)(const struct memory_reader *memory, uint64_t head);

    /** The handle of the block that holds @address, which pthread_join() waits on. */
    uint64_t (*handle_by_join_word)(const struct memory_reader *memory, uint64_t address);

    /** The thread pointer of the thread, live or not, whose stack's memory ends at @end. */
    uint64_t (*pointer_by_stack_end)(const struct memory_reader *memory, uint64_t end);

    /** The reverse, to within a page: an address in the last page of that memory, or its end. */
    uint64_t (*stack_end_of)(const struct memory_reader *memory, uint64_t thread_pointer);
};

extern const struct thread_block_layout x86_64_thread_blocks, aarch64_thread_blocks;

/** That of this machine. */
#if defined(__x86_64__)
#define arch_thread_blocks x86_64_thread_blocks
#else
#define arch_thread_blocks aarch64_thread_blocks
#endif
