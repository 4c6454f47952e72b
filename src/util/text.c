#include "util/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "util/bytes.h"
#include "util/clock.h"
#include "util/vec.h"

size_t text_decode(const char *text, uint32_t *code_ret)
{
    static const uint32_t smallest[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    uint32_t code = *code_ret = bytes[0];
    if (code < 0x80)
        return 1;
    if (code < 0xc0 || code >= 0xf8)
        return 0;
    size_t length = code < 0xe0 ? 2 : code < 0xf0 ? 3 : 4;
    code &= 0x7f >> length;
    for (size_t i = 1; i < length; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3f);
    }
    if (code < smallest[length] || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return 0;
    *code_ret = code;
    return length;
}

char *text_repair_utf8(const char *text)
{
    VEC(char) out = {0};
    VEC_RESERVE(&out, strlen(text) + 1);
    while (*text) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        VEC_APPEND(&out, length ? text : "\xef\xbf\xbd", length ? length : 3);
        text += MAX(length, 1);
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}

/* iconv() loads its converters with dlopen(), which the static build cannot. */
char *text_from_units(const void *units, size_t count, size_t width)
{
    static const unsigned char leads[] = {0, 0xc0, 0xe0, 0xf0};
    char *text = mem_alloc(4 * count + 1, 1), *out = text;
    for (struct bytes in = bytes_from(units, count * width, 0); in.at < in.end;) {
        uint32_t code = bytes_unsigned(&in, width);
        struct bytes after = in;
        uint32_t low = bytes_unsigned(&after, width);
        if (width == 2 && code >> 10 == 0xd800 >> 10 && low >> 10 == 0xdc00 >> 10) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (low & 0x3ff));
            in = after;
        }
        if (!code || code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
            code = 0xfffd;
        int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *out++ = (char)(leads[tail] | code >> 6 * tail);
        while (tail--)
            *out++ = (char)(0x80 | (code >> 6 * tail & 0x3f));
    }
    return text;
}

static bool is_printable(uint32_t code)
{
    return code >= 0x20 && !(code >= 0x7f && code < 0xa0) && !(code >= 0x2028 && code <= 0x202e) &&
           !(code >= 0x2066 && code <= 0x2069) && code != 0xfffe && code != 0xffff;
}

char *text_printable(const char *text)
{
    VEC(char) out = {0};
    VEC_RESERVE(&out, strlen(text) + 1);
    while (*text) {
        uint32_t code;
        size_t length = text_decode(text, &code);
        if (length && is_printable(code)) {
            VEC_APPEND(&out, text, length);
            text += length;
        } else {
            char escape[5];
            snprintf(escape, sizeof(escape), "\\x%02x", (unsigned char)*text++);
            VEC_APPEND(&out, escape, 4);
        }
    }
    VEC_PUSH(&out, '\0');
    return out.items;
}

struct short_text text_bytes(double bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct short_text out = {"0"};
    size_t unit = 0;
    for (; fabs(bytes) >= 1023.5 && unit + 1 < ARRAY_SIZE(units); unit++)
        bytes /= 1024;
    int decimals = fabs(bytes) < (unit ? 9.95 : 1);
    if (bytes != 0)
        snprintf(out.text, sizeof(out.text), "%.*f %s", decimals, bytes, units[unit]);
    return out;
}

struct short_text text_duration(int64_t ns)
{
    struct short_text out;
    if (ns < NS_PER_MS)
        snprintf(out.text, sizeof(out.text), "%.0f us", (double)ns / NS_PER_US);
    else if (ns < NS_PER_S)
        snprintf(out.text, sizeof(out.text), "%.*f ms", ns < 10 * NS_PER_MS,
                 (double)ns / NS_PER_MS);
    else
        snprintf(out.text, sizeof(out.text), "%.1f s", (double)ns / NS_PER_S);
    return out;
}

struct short_text text_count(int64_t count)
{
    char digits[24];
    int length = snprintf(digits, sizeof(digits), "%" PRId64, count);
    struct short_text out = {{0}};
    for (int i = 0, used = 0; i < length; i++) {
        if (i > (count < 0) && (length - i) % 3 == 0)
            out.text[used++] = ',';
        out.text[used++] = digits[i];
    }
    return out;
}
