#include "modules/layout.h"

#include <inttypes.h>

#include "modules/displaced.h"
#include "modules/invoked_name.h"
#include "modules/moved_code.h"
#include "util/search.h"

#define MAX_DISPLACED 1024
#define MAX_COMPARED_BYTES (128 * MIB) /* in one scan */
#define SMALL_BINARY_BYTES (4 * MIB)
#define MAX_FOREIGN_RANGES 256

struct scanner {
    const struct layout_scan *scan;
    struct layout layout;
    char *program_path;
    bool has_program;
    size_t displaced_count;
    uint64_t compare_budget_bytes;
};

static bool starts_binary(const struct maps *maps, const struct mapping *first)
{
    if (first->offset || !first->readable)
        return false;
    if (!first->inode)
        return strcmp(first->path, "[vdso]") == 0;
    /* Only files with code are touched: reading a mapped device could have effects. */
    const struct mapping *end = maps->mappings.items + maps->mappings.count;
    for (const struct mapping *next = first; next < MIN(end, first + 16); next++) {
        if (next->executable && next->inode == first->inode && next->device == first->device)
            return true;
    }
    return false;
}

static ino_t inode_of(const struct mapped_binary *binary)
{
    return binary->source ? binary->source->inode : 0;
}

/** The index in @layout of the module that @binary still is, or -1. */
static ssize_t find_unchanged(const struct layout *layout, const struct mapped_binary *binary)
{
    const struct loaded_module *loaded = FIND_RANGE(&layout->modules, binary->start);
    if (!loaded || loaded->start != binary->start || loaded->end != binary->end)
        return -1;
    ssize_t index = loaded - layout->modules.items;
    const struct presence *presence = &layout->presences.items[index];
    if (!build_id_equal(&presence->build_id, &binary->headers.build_id))
        return -1;
    const struct image *image = loaded->module->image;
    bool is_same_file =
        presence->inode == inode_of(binary) && presence->source_offset == binary->source_offset;
    /* What we copied of it while its loader was at work may have been half another's. */
    if (loaded->module->has_no_file && presence->fingerprint != binary->fingerprint)
        return -1;
    /* The last of its segments may have been moved out of the file since. */
    if (presence->build_id.size)
        return is_same_file || !binary->source ? index : -1;
    if (!binary->source && presence->inode)
        return image && locate_contents_equal(image_file(image), binary) ? index : -1;
    return is_same_file && (binary->source || presence->fingerprint == binary->fingerprint) &&
                   (!image || elf_file_is_intact(image_file(image)))
               ? index
               : -1;
}

/** When the program's file is not mapped, the first binary that is no library stands for it. */
static bool is_program(const struct scanner *scanner, const struct mapped_binary *binary)
{
    if (!scanner->program_path)
        return false;
    if (binary->source && !binary->source_offset &&
        strcmp(binary->source->path, scanner->program_path) == 0)
        return true;
    if (scanner->has_program || !binary->is_displaced ||
        (binary->source && !binary->source->deleted))
        return false;
    return binary->headers.file.e_type == ET_EXEC ||
           mapped_binary_dynamic_value(binary, DT_FLAGS_1) & DF_1_PIE;
}

static struct loaded_module open_binary(const struct scanner *scanner,
                                        const struct mapped_binary *binary)
{
    const char *program_path = is_program(scanner, binary) ? scanner->program_path : NULL;
    AUTO_FREE char *alias =
        program_path ? invoked_name_find(binary->view->root, program_path) : NULL;
    return (struct loaded_module){
        module_cache_get(scanner->scan->cache, binary, program_path, alias), binary->start,
        binary->end, binary->bias, .is_program = program_path};
}

/** What has the module's code. A whole binary that serves as its debug file is the best witness. */
static const struct elf_file *find_original(const struct module *module)
{
    const struct elf_file *debug = image_debug_file(module->image);
    GElf_Shdr text;
    return module->origin == FILE_IN_MEMORY && debug && elf_file_section(debug, ".text", &text)
               ? debug
               : image_file(module->image);
}

/** Code is often moved by mapping memory over it and filling that, and we may have come between. */
static bool is_still_foreign(const range_list *foreign, const struct mapped_binary *binary,
                             const struct elf_file *original)
{
    VEC_FOREACH (range, foreign) {
        if (moved_code_compare_page(binary->view, original, binary->bias, range->start) ==
            CODE_ALIKE)
            return false;
    }
    return true;
}

/** A large binary is compared only in part. One with too many such pages loses all of its names. */
static void add_suspect_page(const struct mapped_binary *binary, const struct elf_file *original,
                             struct presence *presence)
{
    uint64_t address = presence->suspect_address, page_size = binary->view->pages->source.page_size;
    if (!address || ranges_find(&presence->foreign, address) ||
        moved_code_compare_page(binary->view, original, binary->bias, address) != CODE_FOREIGN)
        return;
    uint64_t page = address - address % page_size;
    if (presence->foreign.count < MAX_FOREIGN_RANGES)
        ranges_add(&presence->foreign, page, page + page_size, 0);
    else
        ranges_add(&presence->foreign, binary->start, binary->end, 0);
    ranges_sort(&presence->foreign);
}

