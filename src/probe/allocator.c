#include "probe/allocator.h"

#include <fcntl.h>
#include <inttypes.h>
#include <link.h>
#include <stdio.h>

#include "elf/relocations.h"

#define MAX_DYNAMIC_ENTRIES 256
#define MAX_LINKED_MODULES 4096
#define MAX_INSTRUCTION_BYTES 16
#define PAGE_IS_PRESENT (UINT64_C(1) << 63)

static bool has_allocator(const struct loaded_module *module)
{
    return module && module->module->image && plan_has_allocator(module->module->image);
}

/** The head of the loader's list of modules, which is in the order that it searches them; or 0. */
static uint64_t find_link_map(struct process *process, const struct loaded_module *program)
{
    const GElf_Phdr *segment = image_segment_of_type(program->module->image, PT_DYNAMIC);
    GElf_Dyn entries[MAX_DYNAMIC_ENTRIES];
    size_t size = segment ? process_read_some(process, program->bias + segment->p_vaddr, entries,
                                              MIN(segment->p_memsz, sizeof(entries)))
                          : 0;
    for (size_t i = 0; i < size / sizeof(*entries); i++) {
        struct r_debug debug;
        if (entries[i].d_tag == DT_DEBUG &&
            process_read(process, entries[i].d_un.d_ptr, &debug, sizeof(debug)))
            return (uintptr_t)debug.r_map;
    }
    return 0;
}

static const struct loaded_module *first_in_search_order(struct address_space *space,
                                                         const struct loaded_module *program)
{
    struct process *process = address_space_process(space);
    uint64_t address = program ? find_link_map(process, program) : 0;
    struct link_map link;
    for (int i = 0; i < MAX_LINKED_MODULES && process_read(process, address, &link, sizeof(link));
         i++, address = (uintptr_t)link.l_next) {
        const struct loaded_module *module = address_space_find(space, (uintptr_t)link.l_ld);
        if (has_allocator(module))
            return module;
    }
    return NULL;
}

/** Without an interpreter a program is static, unless it is the loader itself. */
static bool loads_libraries(struct image *program)
{
    return image_segment_of_type(program, PT_INTERP) || image_exports(program, "_rtld_global");
}

/** Such a program leaves only scraps to malloc(), which would pass for all that it allocates. */
static bool has_prefixed_jemalloc(struct image *program)
{
    static const char *const names[] = {"je_malloc", "_rjem_malloc"};
    struct image_symbol plain = {0}, prefixed;
    image_find_symbol(program, "malloc", &plain);
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (image_find_symbol(program, names[i], &prefixed) && prefixed.address != plain.address)
            return true;
    }
    return false;
}

struct error *allocator_find(struct address_space *space, const struct loaded_module **module_ret)
{
    size_t count, candidates = 0;
    const struct loaded_module *modules = address_space_modules(space, &count), *program = NULL;
    *module_ret = NULL;
    for (size_t i = 0; i < count; i++) {
        if (modules[i].is_program && modules[i].module->image)
            program = &modules[i];
        if (has_allocator(&modules[i])) {
            *module_ret = &modules[i];
            candidates++;
        }
    }
    if (program && has_prefixed_jemalloc(program->module->image))
        return error_new(ERROR_FAILURE, "%s has a jemalloc of its own, which bypasses malloc",
                         program->module->path);
    if (candidates > 1 && !(*module_ret = first_in_search_order(space, program)))
        return error_new(ERROR_FAILURE, "cannot tell which of its %zu allocators serves it",
                         candidates);
    if (!candidates && program && !loads_libraries(program->module->image))
        return error_hint(error_new(ERROR_FAILURE,
                                    "it has no malloc to probe: %s is static, and names none",
                                    program->module->path),
                          "if it is stripped, install its debug file");
    return NULL;
}

int allocator_open_file(struct address_space *space, const struct loaded_module *module)
{
    const struct mapping *mapping = maps_find(address_space_maps(space), module->start);
    char name[64] = "";
    if (mapping)
        snprintf(name, sizeof(name), "map_files/%" PRIx64 "-%" PRIx64, mapping->start,
                 mapping->end);
    int fd = mapping ? process_open_entry(address_space_process(space), name, O_RDONLY) : -1;
    /* The loader splits the first mapping as it goes. */
    return fd >= 0 ? fd : fcntl(image_file(module->module->image)->fd, F_DUPFD_CLOEXEC, 0);
}

struct error *allocator_check_code(struct process *process, const struct loaded_module *module,
                                   const struct probe_plan *plan)
{
    /* A probe goes into a file, at an offset: here it would miss the code, or hit other code. */
    if (module->is_displaced)
        return error_new(ERROR_FAILURE, "the code of malloc in %s is not mapped from its own file",
                         module->module->path);
    VEC_FOREACH (point, &plan->points) {
        uint8_t running[MAX_INSTRUCTION_BYTES], stored[MAX_INSTRUCTION_BYTES] = {0};
        if (!process_read(process, module->bias + point->address, running, point->length))
            return error_errno("cannot read the code of %s", module->module->path);
        image_read(module->module->image, point->address, stored, point->length);
        /* That is another tool's probe, or one that a parent has handed down. */
        if (running[0] == probe_arch.trap_byte)
            running[0] = stored[0];
        if (memcmp(running, stored, point->length) != 0)
            return error_new(ERROR_FAILURE, "something has patched the code of malloc in %s",
                             module->module->path);
    }
    return NULL;
}

int64_t allocator_count_absent_bytes(struct process *process, const struct loaded_module *module,
                                     const struct probe_plan *plan)
{
    AUTO_CLOSE int fd = process_open_entry(process, "pagemap", O_RDONLY);
    uint64_t page_bytes = (uint64_t)sysconf(_SC_PAGESIZE), last_page = 0, bytes = 0;
    VEC_FOREACH (point, &plan->points) {
        uint64_t page = (module->bias + point->address) / page_bytes, entry;
        if (page != last_page &&
            pread(fd, &entry, sizeof(entry), (off_t)(page * sizeof(entry))) == sizeof(entry) &&
            !(entry & PAGE_IS_PRESENT))
            bytes += page_bytes;
        last_page = page;
    }
    return (int64_t)bytes;
}
