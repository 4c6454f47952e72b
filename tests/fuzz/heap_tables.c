/* What `heap` parses besides chunks: a library's data, vtables, and the text of smaps. */
#include "heap/types.h"
#include "libc/malloc_layout.h"
#include "proc/smaps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

struct input {
    const char *bytes;
    size_t size;
};

static size_t read_input(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct input *input = source;
    size = address < input->size ? MIN(size, input->size - address) : 0;
    return size ? (memcpy(buffer, input->bytes + address, size), size) : 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!size)
        return 0;
    AUTO_FREE uint64_t *words = mem_alloc(size, 1);
    memcpy(words, data, size);
    struct malloc_layouts layouts;
    malloc_layout_find(words, size / sizeof(*words), 0, size % 2, &layouts);

    struct input input = {(const char *)data, size};
    free(types_name_by_rtti(&(struct code_reader){read_input, &input}, 2 * sizeof(*words)));

    AUTO(smaps_free) struct smaps smaps = {0};
    FILE *text = fmemopen(words, size, "r");
    smaps_parse(text, &smaps);
    fclose(text);
    return 0;
}
