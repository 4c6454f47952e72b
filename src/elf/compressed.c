#include "elf/compressed.h"

#define ZLIB_CONST
#include <endian.h>
#include <string.h>
#include <zlib.h>
#include <zstd.h>
#include <zstd_errors.h>

#define COMPRESSION_ZSTD 2 /* not in every <elf.h> */
#define GNU_MAGIC "ZLIB"
#define GNU_MAGIC_BYTES 4

/** The budget is checked whenever this much has gone in or come out. */
#define STEP_BYTES MIB

static struct error *damaged(void)
{
    return error_new(ERROR_FAILURE, "a compressed section is damaged");
}

static struct error *out_of_memory(void)
{
    errno = ENOMEM;
    return error_errno("cannot unpack a section");
}

static bool has_gnu_magic(const void *bytes, size_t size)
{
    return size >= GNU_MAGIC_BYTES && memcmp(bytes, GNU_MAGIC, GNU_MAGIC_BYTES) == 0;
}

static bool take_header(struct compressed_section *compressed, void *header, size_t size)
{
    if (compressed->packed_size < size)
        return false;
    memcpy(header, compressed->packed, size);
    compressed->packed += size;
    compressed->packed_size -= size;
    return true;
}

static struct error *read_standard_header(struct compressed_section *compressed)
{
    Elf64_Chdr header;
    if (!take_header(compressed, &header, sizeof(header)))
        return damaged();
    if (header.ch_type != ELFCOMPRESS_ZLIB && header.ch_type != COMPRESSION_ZSTD)
        return error_hint(error_new(ERROR_FAILURE, "a section has the unknown compression %u",
                                    (unsigned)header.ch_type),
                          "unpack it with objcopy --decompress-debug-sections");
    compressed->is_zstd = header.ch_type == COMPRESSION_ZSTD;
    compressed->size = header.ch_size;
    return NULL;
}

static struct error *read_gnu_header(struct compressed_section *compressed)
{
    char magic[GNU_MAGIC_BYTES];
    uint64_t size;
    if (!take_header(compressed, magic, sizeof(magic)) || !has_gnu_magic(magic, sizeof(magic)) ||
        !take_header(compressed, &size, sizeof(size)))
        return damaged();
    compressed->size = be64toh(size);
    return NULL;
}

struct error *compressed_open(Elf_Scn *section, bool has_gnu_name,
                              struct compressed_section *compressed_ret)
{
    GElf_Shdr header;
    if (!gelf_getshdr(section, &header))
        return damaged();
    bool is_standard = header.sh_flags & SHF_COMPRESSED;
    header.sh_flags &= ~(uint64_t)SHF_COMPRESSED;
    header.sh_type = SHT_PROGBITS;
    Elf_Data *data = gelf_update_shdr(section, &header) ? elf_getdata(section, NULL) : NULL;
    if (!data || !data->d_buf)
        return damaged();
    *compressed_ret = (struct compressed_section){section, data, .has_gnu_name = has_gnu_name,
                                                  data->d_buf, data->d_size};
    return (is_standard ? read_standard_header : read_gnu_header)(compressed_ret);
}

static struct error *unpack_zlib(const struct compressed_section *compressed, uint8_t *buffer,
                                 const struct debug_task *task)
{
    AUTO(inflateEnd) z_stream stream = {.next_in = compressed->packed, .next_out = buffer};
    int status = inflateInit(&stream);
    while (status == Z_OK && debug_task_may_take(task, 0)) {
        stream.avail_in =
            MIN(compressed->packed + compressed->packed_size - stream.next_in, (ssize_t)STEP_BYTES);
        stream.avail_out = MIN(buffer + compressed->size - stream.next_out, (ssize_t)STEP_BYTES);
        status = inflate(&stream, Z_NO_FLUSH);
        /* A section may be several streams in a row. */
        if (status == Z_STREAM_END && stream.next_out < buffer + compressed->size)
            status = inflateReset(&stream);
    }
    return status == Z_STREAM_END ? NULL : status == Z_MEM_ERROR ? out_of_memory() : damaged();
}

DEFINE_CLEANUP(ZSTD_DStream *, ZSTD_freeDStream)

static struct error *unpack_zstd(const struct compressed_section *compressed, void *buffer,
                                 const struct debug_task *task)
{
    AUTO(ZSTD_freeDStreamp) ZSTD_DStream *stream = ZSTD_createDStream();
    if (!stream)
        return out_of_memory();
    ZSTD_inBuffer in = {compressed->packed, 0, 0};
    ZSTD_outBuffer out = {buffer, 0, 0};
    while (debug_task_may_take(task, 0)) {
        size_t before = in.pos + out.pos;
        in.size = MIN(in.pos + STEP_BYTES, compressed->packed_size);
        out.size = MIN(out.pos + STEP_BYTES, compressed->size);
        size_t pending = ZSTD_decompressStream(stream, &out, &in);
        if (ZSTD_getErrorCode(pending) == ZSTD_error_memory_allocation)
            return out_of_memory();
        if (!pending && out.pos == compressed->size)
            return NULL;
        if (ZSTD_isError(pending) || in.pos + out.pos == before)
            break;
    }
    return damaged();
}

struct error *compressed_unpack(const struct compressed_section *compressed, void *buffer,
                                const struct debug_task *task)
{
    TRY(compressed->is_zstd ? unpack_zstd(compressed, buffer, task)
                            : unpack_zlib(compressed, buffer, task));
    /* libdw would go by the name and unpack that once more, to any size. */
    if (compressed->has_gnu_name && has_gnu_magic(buffer, compressed->size))
        return damaged();
    compressed->data->d_buf = buffer;
    compressed->data->d_size = compressed->size;
    return NULL;
}
