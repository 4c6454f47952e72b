#include "alloc/preload_library.h"

#include <fcntl.h>

#include "elf/relocations.h"
#include "util/descriptors.h"

#define MAX_ANCHOR_DISTANCE (16 * MIB)

static struct error *open_module(struct process *process, const struct loaded_module *module,
                                 struct preload_library *library_ret)
{
    struct image *image = module->module->image;
    struct image_symbol anchor, layout;
    if (!image_find_symbol(image, SITE_ANCHOR_SYMBOL, &anchor))
        return NULL;
    uint64_t version = 0, layout_version = 0;
    image_read(image, anchor.address, &version, sizeof(version));
    if (version != SITE_RING_VERSION)
        return error_new(ERROR_FAILURE, "%s is from another release of attach-prof",
                         module->module->path);
    if (image_find_symbol(image, SITE_LAYOUT_SYMBOL, &layout))
        image_read(image, layout.address, &layout_version, sizeof(layout_version));

    int memory_fd = descriptors_adopt(process_open_entry(process, "mem", O_RDWR));
    if (memory_fd < 0)
        return error_errno("cannot open /proc/%d/mem", process->pid);
    *library_ret = (struct preload_library){memory_fd, module->bias + anchor.address,
                                            .has_only_ring = layout_version != SITE_LAYOUT};
    return NULL;
}

struct error *preload_library_open(const struct alloc_target *target,
                                   struct preload_library *library_ret)
{
    *library_ret = (struct preload_library){.memory_fd = -1};
    size_t count;
    const struct loaded_module *modules = address_space_modules(target->space, &count);
    for (size_t i = 0; i < count && library_ret->memory_fd < 0; i++) {
        struct image *image = modules[i].module->image;
        if (image && image_segment_of_type(image, PT_TLS))
            TRY(open_module(target->process, &modules[i], library_ret));
    }
    return NULL;
}

bool preload_library_is_there(struct preload_library *library)
{
    struct site_anchor anchor;
    if (!preload_read(library, library->anchor, &anchor, sizeof(anchor)) ||
        anchor.version != SITE_RING_VERSION || (uintptr_t)anchor.self != library->anchor)
        return false;
    /* The loader may be halfway through the anchor, with the ring's ELF address still in it. */
    uint64_t ring = (uintptr_t)anchor.ring;
    if (!library->ring && ring > library->anchor && ring - library->anchor < MAX_ANCHOR_DISTANCE)
        library->ring = ring;
    return ring && ring == library->ring;
}

bool preload_read(const struct preload_library *library, uint64_t address, void *buffer,
                  size_t size)
{
    ssize_t done = pread(library->memory_fd, buffer, size, (off_t)address);
    /* What is read next often vouches for this, and a system call need not keep the two in order.
     */
    __atomic_thread_fence(__ATOMIC_ACQUIRE);
    return done == (ssize_t)size;
}

bool preload_write(const struct preload_library *library, uint64_t address, const void *buffer,
                   size_t size)
{
    return pwrite(library->memory_fd, buffer, size, (off_t)address) == (ssize_t)size;
}

/** The runtime that has this may not be mapped yet. */
static bool starts_sanitizer(struct image *program)
{
    static const char *const starters[] = {"__asan_init", "__hwasan_init", "__lsan_init",
                                           "__msan_init", "__tsan_init"};
    const struct symbol_table *symbols = image_dynamic_symbols(program);
    for (size_t i = 0; i < symbols->count; i++) {
        /* A weak one only asks whether there is a sanitizer. */
        if (GELF_ST_BIND(symbols->symbols[i].st_info) == STB_WEAK)
            continue;
        const char *name = symbol_table_name(symbols, i);
        for (size_t j = 0; name && j < ARRAY_SIZE(starters); j++) {
            if (strcmp(name, starters[j]) == 0)
                return true;
        }
    }
    return false;
}

static bool has_sanitizer(const struct loaded_module *module)
{
    struct image *image = module->module->image;
    if (!image)
        return false;
    if (image_exports(image, "__sanitizer_get_allocated_size"))
        return true;
    /* gcc's static runtimes export only their stand-ins. No mere allocator has this one. */
    return module->is_program && (starts_sanitizer(image) || (image_exports(image, "malloc") &&
                                                              image_exports(image, "sigaction")));
}

static struct error *check_sanitizers(const struct address_space *space)
{
    size_t count;
    const struct loaded_module *modules = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        if (has_sanitizer(&modules[i]))
            return error_hint(error_new(ERROR_FAILURE,
                                        "the program runs with a sanitizer, which has its own "
                                        "allocator, so the preload library has stepped aside"),
                              "use a build without -fsanitize=address, leak, memory or thread");
    }
    return NULL;
}

static bool is_bypassed(struct process *process, const struct loaded_module *module)
{
    struct image *image = module->module->image;
    struct image_symbol flag;
    uint8_t value;
    return image && image_exports(image, SITE_BYPASSED_SYMBOL) &&
           image_find_symbol(image, SITE_BYPASSED_SYMBOL, &flag) &&
           process_read(process, module->bias + flag.address, &value, sizeof(value)) && value;
}

struct error *preload_check_calls(const struct alloc_target *target)
{
    TRY(check_sanitizers(target->space));
    size_t count;
    const struct loaded_module *modules = address_space_modules(target->space, &count);
    for (size_t i = 0; i < count; i++) {
        if (!is_bypassed(target->process, &modules[i]))
            continue;
        TRY(preload_check_own_malloc(target->space));
        return error_hint(error_new(ERROR_FAILURE, "another allocator comes before the preload "
                                                   "library, and takes all the calls"),
                          "put libattach-prof.so first in LD_PRELOAD");
    }
    return NULL;
}

struct error *preload_check_own_malloc(const struct address_space *space)
{
    size_t count;
    const struct loaded_module *modules = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        struct image *image = modules[i].module->image;
        if (modules[i].is_program && image && image_exports(image, "malloc"))
            return error_hint(error_new(ERROR_FAILURE, "the program has its own malloc, which the "
                                                       "preload library cannot stand in for"),
                              "link the allocator as a shared library");
    }
    return NULL;
}
