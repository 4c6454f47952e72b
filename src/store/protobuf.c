#include "store/protobuf.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

void pb_put_varint(pb_buffer *buffer, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        VEC_PUSH(buffer, (uint8_t)(value | 0x80));
    VEC_PUSH(buffer, (uint8_t)value);
}

void pb_put_number(pb_buffer *buffer, unsigned field, uint64_t value)
{
    pb_put_varint(buffer, field << 3 | WIRE_VARINT);
    pb_put_varint(buffer, value);
}

void pb_put_bytes(pb_buffer *buffer, unsigned field, const void *bytes, size_t size)
{
    pb_put_varint(buffer, field << 3 | WIRE_BYTES);
    pb_put_varint(buffer, size);
    VEC_APPEND(buffer, bytes, size);
}

void pb_put_text(pb_buffer *buffer, unsigned field, const char *text)
{
    if (text)
        pb_put_bytes(buffer, field, text, strlen(text));
}

void pb_put_nested(pb_buffer *buffer, unsigned field, pb_buffer *inner)
{
    pb_put_bytes(buffer, field, inner->items, inner->count);
    inner->count = 0;
}

bool pb_check(const struct pb_reader *reader, struct error *error)
{
    struct pb_input *input = reader->input;
    if (error && !input->error)
        input->error = error_context(error, "at byte %td", reader->at - input->start);
    else
        error_free(error);
    return !input->error;
}

void pb_fail(const struct pb_reader *reader, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    pb_check(reader, error_new(ERROR_FAILURE, "%s", text));
}

static uint64_t take_varint(struct pb_reader *reader)
{
    uint64_t value = 0;
    for (int shift = 0; shift < 64 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    pb_fail(reader, "a number is cut short or too long");
    return 0;
}

static struct pb_reader take_bytes(struct pb_reader *reader, uint64_t size)
{
    if (size > (uint64_t)(reader->end - reader->at)) {
        pb_fail(reader, "a field is cut short");
        size = 0;
    }
    reader->at += size;
    return (struct pb_reader){reader->input, reader->at - size, reader->at};
}

bool pb_next(struct pb_reader *reader, struct pb_field *field_ret)
{
    if (reader->input->error || reader->at == reader->end)
        return false;
    *field_ret = (struct pb_field){.content = take_bytes(reader, 0)};
    uint64_t tag = take_varint(reader);
    unsigned type = tag & 7;
    field_ret->number = tag >> 3;
    field_ret->has_content = type == WIRE_BYTES;
    if (!field_ret->number)
        pb_fail(&field_ret->content, "a field has the number 0");
    else if (type == WIRE_VARINT)
        field_ret->value = take_varint(reader);
    else if (type == WIRE_BYTES)
        field_ret->content = take_bytes(reader, take_varint(reader));
    else if (type == WIRE_FIXED64 || type == WIRE_FIXED32)
        take_bytes(reader, type == WIRE_FIXED64 ? 8 : 4); /* pprof has none: only ever skipped */
    else
        pb_fail(&field_ret->content, "a field has the unknown type %u", type);
    return !reader->input->error;
}

uint64_t pb_next_start(struct pb_reader *reader, struct pb_field *field_ret)
{
    if (reader->at == reader->end || (*reader->at & 7) != WIRE_BYTES)
        return pb_next(reader, field_ret) ? 0 : UINT64_MAX;
    *field_ret = (struct pb_field){take_varint(reader) >> 3, .has_content = true};
    uint64_t length = take_varint(reader);
    field_ret->content = take_bytes(reader, MIN(length, (uint64_t)(reader->end - reader->at)));
    return reader->input->error ? UINT64_MAX : length;
}

uint64_t pb_number(const struct pb_field *field)
{
    if (field->has_content)
        pb_fail(&field->content, "a field should be a number");
    return field->value;
}

struct pb_reader pb_content(const struct pb_field *field)
{
    if (!field->has_content)
        pb_fail(&field->content, "a field should be a message or a string");
    return field->content;
}

const char *pb_intern(struct pb_reader content, struct string_pool *pool)
{
    return string_pool_add_bytes(pool, (const char *)content.at, content.end - content.at);
}

void pb_append_numbers(const struct pb_field *field, size_t limit, pb_numbers *numbers)
{
    struct pb_reader packed = field->content;
    if (!field->has_content)
        VEC_PUSH(numbers, field->value);
    while (packed.at < packed.end && !packed.input->error && numbers->count <= limit)
        VEC_PUSH(numbers, take_varint(&packed));
    if (numbers->count > limit)
        pb_fail(&field->content, "a list is longer than the limit of %zu", limit);
}
