/*
 * Reading a runtime's records in a live process, a field at a time. Nearby fields cost one system
 * call together. A read that fails gives zeros and sets a flag, so a run of them needs one check:
 *
 *     remote->failed = false;
 *     uint64_t name = remote_word(remote, remote_word(remote, method + POOL) + NAME);
 *     if (remote->failed)
 *         ...
 */
#pragma once

#include "proc/process.h"

#define REMOTE_BLOCK_BYTES 512 /* divides a page, so a read touches no page that it need not */
#define REMOTE_BLOCKS 128

/** After this many system calls for one snapshot all reads fail, which ends any damaged loop. */
#define REMOTE_MAX_CALLS 50000

/** Set the first field; the rest start zeroed. */
struct remote {
    struct process *process;
    bool failed;
    uint32_t calls;
    uint64_t round;
    struct remote_block {
        uint64_t address, round;
        unsigned char bytes[REMOTE_BLOCK_BYTES];
    } blocks[REMOTE_BLOCKS];
};

/** Begin on another snapshot or thread: clear the flag, the count and all that was read. */
void remote_begin(struct remote *remote);

/** Forget what was read, in order to see whether it still holds. */
void remote_forget(struct remote *remote);

bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size);

/** A number of @size bytes, which is from 1 to 8. */
static inline uint64_t remote_unsigned(struct remote *remote, uint64_t address, size_t size)
{
    uint64_t value = 0;
    remote_read(remote, address, &value, size);
    return value;
}

static inline uint64_t remote_word(struct remote *remote, uint64_t address)
{
    return remote_unsigned(remote, address, sizeof(uint64_t));
}

static inline int32_t remote_int32(struct remote *remote, uint64_t address)
{
    return (int32_t)remote_unsigned(remote, address, sizeof(int32_t));
}

/** A copy of @size bytes and a NUL, which the caller frees. NULL if @size is above @limit too. */
void *remote_copy(struct remote *remote, uint64_t address, uint64_t size, size_t limit);

/** Copy a C string. False if it does not fit. */
bool remote_string(struct remote *remote, uint64_t address, char *buffer, size_t size);

/** As UTF-8, the @count units of @width bytes at @address; see text_from_units(). Or NULL. */
char *remote_text(struct remote *remote, uint64_t address, uint64_t count, size_t width);

/** Longer names and paths are taken for damaged. */
#define REMOTE_MAX_TEXT_UNITS 4096
