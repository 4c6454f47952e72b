#include "libc/streams.h"

#define FILE_LOCK_OFFSET 136 /* of the pointer to it, in glibc's ABI on 64-bit systems */

const char *streams_name_lock(struct address_space *space, uint64_t address)
{
    static const struct {
        const char *symbol, *name;
    } streams[] = {
        {"_IO_2_1_stdout_", "stdout"},
        {"_IO_2_1_stderr_", "stderr"},
        {"_IO_2_1_stdin_", "stdin"},
    };
    /* Their locks are private variables of the module that has the streams. */
    const struct loaded_module *loaded = address_space_find(space, address);
    struct image *image = loaded ? loaded->module->image : NULL;
    for (size_t i = 0; image && i < ARRAY_SIZE(streams); i++) {
        struct image_symbol stream;
        uint64_t lock;
        if (image_find_symbol(image, streams[i].symbol, &stream) &&
            process_read(address_space_process(space),
                         loaded->bias + stream.address + FILE_LOCK_OFFSET, &lock, sizeof(lock)) &&
            lock == address)
            return streams[i].name;
    }
    return NULL;
}