/** The ranges in @presence are borrowed on entry, and its own afterwards. */
static void check_moved_code(struct scanner *scanner, const struct mapped_binary *binary,
                             struct loaded_module *loaded, struct presence *presence)
{
    uint64_t signature = moved_code_signature(binary);
    range_list earlier = presence->foreign;
    presence->foreign = (range_list){0};
    loaded->is_displaced = signature || binary->is_displaced;
    if (signature && loaded->module->image) {
        const struct elf_file *original = find_original(loaded->module);
        bool is_small = binary->end - binary->start <= SMALL_BINARY_BYTES;
        if (signature != presence->moved_signature || (presence->suspect_address && is_small) ||
            !is_still_foreign(&earlier, binary, original))
            moved_code_compare(binary, original, &scanner->compare_budget_bytes,
                               &presence->foreign);
        else
            VEC_APPEND(&presence->foreign, earlier.items, earlier.count);
        add_suspect_page(binary, original, presence);
    }
    presence->suspect_address = 0;
    presence->moved_signature = signature;
}

static void insert(struct layout *layout, struct loaded_module loaded, struct presence presence)
{
    size_t at = layout->modules.count;
    VEC_PUSH(&layout->modules, loaded);
    VEC_PUSH(&layout->presences, presence);
    for (; at && layout->modules.items[at - 1].start > loaded.start; at--) {
        layout->modules.items[at] = layout->modules.items[at - 1];
        layout->presences.items[at] = layout->presences.items[at - 1];
    }
    layout->modules.items[at] = loaded;
    layout->presences.items[at] = presence;
}

static void add_binary(struct scanner *scanner, const struct mapped_binary *binary)
{
    const struct layout_scan *scan = scanner->scan;
    ssize_t old = find_unchanged(scan->earlier, binary);
    struct loaded_module loaded;
    struct presence presence = {
        .build_id = binary->headers.build_id,
        .build_id_address = binary->start + binary->headers.build_id_position,
        .first_seen_ns = scan->now_ns,
        .last_seen_ns = scan->now_ns,
    };
    if (old >= 0) {
        loaded = scan->earlier->modules.items[old];
        presence = scan->earlier->presences.items[old];
        module_retain(loaded.module);
    } else {
        loaded = open_binary(scanner, binary);
    }
    presence.first_mapping_end = maps_find(binary->view->maps, binary->start)->end;
    presence.inode = inode_of(binary);
    presence.source_offset = binary->source_offset;
    presence.fingerprint = binary->fingerprint;
    presence.is_read_displaced = binary->is_displaced;
    check_moved_code(scanner, binary, &loaded, &presence);
    scanner->has_program |= loaded.is_program;
    insert(&scanner->layout, loaded, presence);
}

/** The kernel may put another binary into a gap between the segments of a loader or a program. */
static void end_before_next_binary(const struct process_view *view, const struct mapping *first,
                                   struct mapped_binary *binary)
{
    const struct mapping *end = view->maps->mappings.items + view->maps->mappings.count;
    for (const struct mapping *next = first + 1; next < end && next->start < binary->end; next++) {
        struct mapped_binary other;
        if (next->inode != first->inode && starts_binary(view->maps, next) &&
            mapped_binary_read(view, next, &other))
            binary->end = next->start;
    }
}

static void add_ordinary_binaries(struct scanner *scanner)
{
    const struct process_view *view = scanner->scan->view;
    uint64_t covered = 0;
    VEC_FOREACH (mapping, &view->maps->mappings) {
        struct mapped_binary binary;
        if (mapping->start < covered || !starts_binary(view->maps, mapping) ||
            !mapped_binary_read(view, mapping, &binary))
            continue;
        end_before_next_binary(view, mapping, &binary);
        add_binary(scanner, &binary);
        covered = binary.end;
    }
}

static bool is_taken(void *opaque, uint64_t start, uint64_t end)
{
    const struct layout *layout = &((const struct scanner *)opaque)->layout;
    size_t before = COUNT_UP_TO(layout->modules.items, layout->modules.count, start, end - 1);
    return before && layout->modules.items[before - 1].end > start;
}

static bool take_displaced(void *opaque, const struct mapped_binary *binary)
{
    struct scanner *scanner = opaque;
    add_binary(scanner, binary);
    return ++scanner->displaced_count < MAX_DISPLACED;
}

static void add_displaced_binaries(struct scanner *scanner)
{
    const struct layout_scan *scan = scanner->scan;
    AUTO_VEC VEC(uint64_t) likely = {0};
    VEC_FOREACH (loaded, &scan->earlier->modules)
        VEC_PUSH(&likely, loaded->start);
    const struct displaced_search search = {
        scan->view, scan->earlier_maps, &scanner->layout.search_turn,
        is_taken,   take_displaced,     scanner,
    };
    displaced_search_run(&search, likely.items, likely.count);
}

