#include "util/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#include "util/text.h"

#define GZIP_WINDOW (MAX_WBITS + 16)
#define CHUNK (64 * KIB)

bool gzip_has_magic(const uint8_t *bytes, size_t size)
{
    return size >= 2 && bytes[0] == 0x1f && bytes[1] == 0x8b;
}

/** Decompress every member of the file, until *@total_ret is past @limit. @out may be NULL. */
static struct error *inflate_all(const uint8_t *bytes, size_t size, size_t limit, byte_list *out,
                                 size_t *total_ret)
{
    AUTO(inflateEnd) z_stream stream = {.next_in = bytes, .avail_in = size};
    int result = inflateInit2(&stream, GZIP_WINDOW);
    for (*total_ret = 0; result == Z_OK;) {
        uint8_t chunk[CHUNK];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        result = inflate(&stream, Z_NO_FLUSH);
        size_t count = sizeof(chunk) - stream.avail_out;
        if (out)
            VEC_APPEND(out, chunk, MIN(count, limit - *total_ret));
        *total_ret += count;
        if (*total_ret > limit)
            return NULL;
        if (result == Z_STREAM_END && stream.avail_in)
            result = inflateReset(&stream);
    }
    if (result == Z_STREAM_END)
        return NULL;
    return error_new(ERROR_FAILURE, "at byte %zu: the gzip data is damaged: %s",
                     size - stream.avail_in, stream.msg ?: "it is cut short");
}

struct error *gzip_measure(const uint8_t *bytes, size_t size, size_t limit, size_t *total_ret)
{
    return inflate_all(bytes, size, limit, NULL, total_ret);
}

struct error *gzip_inflate_start(const uint8_t *bytes, size_t size, size_t limit, byte_list *out)
{
    size_t total;
    return inflate_all(bytes, size, limit, out, &total);
}

struct error *gzip_inflate(const uint8_t *bytes, size_t size, size_t limit, byte_list *out)
{
    size_t total;
    TRY(inflate_all(bytes, size, limit, out, &total));
    if (total > limit)
        return error_new(ERROR_FAILURE, "it decompresses to more than the limit of %s",
                         text_bytes((double)limit).text);
    return NULL;
}

struct error *gzip_write(FILE *out, const uint8_t *bytes, size_t size)
{
    AUTO(deflateEnd) z_stream stream = {.next_in = bytes, .avail_in = size};
    int result = deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, GZIP_WINDOW, 8,
                              Z_DEFAULT_STRATEGY);
    while (result == Z_OK) {
        uint8_t chunk[CHUNK];
        stream.next_out = chunk;
        stream.avail_out = sizeof(chunk);
        result = deflate(&stream, Z_FINISH);
        fwrite(chunk, 1, sizeof(chunk) - stream.avail_out, out);
    }
    return result == Z_STREAM_END ? NULL
                                  : error_new(ERROR_FAILURE, "cannot compress: %s", zError(result));
}
