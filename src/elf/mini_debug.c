#include "elf/mini_debug.h"

#include <lzma.h>
#include <sys/mman.h>

#include "util/file.h"
#include "util/shortage.h"

#define MAX_UNPACKED_BYTES (256 * MIB)

/** Real symbol tables shrink to a tenth or so. What is small anyway may have shrunk by any factor.
 */
#define MAX_COMPRESSION_FACTOR 100
#define SMALL_UNPACKED_BYTES (4 * MIB)

#define MAX_DECODER_BYTES (128 * MIB)

static bool unpack(const uint8_t *packed, size_t size, int fd, const struct debug_task *task)
{
    size_t limit = MAX_UNPACKED_BYTES;
    if (task->account)
        limit = MIN(limit, MAX(SMALL_UNPACKED_BYTES, size * MAX_COMPRESSION_FACTOR));
    AUTO(lzma_end) lzma_stream stream = LZMA_STREAM_INIT;
    lzma_ret status = lzma_stream_decoder(&stream, MAX_DECODER_BYTES, 0);
    stream.next_in = packed;
    stream.avail_in = size;
    while (status == LZMA_OK && stream.total_out < limit && debug_task_may_take(task, 0)) {
        uint8_t piece[32 * KIB];
        stream.next_out = piece;
        stream.avail_out = sizeof(piece);
        status = lzma_code(&stream, LZMA_FINISH);
        if (!file_write_all(fd, piece, sizeof(piece) - stream.avail_out))
            return false;
    }
    if (status == LZMA_OK && stream.total_out >= limit)
        debug_task_give_up(task, DEBUG_OVER_SIZE);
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
    AUTO_DEBUG_TASK task = debug_task_begin(file->account, DEBUG_TABLES);
    if (fd < 0 || !unpack(packed, size, fd, &task))
        return NULL;
    struct elf_file *inner = elf_file_try_open(take_fd(&fd));
    if (inner)
        inner->account = file->account;
    return inner;
}
