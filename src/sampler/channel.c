#include "sampler/channel.h"

#include <stdint.h>
#include <sys/socket.h>

#include "util/cleanup.h"
#include "util/shortage.h"

#define FILL_BYTES (256 * KIB)

/* A message is its length, which includes this header and padding, and then its parts. */
typedef uint64_t message_length;

static void drop_done(struct channel_buffer *buffer)
{
    if (!buffer->done)
        return;
    buffer->bytes.count -= buffer->done;
    memmove(buffer->bytes.items, buffer->bytes.items + buffer->done, buffer->bytes.count);
    buffer->done = 0;
}

/** Drop the part that is done, once that costs no more than it took to do it. */
static void compact(struct channel_buffer *buffer)
{
    if (buffer->bytes.count - buffer->done <= buffer->done)
        drop_done(buffer);
}

static size_t room_in(const struct channel_buffer *buffer)
{
    return buffer->bytes.capacity - buffer->bytes.count;
}

static bool try_growing(struct channel_buffer *buffer, size_t capacity)
{
    unsigned char *grown = mem_try_resize(buffer->bytes.items, buffer->bytes.capacity, capacity);
    if (grown) {
        buffer->bytes.items = grown;
        buffer->bytes.capacity = capacity;
    }
    return grown;
}

static bool make_room(struct channel_buffer *buffer, size_t size)
{
    if (room_in(buffer) >= size ||
        try_growing(buffer, MAX(buffer->bytes.count + size, 2 * buffer->bytes.capacity)))
        return true;
    drop_done(buffer);
    return room_in(buffer) >= size || try_growing(buffer, buffer->bytes.count + size);
}

bool channel_make_room(struct channel *channel, size_t size)
{
    return make_room(&channel->out, size);
}

void channel_put(struct channel *channel, const struct iovec *parts, size_t count)
{
    static const unsigned char padding[sizeof(message_length)];
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].iov_len;
    message_length length = sizeof(length) + roundup(size, sizeof(length));

    /* Twice the size would be more than the reserve has. */
    struct channel_buffer *out = &channel->out;
    if (!make_room(out, length)) {
        out->bytes.capacity = out->bytes.count + length;
        out->bytes.items = mem_resize(out->bytes.items, out->bytes.capacity, 1);
    }
    VEC_APPEND(&channel->out.bytes, &length, sizeof(length));
    for (size_t i = 0; i < count; i++)
        VEC_APPEND(&channel->out.bytes, parts[i].iov_base, parts[i].iov_len);
    VEC_APPEND(&channel->out.bytes, padding, length - sizeof(length) - size);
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

/** The message that has begun to arrive fills the buffer. */
static void skip_message(struct channel *channel)
{
    struct channel_buffer *in = &channel->in;
    message_length length;
    shortage_note(ENOMEM);
    memcpy(&length, in->bytes.items, sizeof(length));
    if (length > in->bytes.count) {
        channel->skipped = length - in->bytes.count;
        in->bytes.count = 0;
    }
}

void channel_fill(struct channel *channel)
{
    struct channel_buffer *in = &channel->in;
    compact(in);
    if (!in->bytes.capacity)
        VEC_RESERVE(&in->bytes, FILL_BYTES);
    /* In a shortage, the memory that has come free is meant for writing the outputs. */
    if (shortage_errno() || !make_room(in, FILL_BYTES))
        drop_done(in);
    if (!room_in(in))
        skip_message(channel);
    size_t size = MIN(room_in(in), MIN(channel->skipped ?: FILL_BYTES, FILL_BYTES));
    if (!size)
        return;
    ssize_t got = recv(channel->fd, in->bytes.items + in->bytes.count, size, MSG_DONTWAIT);
    if (got > 0 && channel->skipped)
        channel->skipped -= got;
    else if (got > 0)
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