struct layout layout_scan(const struct layout_scan *scan)
{
    AUTO_FREE char *program_path = maps_path_of_link(process_read_link(scan->view->process, "exe"));
    struct scanner scanner = {scan, .layout.search_turn = scan->earlier->search_turn,
                              .program_path = program_path,
                              .compare_budget_bytes = MAX_COMPARED_BYTES};
    add_ordinary_binaries(&scanner);
    add_displaced_binaries(&scanner);
    return scanner.layout;
}

void layout_free(struct layout *layout, struct module_cache *cache)
{
    VEC_FOREACH (loaded, &layout->modules)
        module_cache_release(cache, loaded->module);
    VEC_FOREACH (presence, &layout->presences)
        VEC_FREE(&presence->foreign);
    VEC_FREE(&layout->modules);
    VEC_FREE(&layout->presences);
}

/** The kernel leaves the gaps between the segments of a program or a loader free for any use. */
static bool is_in_gap(const struct loaded_module *loaded, uint64_t address)
{
    if (!loaded->module->image)
        return false;
    const struct elf_headers *headers = &image_file(loaded->module->image)->headers;
    uint64_t page_size = sysconf(_SC_PAGESIZE), page = (address & -page_size) - loaded->bias;
    for (size_t i = 0; i < headers->segment_count; i++) {
        const GElf_Phdr *segment = &headers->segments[i];
        if (segment->p_type == PT_LOAD && page + page_size > segment->p_vaddr &&
            page < segment->p_vaddr + segment->p_memsz)
            return false;
    }
    return true;
}

const struct loaded_module *layout_find(const struct layout *layout, uint64_t address)
{
    const struct loaded_module *loaded = FIND_RANGE(&layout->modules, address);
    if (!loaded)
        return NULL;
    const struct presence *presence = &layout->presences.items[loaded - layout->modules.items];
    bool is_foreign = loaded->is_displaced ? ranges_find(&presence->foreign, address) != NULL
                                           : is_in_gap(loaded, address);
    return is_foreign ? NULL : loaded;
}

static bool ranges_equal(const range_list *a, const range_list *b)
{
    return a->count == b->count &&
           (!a->count || memcmp(a->items, b->items, a->count * sizeof(*a->items)) == 0);
}

bool layout_equal(const struct layout *a, const struct layout *b)
{
    if (a->modules.count != b->modules.count)
        return false;
    for (size_t i = 0; i < a->modules.count; i++) {
        const struct loaded_module *first = &a->modules.items[i], *second = &b->modules.items[i];
        if (first->start != second->start || first->module != second->module ||
            first->is_displaced != second->is_displaced ||
            !ranges_equal(&a->presences.items[i].foreign, &b->presences.items[i].foreign))
            return false;
    }
    return true;
}

void layout_check_code(struct layout *layout, size_t index, const struct process_view *view,
                       uint64_t address)
{
    const struct loaded_module *loaded = &layout->modules.items[index];
    struct presence *presence = &layout->presences.items[index];
    if (!presence->moved_signature || presence->suspect_address || !loaded->module->image)
        return;
    const struct mapping *mapping = maps_find(view->maps, address);
    if (mapping && !(mapping->inode && mapping->inode == presence->inode) &&
        moved_code_compare_page(view, find_original(loaded->module), loaded->bias, address) ==
            CODE_FOREIGN)
        presence->suspect_address = address;
}

static bool has_same_link(const struct loaded_module *loaded, const struct presence *presence,
                          const struct process_view *view)
{
    /* Anyone who may read the mappings may read this link, if not follow it. */
    AUTO_FREE char *name =
        mem_printf("map_files/%" PRIx64 "-%" PRIx64, loaded->start, presence->first_mapping_end);
    AUTO_FREE char *path = maps_path_of_link(process_read_link(view->process, name));
    const struct mapping *mapping = maps_find(view->maps, loaded->start);
    const struct image *image = loaded->module->image;
    if (!mapping || !path || strcmp(path, mapping->path) != 0)
        return false;
    if (!image)
        return true;
    /* A file put in its place has the same link, but the one that we hold has lost its name. */
    struct stat status;
    const struct elf_file *file = image_file(image);
    return elf_file_is_intact(file) && fstat(file->fd, &status) == 0 &&
           (status.st_nlink || mapping->deleted);
}

bool layout_is_still_mapped(const struct layout *layout, size_t index,
                            const struct process_view *view)
{
    const struct loaded_module *loaded = &layout->modules.items[index];
    const struct presence *presence = &layout->presences.items[index];
    if (!presence->inode && !presence->is_read_displaced)
        return true; /* the vDSO */
    if (presence->build_id.size) {
        struct build_id id = {.size = presence->build_id.size};
        bool was_read =
            presence->is_read_displaced
                ? process_view_read(view, presence->build_id_address, id.bytes, id.size)
                : process_read(view->process, presence->build_id_address, id.bytes, id.size);
        return was_read && build_id_equal(&id, &presence->build_id);
    }
    if (!presence->is_read_displaced)
        return has_same_link(loaded, presence, view);
    struct mapped_binary binary;
    return mapped_binary_read_displaced(view, loaded->start, &binary) &&
           binary.fingerprint == presence->fingerprint;
}
