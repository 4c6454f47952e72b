/*
 * sample/ is the plain data that the stages hand to each other. The sampler copies a snapshot of a
 * thread (here), the unwinder finds its frames (frame.h), and the recorder says in a capture plan
 * (plan.h) what the next snapshot should hold.
 */
#pragma once

#include <stddef.h>
#include <sys/uio.h>

#include "arch/registers.h"

/** No more than this is copied of one stack. */
#define SNAPSHOT_MAX_STACK_BYTES ((size_t)8 << 20)

/** After the first come stacks that the thread has switched away from, as for a signal handler. */
#define SNAPSHOT_MAX_RANGES 16
#define SNAPSHOT_MAX_EXTRAS 8
#define SNAPSHOT_MAX_PARTS (SNAPSHOT_MAX_RANGES + SNAPSHOT_MAX_EXTRAS)

struct stack_range {
    uint64_t start; /* the address of bytes[0] in the target, a red zone below the stack pointer */
    size_t size;
    const unsigned char *bytes; /* borrowed, and not necessarily aligned */
};

/** Memory that the capture plan asked for, under the tag that it gave. */
struct snapshot_extra {
    uint32_t tag, size;
    const unsigned char *bytes; /* likewise */
};

/** The tags of the extras that the sampler adds of its own accord. */
enum {
    EXTRA_KERNEL_CHAIN = 0x6b000001, /* 64-bit addresses in the kernel, innermost first */
    EXTRA_KERNEL_TEXT,               /* the `stack` file of a blocked thread */
    EXTRA_KERNEL_REFUSAL,            /* in its place: the errno, an int, of reading it */

    /* Those of a plan's list. */
    EXTRA_LIST_NODES,   /* for each, its address and the words that are kept */
    EXTRA_LIST_OBJECTS, /* the addresses of all, and then their windows; see list_objects.h */
    EXTRA_LIST_PARTS,   /* likewise */
};

/** All that a stack walk may use of a thread. */
struct snapshot {
    int64_t time_ns; /* clock_now_ns() when it was copied; 0 means just now */
    /* A thread that was read without a stop has only its pc, its sp and its call's arguments. */
    struct registers registers;
    struct syscall_state syscall;
    uint64_t thread_pointer; /* 0 if unknown */
    uint64_t code_inode;     /* of the file that was mapped at the pc; 0 if none, or unknown */
    bool is_from_clock; /* the kernel copied it, from the stack pointer up and within its limit */
    bool is_in_call;    /* the pc is the return address of the innermost frame that matters */
    struct stack_range ranges[SNAPSHOT_MAX_RANGES];
    size_t range_count;
    uint32_t whole_ranges; /* bit N: range N goes up to the end of its stack */
    struct snapshot_extra extras[SNAPSHOT_MAX_EXTRAS];
    size_t extra_count;
};

/** Unless it has no room for more. */
static inline void snapshot_add_extra(struct snapshot *snapshot, struct snapshot_extra extra)
{
    if (snapshot->extra_count < SNAPSHOT_MAX_EXTRAS)
        snapshot->extras[snapshot->extra_count++] = extra;
}

/** The first extra with @tag, or NULL. */
const struct snapshot_extra *snapshot_find_extra(const struct snapshot *snapshot, uint32_t tag);

/** Copy the first extra with @tag to @buffer. False unless there is one of just @size bytes. */
bool snapshot_read_extra(const struct snapshot *snapshot, uint32_t tag, void *buffer, size_t size);

/** Copy @size bytes at @address to @buffer. False unless one of its ranges holds them all. */
bool snapshot_read(const struct snapshot *snapshot, uint64_t address, void *buffer, size_t size);

/** Whether one of its ranges holds @address. */
bool snapshot_holds(const struct snapshot *snapshot, uint64_t address);

/** Whether all of the stack from @address to its end has been copied. */
bool snapshot_ends_whole_above(const struct snapshot *snapshot, uint64_t address);

/** Keep the registers, but none of the memory. */
static inline void snapshot_drop_memory(struct snapshot *snapshot)
{
    snapshot->range_count = snapshot->extra_count = snapshot->whole_ranges = 0;
}

/** To send or save a snapshot, write the struct and then these parts. Returns how many. */
size_t snapshot_list_parts(const struct snapshot *snapshot,
                           struct iovec parts[static SNAPSHOT_MAX_PARTS]);

/** Point a struct that was received at its parts, which lie one after another at @bytes. */
void snapshot_attach_parts(struct snapshot *snapshot, const unsigned char *bytes);
