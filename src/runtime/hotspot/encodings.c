#include "runtime/hotspot/encodings.h"

#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"

#define NUMBER_MAX_BYTES 5
#define NUMBER_BITS_PER_BYTE 6
#define NUMBER_GOES_ON 192 /* and so does any higher byte */

#define LINES_END 0
#define LINES_LONG_STEP 0xff
#define LINES_LINE_BITS 3

#define ACCESS_STATIC 0x8
#define FIELD_HAS_VALUE 0x1
#define FIELD_IS_GENERIC 0x4
#define FIELD_IS_CONTENDED 0x10
#define FIELD_TAG_BITS 2

uint32_t hotspot_stream_number(struct hotspot_stream *stream)
{
    uint32_t sum = 0;
    for (unsigned i = 0; i < NUMBER_MAX_BYTES; i++) {
        uint32_t byte = bytes_unsigned(&stream->bytes, 1);
        stream->bytes.overrun |= byte < stream->avoids_zero;
        sum += (byte - stream->avoids_zero) << NUMBER_BITS_PER_BYTE * i;
        if (byte < NUMBER_GOES_ON)
            break;
    }
    return sum;
}

/** The lowest bit is the sign. */
static uint32_t signed_number(struct hotspot_stream *stream)
{
    uint32_t number = hotspot_stream_number(stream);
    return number >> 1 ^ -(number & 1);
}

int64_t hotspot_stream_line(struct hotspot_stream *stream, uint32_t bci)
{
    uint32_t start = 0, line = 0, best_start = 0;
    int64_t best_line = PROFILE_UNKNOWN;
    for (uint32_t step; (step = bytes_unsigned(&stream->bytes, 1)) != LINES_END;) {
        if (step == LINES_LONG_STEP) {
            start += signed_number(stream);
            line += signed_number(stream);
        } else {
            start += step >> LINES_LINE_BITS;
            line += step % (1 << LINES_LINE_BITS);
        }
        if (stream->bytes.overrun || line > UINT16_MAX)
            return PROFILE_UNKNOWN;
        if (start == bci)
            return line;
        if (start < bci && start >= best_start) {
            best_start = start;
            best_line = line;
        }
    }
    return stream->bytes.overrun ? PROFILE_UNKNOWN : best_line;
}

struct hotspot_scope hotspot_stream_scope(struct hotspot_stream *stream)
{
    struct hotspot_scope scope;
    scope.caller = hotspot_stream_number(stream);
    scope.method = hotspot_stream_number(stream);
    /* It is one higher, to leave 0 for the entry of a synchronized method. */
    uint32_t bci = hotspot_stream_number(stream);
    scope.bci = bci ? bci - 1 : 0;
    return scope;
}

struct hotspot_java_field hotspot_stream_field(struct hotspot_stream *stream)
{
    struct hotspot_java_field field;
    field.name = hotspot_stream_number(stream);
    hotspot_stream_number(stream); /* the signature */
    field.offset = hotspot_stream_number(stream);
    field.is_static = hotspot_stream_number(stream) & ACCESS_STATIC;
    uint32_t extras =
        hotspot_stream_number(stream) & (FIELD_HAS_VALUE | FIELD_IS_GENERIC | FIELD_IS_CONTENDED);
    for (; extras; extras &= extras - 1)
        hotspot_stream_number(stream);
    return field;
}

struct hotspot_java_field hotspot_array_field(struct bytes *bytes)
{
    struct hotspot_java_field field;
    field.is_static = bytes_unsigned(bytes, sizeof(uint16_t)) & ACCESS_STATIC;
    field.name = bytes_unsigned(bytes, sizeof(uint16_t));
    bytes_skip(bytes, 2 * sizeof(uint16_t)); /* the signature and the first value */
    field.offset = bytes_unsigned(bytes, sizeof(uint32_t)) >> FIELD_TAG_BITS;
    return field;
}

/* Each UTF-16 unit is coded on its own, so a surrogate pair takes six bytes. */
char *hotspot_decode_name(const void *name, size_t size)
{
    AUTO_FREE uint16_t *units = mem_alloc(size + 1, sizeof(*units));
    size_t count = 0;
    for (struct bytes bytes = bytes_from(name, size, 0); bytes.at < bytes.end;) {
        uint32_t unit = bytes_unsigned(&bytes, 1);
        unsigned more = unit >= 0xe0 ? 2 : unit >= 0xc0;
        if (unit < ' ' || unit >= 0xf0 || (unit >= 0x80 && !more))
            return NULL;
        unit &= more ? 0x3f >> more : 0x7f;
        while (more--) {
            uint32_t byte = bytes_unsigned(&bytes, 1);
            if ((byte & 0xc0) != 0x80)
                return NULL;
            unit = unit << 6 | (byte & 0x3f);
        }
        units[count++] = unit;
    }
    return count ? text_from_units(units, count, sizeof(*units)) : NULL;
}

void hotspot_tidy_class_name(char *name)
{
    char *suffix = strrchr(name, '+');
    if (suffix && text_starts_with(suffix, "+0x"))
        *suffix = '\0';
    for (char *slash = name; (slash = strchr(slash, '/'));)
        *slash = '.';
}
