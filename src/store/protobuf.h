/* As much of the protocol buffer wire format as pprof needs. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "util/error.h"
#include "util/string_pool.h"
#include "util/vec.h"

typedef VEC(uint8_t) pb_buffer;

void pb_put_varint(pb_buffer *buffer, uint64_t value);
void pb_put_number(pb_buffer *buffer, unsigned field, uint64_t value);
void pb_put_bytes(pb_buffer *buffer, unsigned field, const void *bytes, size_t size);

/** Appends nothing for a NULL @text. */
void pb_put_text(pb_buffer *buffer, unsigned field, const char *text);

/** Append @inner, a message or a packed list, as @field, and empty it for the next use. */
void pb_put_nested(pb_buffer *buffer, unsigned field, pb_buffer *inner);

static inline uint64_t pb_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static inline int64_t pb_unzigzag(uint64_t value)
{
    return (int64_t)(value >> 1 ^ (value & 1 ? UINT64_MAX : 0));
}

/** What all readers of one file share. After the first error each of them is at its end. */
struct pb_input {
    const uint8_t *start;
    struct error *error;
};

/** The unread part of a message. */
struct pb_reader {
    struct pb_input *input;
    const uint8_t *at, *end;
};

struct pb_field {
    uint64_t number;
    bool has_content;
    uint64_t value;           /* without content */
    struct pb_reader content; /* empty without, but at the field's place */
};

/** Read the next field. False at the end of the message, and after an error. */
bool pb_next(struct pb_reader *reader, struct pb_field *field_ret);

/**
 * Likewise in the start of a message, where the content is as much as there is. Returns the length
 * that it should have, or UINT64_MAX in place of false.
 */
uint64_t pb_next_start(struct pb_reader *reader, struct pb_field *field_ret);

/** The value of @field, or its content. The wrong kind of field is an error. */
uint64_t pb_number(const struct pb_field *field);
struct pb_reader pb_content(const struct pb_field *field);

/** The copy in @pool of @content as a string, which ends at a NUL if it has one. */
const char *pb_intern(struct pb_reader content, struct string_pool *pool);

typedef VEC(uint64_t) pb_numbers;

/** Append the repeated @field, packed or not. A list of more than @limit is an error. */
void pb_append_numbers(const struct pb_field *field, size_t limit, pb_numbers *numbers);

/** Record an error at the place of @reader, unless there is one already. */
void pb_fail(const struct pb_reader *reader, const char *format, ...) PRINTF_LIKE(2, 3);

/** Record @error, which may be NULL, in the same way. Returns whether all is still well. */
bool pb_check(const struct pb_reader *reader, struct error *error);
