#include "heap/allocator.h"

#include "alloc/preload_library.h"
#include "elf/relocations.h"

static const struct known_allocator {
    const char *name;
    const char *mark;  /* a symbol that only it has */
    const char *total; /* a word with the bytes that it has from the system, or NULL */
} known_allocators[] = {
    {"jemalloc", "mallctl", NULL},
    {"jemalloc", "je_mallctl", NULL},
    {"jemalloc", "_rjem_mallctl", NULL},
    {"tcmalloc", "tc_malloc", "TCMalloc_SystemTaken"},
    {"tcmalloc", "TCMallocInternalMalloc", NULL},
    {"mimalloc", "mi_malloc", NULL},
    {"musl", "__dls3", NULL},
    {"musl", "__malloc_context", NULL},
    {"sanitizer", "__sanitizer_get_heap_size", NULL},
};

/** What one image has to do with allocation. */
struct traits {
    bool is_glibc, has_malloc, is_preload;
    const struct known_allocator *known;
    uint64_t total;
};

static void *open_traits(struct image *image)
{
    struct traits *traits = MEM_NEW(struct traits);
    traits->is_glibc = image_exports(image, "gnu_get_libc_version");
    traits->is_preload = preload_library_follows_blocks(image);
    /* glibc's loader used to export the malloc that it starts out with. */
    traits->has_malloc = image_exports(image, "malloc") && !image_exports(image, "_rtld_global");
    for (size_t i = 0; i < ARRAY_SIZE(known_allocators) && !traits->known; i++) {
        if (image_exports(image, known_allocators[i].mark))
            traits->known = &known_allocators[i];
    }
    struct image_symbol symbol;
    if (traits->known && traits->known->total &&
        image_find_symbol(image, traits->known->total, &symbol) && symbol.size == sizeof(uint64_t))
        traits->total = symbol.address;
    return traits;
}

static bool is_static_program(const struct loaded_module *module)
{
    return module->is_program && !image_segment_of_type(module->module->image, PT_INTERP);
}

struct allocators allocators_find(const struct address_space *space)
{
    static const struct image_extension kind = {open_traits, free};
    struct allocators found = {0};
    size_t count;
    const struct loaded_module *modules = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        const struct loaded_module *module = &modules[i];
        struct image *image = module->module->image;
        if (!image)
            continue;
        const struct traits *traits = image_extension(image, &kind);
        found.has_preload |= traits->is_preload;
        if ((traits->is_glibc || is_static_program(module)) && malloc_layouts_of(image)) {
            /* Of several copies, the one that was loaded first has the highest address. */
            if (!found.glibc || !found.glibc->is_program)
                found.glibc = module;
        } else if (!traits->known) {
            found.has_unknown_malloc |= traits->has_malloc;
        }
        if (traits->known && !found.other_has_malloc) {
            found.other = traits->known->name;
            found.other_has_malloc = traits->has_malloc && found.glibc != module;
            found.other_total = traits->total ? module->bias + traits->total : 0;
        }
    }
    return found;
}

struct malloc_state allocators_glibc_state(const struct allocators *allocators,
                                           const struct page_source *memory)
{
    const struct loaded_module *glibc = allocators->glibc;
    return malloc_state_of(memory, malloc_layouts_of(glibc->module->image), glibc->bias);
}
