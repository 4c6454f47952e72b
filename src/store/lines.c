#include "store/lines.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

static bool is_blank(char c)
{
    return c == ' ' || (c >= '\t' && c <= '\r');
}

bool slice_skip(struct slice *slice, const char *prefix)
{
    bool is_there = slice_starts_with(*slice, prefix);
    slice->start += is_there ? strlen(prefix) : 0;
    return is_there;
}

bool slice_drop(struct slice *slice, const char *suffix)
{
    size_t length = strlen(suffix);
    bool is_there =
        slice_length(*slice) >= length && memcmp(slice->end - length, suffix, length) == 0;
    slice->end -= is_there ? length : 0;
    return is_there;
}

struct slice slice_trim(struct slice slice)
{
    while (slice.start < slice.end && is_blank(*slice.start))
        slice.start++;
    while (slice.start < slice.end && is_blank(slice.end[-1]))
        slice.end--;
    return slice;
}

struct slice slice_take_word(struct slice *slice)
{
    const char *at = slice->start;
    while (at < slice->end && is_blank(*at))
        at++;
    const char *start = at;
    while (at < slice->end && !is_blank(*at))
        at++;
    slice->start = at;
    return (struct slice){start, at};
}

struct slice slice_take_last_word(struct slice *slice)
{
    struct slice word = {slice->end, slice->end};
    while (word.start > slice->start && !is_blank(word.start[-1]))
        word.start--;
    *slice = slice_trim((struct slice){slice->start, word.start});
    return word;
}

static void append_utf8(text_buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    VEC_PUSH(out, (char)(leads[more] | code >> 6 * more));
    while (more--)
        VEC_PUSH(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

bool lines_are_utf16(struct slice text)
{
    return slice_starts_with(text, "\xff\xfe") || slice_starts_with(text, "\xfe\xff");
}

/* Not iconv(), which loads modules and so does not work in a static binary. */
struct error *lines_decode(struct slice *text, text_buffer *decoded)
{
    if (!lines_are_utf16(*text))
        return NULL;
    const uint8_t *bytes = (const uint8_t *)text->start;
    size_t size = slice_length(*text);
    if (size % 2)
        return error_new(ERROR_FAILURE, "at byte %zu: the UTF-16 text is cut short", size);
    int high = bytes[0] == 0xff;
    VEC_RESERVE(decoded, size / 2);
    for (size_t i = 0; i < size; i += 2) {
        uint32_t code = bytes[i + high] << 8 | bytes[i + !high];
        uint32_t next = i + 2 < size ? bytes[i + 2 + high] << 8 | bytes[i + 2 + !high] : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        append_utf8(decoded, code);
    }
    *text = (struct slice){decoded->items, decoded->items + decoded->count};
    return NULL;
}

struct lines lines_of(struct slice text)
{
    return (struct lines){text,
                          .ending = memchr(text.start, '\n', slice_length(text)) ? '\n' : '\r'};
}

bool lines_next(struct lines *lines, struct slice *line_ret)
{
    const char *start = lines->rest.start, *at = start, *end = lines->rest.end;
    size_t skipped = 0;
    for (; at < end; at++) {
        if (*at == lines->ending) {
            skipped++;
            start = at + 1;
        } else if (at == start && slice_starts_with((struct slice){at, end}, BYTE_ORDER_MARK)) {
            /* Files that were joined with cat have one at the start of each part. */
            start += strlen(BYTE_ORDER_MARK);
            at = start - 1;
        } else if (!is_blank(*at)) {
            break;
        }
    }
    lines->follows_gap = skipped > 0;
    lines->rest.start = at;
    if (at == end)
        return false;
    const char *ending = memchr(at, lines->ending, end - at);
    lines->number += skipped + 1;
    lines->is_unended = !ending;
    lines->rest.start = ending ? ending + 1 : end;
    *line_ret = (struct slice){start, slice_trim((struct slice){at, ending ?: end}).end};
    return true;
}
