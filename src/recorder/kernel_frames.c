#include "recorder/kernel_frames.h"

#include <inttypes.h>

#include "proc/kallsyms.h"
#include "proc/kernel_trace.h"
#include "symbolize/demangle.h"

#define MAX_FRAMES 128

struct kernel_frames {
    struct stream *stream;
    const char *kallsyms_path;
    bool has_read_symbols;
    struct kallsyms symbols;

    struct int_map modules;       /* in the catalog, by the address of the interned path */
    struct string_pool keys;      /* one for each place */
    struct int_map by_key;        /* locations, by the address of the key */
    struct int_map by_address[2]; /* locations of exact addresses, and of return addresses */
};

struct kernel_frames *kernel_frames_new(struct stream *stream, const char *kallsyms_path)
{
    struct kernel_frames *kernel = MEM_NEW(struct kernel_frames);
    kernel->stream = stream;
    kernel->kallsyms_path = kallsyms_path;
    return kernel;
}

void kernel_frames_free(struct kernel_frames *kernel)
{
    kallsyms_free(&kernel->symbols);
    int_map_free(&kernel->modules);
    string_pool_free(&kernel->keys);
    int_map_free(&kernel->by_key);
    for (size_t i = 0; i < ARRAY_SIZE(kernel->by_address); i++)
        int_map_free(&kernel->by_address[i]);
    free(kernel);
}

static uint32_t list_module(struct kernel_frames *kernel, const char *loadable)
{
    struct catalog *catalog = kernel->stream->catalog;
    AUTO_FREE char *name = loadable ? mem_printf("[kernel:%s]", loadable) : NULL;
    const char *path = catalog_intern(catalog, name ?: CATALOG_KERNEL_PATH);
    uint64_t index;
    if (!int_map_get(&kernel->modules, (uintptr_t)path, &index)) {
        index = catalog_add_module(catalog, &(struct profile_module){path, .found_in = "kallsyms"});
        int_map_put(&kernel->modules, (uintptr_t)path, index);
    }
    return index;
}

static uint32_t add_location(struct kernel_frames *kernel, const struct kernel_place *place,
                             bool is_return_address)
{
    struct catalog *catalog = kernel->stream->catalog;
    uint32_t index = catalog->locations.count;
    struct profile_location location = {.module = list_module(kernel, place->module),
                                        .has_address = place->symbol,
                                        .is_return_address = is_return_address,
                                        .language = LANGUAGE_KERNEL,
                                        .address = place->offset};
    VEC_PUSH(&catalog->locations, location);
    if (place->symbol) {
        AUTO_FREE char *name = demangle(place->symbol);
        struct profile_frame frame = {.function = name, .line = PROFILE_UNKNOWN};
        catalog_name_location(catalog, index, &frame, 1);
    }
    return index;
}

/** All places without a symbol are one location. */
static uint32_t locate_place(struct kernel_frames *kernel, const struct kernel_place *place,
                             bool is_return_address)
{
    is_return_address &= place->symbol != NULL;
    AUTO_FREE char *text = mem_printf("%d %" PRIx64 " %s %s", is_return_address, place->offset,
                                      place->symbol ?: "", place->module ?: "");
    uintptr_t key = (uintptr_t)string_pool_add(&kernel->keys, text);
    uint64_t index;
    if (!int_map_get(&kernel->by_key, key, &index)) {
        index = add_location(kernel, place, is_return_address);
        int_map_put(&kernel->by_key, key, index);
    }
    return index;
}

static void read_symbols(struct kernel_frames *kernel)
{
    kernel->has_read_symbols = true;
    FILE *file = fopen(kernel->kallsyms_path, "re");
    if (!file || !kallsyms_read(&kernel->symbols, file))
        stream_note(kernel->stream, &(struct finding){FINDING_KERNEL_SYMBOLS_UNREADABLE,
                                                      .detail = strerror(errno)});
    else if (!kernel->symbols.entries.count)
        stream_note(kernel->stream, &(struct finding){.kind = FINDING_KERNEL_SYMBOLS_HIDDEN});
    if (file)
        fclose(file);
}

static uint32_t locate_address(struct kernel_frames *kernel, uint64_t address,
                               bool is_return_address)
{
    if (!kernel->has_read_symbols)
        read_symbols(kernel);
    struct int_map *known = &kernel->by_address[is_return_address];
    uint64_t index;
    if (!int_map_get(known, address, &index)) {
        struct kernel_place place = kallsyms_find(&kernel->symbols, address, is_return_address);
        index = locate_place(kernel, &place, is_return_address);
        int_map_put(known, address, index);
    }
    return index;
}

static void append(const struct kernel_frames *kernel, location_list *locations, uint32_t index)
{
    bool repeats = locations->count && locations->items[locations->count - 1] == index;
    if (!repeats || kernel->stream->catalog->locations.items[index].frame_count)
        VEC_PUSH(locations, index);
}

static void append_chain(struct kernel_frames *kernel, const struct snapshot_extra *chain,
                         location_list *locations)
{
    for (size_t i = 0; i < MIN(chain->size / sizeof(uint64_t), MAX_FRAMES); i++) {
        uint64_t address;
        memcpy(&address, chain->bytes + i * sizeof(address), sizeof(address));
        append(kernel, locations, locate_address(kernel, address, i > 0));
    }
}

static void append_text(struct kernel_frames *kernel, const struct snapshot_extra *extra,
                        location_list *locations)
{
    AUTO_FREE char *text = mem_strndup((const char *)extra->bytes, extra->size);
    char *rest = text;
    struct kernel_place place;
    for (size_t i = 0; i < MAX_FRAMES && kernel_trace_next(&rest, &place); i++)
        append(kernel, locations, locate_place(kernel, &place, true));
}

static void note_refusal(struct stream *stream, int error)
{
    if (error == EACCES || error == EPERM)
        stream_note(stream, &(struct finding){.kind = FINDING_KERNEL_STACKS_DENIED});
    else if (error == ENOENT)
        stream_note(stream, &(struct finding){.kind = FINDING_KERNEL_STACKS_ABSENT});
    else
        stream_note(stream,
                    &(struct finding){FINDING_KERNEL_STACKS_UNREADABLE, .detail = strerror(error)});
}

void kernel_frames_append(struct kernel_frames *kernel, const struct snapshot *snapshot,
                          location_list *locations)
{
    const struct snapshot_extra *chain = snapshot_find_extra(snapshot, EXTRA_KERNEL_CHAIN),
                                *text = snapshot_find_extra(snapshot, EXTRA_KERNEL_TEXT);
    int error;
    if (chain)
        append_chain(kernel, chain, locations);
    else if (text)
        append_text(kernel, text, locations);
    else if (snapshot_read_extra(snapshot, EXTRA_KERNEL_REFUSAL, &error, sizeof(error)))
        note_refusal(kernel->stream, error);
}
