#include "sampler/channel.h"

#include <stdint.h>
#include <sys/socket.h>

#include "util/cleanup.h"

#define FILL_BYTES (256 * KIB)

/* A message is its length, which includes this header and padding, and then its parts. */
typedef uint64_t message_length;

void channel_put(struct channel *channel, const struct iovec *parts, size_t count)
{
    static const unsigned char padding[sizeof(message_length)];
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    message_length length = sizeof(length) + roundup(size, sizeof(length));

    VEC_APPEND(&channel->out.bytes, &length, sizeof(length));
    for (size_t i = 0; i < count; i++)
        VEC_APPEND(&channel->out.bytes, parts[i].iov_base, parts[i].iov_len);
    VEC_APPEND(&channel->out.bytes, padding, length - sizeof(length) - size);
}

/** Drop the part that is done, once that costs no more than it took to do it. */
static void compact(struct channel_buffer *buffer)
{
    size_t rest = buffer->bytes.count - buffer->done;
    if (!buffer->done || rest > buffer->done)
        return;
    memmove(buffer->bytes.items, buffer->bytes.items + buffer->done, rest);
    buffer->bytes.count = rest;
    buffer->done = 0;
}

void channel_flush(struct channel *channel)
{
    struct channel_buffer *out = &channel->out;
    if (!channel_backlog(channel))
        return;
    ssize_t sent = send(channel->fd, out->bytes.items + out->done, channel_backlog(channel),
                        MSG_DONTWAIT | MSG_NOSIGNAL);
    if (sent >= 0)
        out->done += sent;
    else if (errno != EAGAIN && errno != EINTR)
        out->done = out->bytes.count; /* nobody is left to read it */
    compact(out);
}

void channel_fill(struct channel *channel)
{
    struct channel_buffer *in = &channel->in;
    compact(in);
    VEC_RESERVE(&in->bytes, FILL_BYTES);
    ssize_t got = recv(channel->fd, in->bytes.items + in->bytes.count, FILL_BYTES, MSG_DONTWAIT);
    if (got > 0)
        in->bytes.count += got;
    else if (got == 0 || (errno != EAGAIN && errno != EINTR))
        channel->closed = true;
}

const void *channel_next(struct channel *channel)
{
    struct channel_buffer *in = &channel->in;
    message_length length;
    size_t available = in->bytes.count - in->done;
    if (available < sizeof(length))
        return NULL;
    const unsigned char *message = in->bytes.items + in->done;
    memcpy(&length, message, sizeof(length));
    if (available < length)
        return NULL;
    in->done += length;
    return message + sizeof(length);
}

void channel_close(struct channel *channel)
{
    cleanup_close(&channel->fd);
    VEC_FREE(&channel->in.bytes);
    VEC_FREE(&channel->out.bytes);
}
