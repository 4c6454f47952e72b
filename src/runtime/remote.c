#include "runtime/remote.h"

#include "util/hash.h"
#include "util/text.h"

void remote_begin(struct remote *remote)
{
    remote->failed = false;
    remote->calls = 0;
    remote_forget(remote);
}

void remote_forget(struct remote *remote)
{
    remote->round++;
}

static bool fetch(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    if (remote->calls >= REMOTE_MAX_CALLS)
        return false;
    remote->calls++;
    return process_read(remote->process, address, buffer, size);
}

static const unsigned char *block_at(struct remote *remote, uint64_t address)
{
    struct remote_block *block = &remote->blocks[hash_mix(0, address) % REMOTE_BLOCKS];
    if (!address)
        return NULL;
    if (block->address != address || block->round != remote->round) {
        block->round = remote->round;
        block->address = fetch(remote, address, block->bytes, REMOTE_BLOCK_BYTES) ? address : 0;
    }
    return block->address ? block->bytes : NULL;
}

static bool read_blocks(struct remote *remote, uint64_t address, unsigned char *buffer, size_t size)
{
    while (size) {
        size_t offset = address % REMOTE_BLOCK_BYTES, part = MIN(size, REMOTE_BLOCK_BYTES - offset);
        const unsigned char *block = block_at(remote, address - offset);
        if (!block)
            return false;
        memcpy(buffer, block + offset, part);
        buffer += part;
        address += part;
        size -= part;
    }
    return true;
}

bool remote_read(struct remote *remote, uint64_t address, void *buffer, size_t size)
{
    if (size > REMOTE_BLOCK_BYTES ? fetch(remote, address, buffer, size)
                                  : read_blocks(remote, address, buffer, size))
        return true;
    memset(buffer, 0, size);
    remote->failed = true;
    return false;
}

void *remote_copy(struct remote *remote, uint64_t address, uint64_t size, size_t limit)
{
    if (size > limit) {
        remote->failed = true;
        return NULL;
    }
    AUTO_FREE void *copy = mem_alloc(size + 1, 1);
    return remote_read(remote, address, copy, size) ? TAKE(copy) : NULL;
}

bool remote_string(struct remote *remote, uint64_t address, char *buffer, size_t size)
{
    for (size_t done = 0, part; done < size; done += part) {
        part = MIN(size - done, REMOTE_BLOCK_BYTES - (address + done) % REMOTE_BLOCK_BYTES);
        if (!remote_read(remote, address + done, buffer + done, part))
            break;
        if (memchr(buffer + done, '\0', part))
            return true;
    }
    buffer[0] = '\0';
    remote->failed = true;
    return false;
}

char *remote_text(struct remote *remote, uint64_t address, uint64_t count, size_t width)
{
    AUTO_FREE void *units =
        remote_copy(remote, address, MIN(count, UINT32_MAX) * width, REMOTE_MAX_TEXT_UNITS * width);
    return units ? text_from_units(units, count, width) : NULL;
}
