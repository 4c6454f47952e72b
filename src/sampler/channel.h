/* Messages over the socket between the tool and the sampler. Neither end ever blocks. */
#pragma once

#include <stdbool.h>
#include <sys/uio.h>

#include "util/vec.h"

struct channel_buffer {
    VEC(unsigned char) bytes;
    size_t done; /* how many of them have been sent, or handed out */
};

struct channel {
    int fd;
    bool closed; /* the other end is gone */
    struct channel_buffer in, out;
    size_t skipped; /* the bytes still to come of a message that there was no memory for */
};

/** Make room to queue @size more bytes. False if there is no memory for that. */
bool channel_make_room(struct channel *channel, size_t size);

/** Queue one message that is made of @count parts. */
void channel_put(struct channel *channel, const struct iovec *parts, size_t count);

/** How many queued bytes are still to be sent. */
static inline size_t channel_backlog(const struct channel *channel)
{
    return channel->out.bytes.count - channel->out.done;
}

/** Send as much as the socket takes. */
void channel_flush(struct channel *channel);

/**
 * Receive some of what has arrived. This ends the life of the messages handed out so far. One that
 * does not fit in memory is lost, and a shortage is noted.
 */
void channel_fill(struct channel *channel);

/** The next whole message that was received, aligned to 8 bytes, or NULL. */
const void *channel_next(struct channel *channel);

void channel_close(struct channel *channel);
