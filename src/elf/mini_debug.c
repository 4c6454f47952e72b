#include "elf/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "util/file.h"
#include "util/shortage.h"

#define MAX_UNPACKED_BYTES (256 * MIB)
#define MAX_DECODER_BYTES (128 * MIB)

static bool unpack(const uint8_t *packed, size_t size, int fd)
{
    AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    stream.next_in = packed;
    stream.avail_in = size;
    while (status == LZMA_OK && stream.total_out < MAX_UNPACKED_BYTES) {
        uint8_t piece[32 * KIB];
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = lzma_code(&stream, LZMA_FINISH);
        if (!file_write_all(fd, piece, sizeof(piece) - stream.avail_out))
            return false;
    }
    if (status == LZMA_MEM_ERROR)
        shortage_note(ENOMEM);
    return status == LZMA_STREAM_END;
}

struct elf_file *mini_debug_open(const struct elf_file *file)
{
    size_t size;
    AUTO_FREE uint8_t *packed = elf_file_load_section(file, ".gnu_debugdata", &size);
    if (!packed)
        return NULL;
    AUTO_CLOSE int fd = file_checked(memfd_create("gnu_debugdata", MFD_CLOEXEC));
    return fd >= 0 && unpack(packed, size, fd) ? elf_file_try_open(take_fd(&fd)) : NULL;
}
