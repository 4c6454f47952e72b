#include "libc/glibc_modules.h"

#include "util/text.h"

#define MAX_CHUNKS 64
#define MIN_CHUNK_ENTRIES 62
#define MAX_CHUNK_ENTRIES 1024
#define MAX_STATE_WORDS 640
#define MAX_CANDIDATES 4

/** The list is a chain of chunks, each a header and then its entries. */
struct chunk_header {
    uint64_t count, next;
};

struct chunk_entry {
    uint64_t generation, link_map;
};

/** How libc describes a field to libthread_db. */
struct field_description {
    uint32_t bits, count, offset;
};

static bool field_offset(struct image *libc, const char *symbol_name, uint32_t *offset_ret)
{
    struct image_symbol symbol;
    struct field_description field;
    if (!image_find_symbol(libc, symbol_name, &symbol) ||
        image_read(libc, symbol.address, &field, sizeof(field)) != sizeof(field))
        return false;
    *offset_ret = field.offset;
    return true;
}

static bool has_our_layout(struct image *libc)
{
    static const struct {
        const char *symbol;
        uint32_t offset;
    } fields[] = {
        {"_thread_db_dtv_slotinfo_list_len", offsetof(struct chunk_header, count)},
        {"_thread_db_dtv_slotinfo_list_next", offsetof(struct chunk_header, next)},
        {"_thread_db_dtv_slotinfo_list_slotinfo", sizeof(struct chunk_header)},
        {"_thread_db_dtv_slotinfo_gen", offsetof(struct chunk_entry, generation)},
        {"_thread_db_dtv_slotinfo_map", offsetof(struct chunk_entry, link_map)},
    };
    for (size_t i = 0; i < ARRAY_SIZE(fields); i++) {
        uint32_t offset;
        if (!field_offset(libc, fields[i].symbol, &offset) || offset != fields[i].offset)
            return false;
    }
    return true;
}

static bool search_list(struct process *process, uint64_t list, size_t max_chunks, uint64_t bias,
                        struct glibc_module *module_ret)
{
    struct chunk_header header = {0};
    struct chunk_entry entries[MAX_CHUNK_ENTRIES];
    process_read(process, list, &header.next, sizeof(header.next));
    for (uint64_t chunks = 0, first = 0; header.next && chunks < max_chunks; chunks++) {
        uint64_t start = header.next + sizeof(header);
        if (!process_read(process, header.next, &header, sizeof(header)) ||
            header.count > MAX_CHUNK_ENTRIES ||
            !process_read(process, start, entries, header.count * sizeof(*entries)))
            return false;
        /* Older releases leave a copy of the first module at the index 0. */
        for (size_t i = !first; i < header.count; i++) {
            /* The bias is the first field of the public part of a link_map. */
            uint64_t its_bias;
            if (entries[i].link_map &&
                process_read(process, entries[i].link_map, &its_bias, sizeof(its_bias)) &&
                its_bias == bias) {
                *module_ret = (struct glibc_module){.index = first + i,
                                                    .generation = entries[i].generation,
                                                    .entry = start + i * sizeof(*entries),
                                                    .link_map = entries[i].link_map};
                return true;
            }
        }
        first += header.count;
    }
    return false;
}

/** The loader's private state, in which it has the list, and the C library. */
struct loader {
    uint64_t state, state_size;
    const struct loaded_module *libc;
};

static struct loader find_loader(const struct address_space *space)
{
    size_t count;
    const struct loaded_module *modules = address_space_modules(space, &count);
    struct loader loader = {0};
    for (size_t i = 0; i < count; i++) {
        struct image *image = modules[i].module->image;
        const char *name = text_base_name(modules[i].module->path);
        struct image_symbol symbol;
        if (image && text_starts_with(name, "ld-") &&
            image_find_symbol(image, "_rtld_global", &symbol)) {
            loader.state = modules[i].bias + symbol.address;
            loader.state_size = symbol.size;
        }
        if (image && (text_starts_with(name, "libc.so") || text_starts_with(name, "libc-2.")))
            loader.libc = &modules[i];
    }
    return loader;
}

static bool may_be_first_chunk(struct process *process, uint64_t address)
{
    struct {
        struct chunk_header header;
        struct chunk_entry unused; /* no module has the index 0 */
    } start;
    return address && process_read(process, address, &start, sizeof(start)) &&
           start.header.count >= MIN_CHUNK_ENTRIES && start.header.count <= MAX_CHUNK_ENTRIES &&
           !start.unused.generation;
}

/** The address of the pointer to the first chunk, or 0. */
static uint64_t find_list(struct address_space *space)
{
    struct loader loader = find_loader(space);
    if (!loader.state || !loader.libc)
        return 0;
    struct image *libc = loader.libc->module->image;
    uint32_t offset;
    if (has_our_layout(libc) &&
        field_offset(libc, "_thread_db_rtld_global__dl_tls_dtv_slotinfo_list", &offset))
        return loader.state + offset;

    /* Older releases do not say where it is. */
    struct process *process = address_space_process(space);
    uint64_t words[MAX_STATE_WORDS];
    size_t count =
        process_read_some(process, loader.state, words, MIN(sizeof(words), loader.state_size)) /
        sizeof(*words);
    for (size_t i = count, tried = 0; i-- && tried < MAX_CANDIDATES;) {
        if (!may_be_first_chunk(process, words[i]))
            continue;
        tried++;
        /* The C library has thread-local storage, and is among the first to be loaded. */
        uint64_t list = loader.state + i * sizeof(*words);
        if (search_list(process, list, 1, loader.libc->bias, &(struct glibc_module){0}))
            return list;
    }
    return 0;
}

bool glibc_module_find(struct address_space *space, uint64_t bias, struct glibc_module *module)
{
    struct chunk_entry entry;
    if (module->entry &&
        process_read(address_space_process(space), module->entry, &entry, sizeof(entry)) &&
        entry.link_map == module->link_map && entry.generation == module->generation)
        return true;

    uint64_t version = address_space_version(space) + 1;
    uint64_t list = module->list_version == version ? module->list : find_list(space);
    *module = (struct glibc_module){0};
    bool is_found =
        list && search_list(address_space_process(space), list, MAX_CHUNKS, bias, module);
    module->list = list;
    module->list_version = version;
    return is_found;
}
