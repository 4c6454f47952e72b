#include "modules/address_space.h"

#include <inttypes.h>

#include "modules/invoked_name.h"
#include "proc/proc_text.h"
#include "util/clock.h"
#include "util/search.h"
#include "util/text.h"

/** How often we look for signs of a change, and how often we reread without any. */
#define POLL_INTERVAL_NS (80 * NS_PER_MS)
#define REREAD_INTERVAL_NS (2 * NS_PER_S)

/** After reading the mappings, wait this many times as long before reading them unasked. */
#define REREAD_REST_FACTOR 20

/**
 * Libraries can swap and swap back between two checks. Where addresses have changed hands, a longer
 * gap than this proves nothing, and an owner that stayed for less is a sign of such swapping.
 */
#define CONTESTED_GAP_NS (60 * NS_PER_MS)
#define PROBATION_NS (250 * NS_PER_MS)
#define MAX_VACATED_RANGES 256

/** What tells whether a loaded module is still there, and since when it has been. */
struct presence {
    struct build_id build_id;
    uint64_t build_id_address;
    uint64_t first_mapping_end;
    ino_t inode;
    int64_t first_seen_ns, last_seen_ns;
    int64_t certain_from_ns;
    bool contested; /* another module has had some of these addresses */
};

/** Addresses that a module has left. */
struct vacated_range {
    uint64_t start, end;
    const struct module *module;
    bool was_brief, was_contested;
};

struct layout {
    VEC(struct loaded_module) modules;
    VEC(struct presence) presences; /* one for each module */
};

struct address_space {
    struct process *process;
    struct module_cache *cache;
    struct root root;
    struct maps maps;
    struct layout layout;
    VEC(struct vacated_range) vacated; /* the latest last */
    uint64_t id, version;

    int64_t read_ns, read_cost_ns, polled_ns;
    int64_t library_kib; /* the size of its executable mappings when last polled */
    bool unsettled;      /* the loader may have been at work during the last read */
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

/** The index in the present layout of the module that @binary still is, or -1. */
static ssize_t find_unchanged(const struct address_space *space, const struct mapped_binary *binary)
{
    const struct loaded_module *loaded = address_space_find(space, binary->first->start);
    if (!loaded || loaded->start != binary->first->start || loaded->end != binary->end)
        return -1;
    ssize_t index = loaded - space->layout.modules.items;
    const struct presence *presence = &space->layout.presences.items[index];
    if (presence->inode != binary->first->inode ||
        !build_id_equal(&presence->build_id, &binary->headers.build_id))
        return -1;
    const struct image *image = loaded->module->image;
    return presence->build_id.size || !image || elf_file_is_intact(image_file(image)) ? index : -1;
}

/** Whether @link, read from /proc, is the path of @mapping. */
static bool names_mapping(const char *link, const struct mapping *mapping)
{
    if (!link || !text_starts_with(link, mapping->path))
        return false;
    const char *rest = link + strlen(mapping->path);
    return !*rest || strcmp(rest, " (deleted)") == 0;
}

static void note_seen(struct presence *presence, int64_t now_ns)
{
    if (presence->contested && now_ns - presence->last_seen_ns > CONTESTED_GAP_NS)
        presence->certain_from_ns = MAX(presence->certain_from_ns, now_ns);
    presence->last_seen_ns = now_ns;
}

static void add_binary(struct address_space *space, const struct mapped_binary *binary,
                       const char *program_link, struct layout *layout)
{
    const struct mapping *first = binary->first;
    ssize_t old = find_unchanged(space, binary);
    if (old >= 0) {
        module_retain(VEC_PUSH(&layout->modules, space->layout.modules.items[old])->module);
        struct presence *presence =
            VEC_PUSH(&layout->presences, space->layout.presences.items[old]);
        presence->first_mapping_end = first->end;
        note_seen(presence, space->read_ns);
        return;
    }
    struct presence presence = {
        .build_id = binary->headers.build_id,
        .build_id_address = first->start + binary->headers.build_id_position,
        .first_mapping_end = first->end,
        .inode = first->inode,
        .first_seen_ns = space->read_ns,
        .last_seen_ns = space->read_ns,
    };
    bool is_program = names_mapping(program_link, first);
    AUTO_FREE char *alias = is_program ? invoked_name_find(&space->root, first->path) : NULL;
    struct loaded_module loaded = {module_cache_get(space->cache, binary, alias), first->start,
                                   binary->end, binary->bias, is_program};
    VEC_PUSH(&layout->modules, loaded);
    VEC_PUSH(&layout->presences, presence);
}

/** The kernel leaves a gap between the segments of a loader or a program free for another binary.
 */
static void end_before_next_binary(struct address_space *space, struct mapped_binary *binary)
{
    const struct mapping *end = space->maps.mappings.items + space->maps.mappings.count;
    for (const struct mapping *next = binary->first + 1; next < end && next->start < binary->end;
         next++) {
        struct mapped_binary other;
        if (next->inode != binary->first->inode && starts_binary(&space->maps, next) &&
            mapped_binary_read(space->process, &space->root, &space->maps, next, &other))
            binary->end = next->start;
    }
}

static struct layout scan_mappings(struct address_space *space)
{
    AUTO_FREE char *program_link = process_read_link(space->process, "exe");
    struct layout layout = {0};
    uint64_t covered = 0;
    VEC_FOREACH (mapping, &space->maps.mappings) {
        struct mapped_binary binary;
        if (mapping->start < covered || !starts_binary(&space->maps, mapping) ||
            !mapped_binary_read(space->process, &space->root, &space->maps, mapping, &binary))
            continue;
        end_before_next_binary(space, &binary);
        add_binary(space, &binary, program_link, &layout);
        covered = binary.end;
    }
    return layout;
}

static bool layout_has(const struct layout *layout, const struct loaded_module *wanted)
{
    VEC_FOREACH (loaded, &layout->modules) {
        if (loaded->start == wanted->start)
            return loaded->module == wanted->module;
    }
    return false;
}

static void note_vacated(struct address_space *space, size_t index)
{
    const struct loaded_module *loaded = &space->layout.modules.items[index];
    const struct presence *presence = &space->layout.presences.items[index];
    if (space->vacated.count == MAX_VACATED_RANGES)
        memmove(space->vacated.items, space->vacated.items + 1,
                --space->vacated.count * sizeof(*space->vacated.items));
    bool was_brief = space->read_ns - presence->first_seen_ns < CONTESTED_GAP_NS;
    VEC_PUSH(&space->vacated, (struct vacated_range){loaded->start, loaded->end, loaded->module,
                                                     was_brief, presence->contested});
}

/** Decide from when on a module that has just appeared can be trusted with its addresses. */
static void settle_in(const struct address_space *space, const struct loaded_module *loaded,
                      struct presence *presence)
{
    VEC_FOREACH (range, &space->vacated) {
        if (range->start >= loaded->end || range->end <= loaded->start ||
            (range->module == loaded->module && range->start == loaded->start &&
             !range->was_contested))
            continue;
        presence->contested = true;
        presence->certain_from_ns = clock_now_ns() + (range->was_brief ? PROBATION_NS : 0);
    }
}

static void layout_free(struct layout *layout, struct module_cache *cache)
{
    VEC_FOREACH (loaded, &layout->modules)
        module_cache_release(cache, loaded->module);
    VEC_FREE(&layout->modules);
    VEC_FREE(&layout->presences);
}

static void adopt_layout(struct address_space *space, struct layout *layout)
{
    bool changed = layout->modules.count != space->layout.modules.count;
    for (size_t i = 0; i < space->layout.modules.count; i++) {
        if (!layout_has(layout, &space->layout.modules.items[i])) {
            note_vacated(space, i);
            changed = true;
        }
    }
    for (size_t i = 0; i < layout->modules.count; i++) {
        if (layout->presences.items[i].first_seen_ns == space->read_ns)
            settle_in(space, &layout->modules.items[i], &layout->presences.items[i]);
    }

    struct layout old = space->layout;
    if (changed) {
        space->layout = *layout;
        space->version = module_cache_next_serial(space->cache);
    } else {
        /* Callers may keep pointers to the loaded modules until the version changes. */
        space->layout.presences = layout->presences;
        old.modules = layout->modules;
    }
    layout_free(&old, space->cache);
}

static bool is_alive(struct address_space *space)
{
    AUTO_FREE char *link = process_read_link(space->process, "exe");
    return link;
}

static void reread(struct address_space *space)
{
    space->read_ns = clock_now_ns();
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO(maps_free) struct maps old_maps = space->maps;
    space->maps = (struct maps){0};
    AUTO_ERROR struct error *error = maps_read(space->process, &space->maps);
    space->read_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

    struct layout layout = error ? (struct layout){0} : scan_mappings(space);
    /* What a dying process shows is a part at best. */
    if (error || (layout.modules.count < space->layout.modules.count && !is_alive(space))) {
        layout_free(&layout, space->cache);
        maps_free(&space->maps);
        space->maps = old_maps;
        old_maps = (struct maps){0};
        return;
    }
    adopt_layout(space, &layout);
}

static int64_t read_library_kib(const struct address_space *space)
{
    char status[PROC_STATUS_SIZE];
    if (process_read_thread_file(space->process, space->process->live_tid, "status", status,
                                 sizeof(status)) <= 0)
        return -1;
    const char *size = proc_status_field(status, "VmLib");
    return size ? strtoll(size, NULL, 10) : -1;
}

struct address_space *address_space_new(struct process *process, struct module_cache *cache)
{
    struct address_space *space = MEM_NEW(struct address_space);
    space->process = process;
    space->cache = cache;
    space->id = space->version = module_cache_next_serial(cache);
    root_open(process, &space->root);
    space->library_kib = read_library_kib(space);
    space->unsettled = true;
    reread(space);
    space->polled_ns = space->read_ns;
    return space;
}

void address_space_free(struct address_space *space)
{
    if (!space)
        return;
    layout_free(&space->layout, space->cache);
    VEC_FREE(&space->vacated);
    maps_free(&space->maps);
    root_close(&space->root);
    free(space);
}

static bool is_still_mapped(struct address_space *space, size_t index)
{
    const struct loaded_module *loaded = &space->layout.modules.items[index];
    const struct presence *presence = &space->layout.presences.items[index];
    if (!presence->inode)
        return true;
    if (presence->build_id.size) {
        struct build_id id = {.size = presence->build_id.size};
        return process_read(space->process, presence->build_id_address, id.bytes, id.size) &&
               build_id_equal(&id, &presence->build_id);
    }
    /* Anyone who may read the mappings may read this link, if not follow it. */
    AUTO_FREE char *name =
        mem_printf("map_files/%" PRIx64 "-%" PRIx64, loaded->start, presence->first_mapping_end);
    AUTO_FREE char *link = process_read_link(space->process, name);
    const struct mapping *mapping = maps_find(&space->maps, loaded->start);
    const struct image *image = loaded->module->image;
    if (!mapping || !names_mapping(link, mapping))
        return false;
    if (!image)
        return true;
    /* A file put in its place has the same link, but the one that we hold has lost its name. */
    struct stat status;
    const struct elf_file *file = image_file(image);
    return elf_file_is_intact(file) && fstat(file->fd, &status) == 0 &&
           (status.st_nlink || mapping->deleted);
}

void address_space_confirm(struct address_space *space, size_t index, int64_t time_ns)
{
    struct presence *presence = &space->layout.presences.items[index];
    if (MAX(presence->last_seen_ns, space->read_ns) >= time_ns)
        return;
    int64_t now_ns = clock_now_ns();
    if (is_still_mapped(space, index))
        note_seen(presence, now_ns);
    else
        reread(space);
}

bool address_space_was_loaded(const struct address_space *space, size_t index, int64_t time_ns)
{
    const struct presence *presence = &space->layout.presences.items[index];
    return !presence->contested ||
           (time_ns >= presence->certain_from_ns && time_ns <= presence->last_seen_ns);
}

void address_space_witness(struct address_space *space, uint64_t address, uint64_t inode,
                           int64_t time_ns)
{
    const struct mapping *mapping = maps_find(&space->maps, address);
    const struct loaded_module *loaded = address_space_find(space, address);
    if (!inode || !mapping || !loaded || inode == mapping->inode)
        return;
    struct presence *presence =
        &space->layout.presences.items[loaded - space->layout.modules.items];
    /* Unless this module came later, another was there between two checks, and may be again. */
    int64_t probation_ns = time_ns < presence->first_seen_ns ? 0 : PROBATION_NS;
    presence->contested = true;
    presence->certain_from_ns =
        MAX(presence->certain_from_ns, MAX(time_ns + 1, presence->first_seen_ns) + probation_ns);
}

static bool is_rested(const struct address_space *space, int64_t now_ns)
{
    return now_ns - space->read_ns >= REREAD_REST_FACTOR * space->read_cost_ns;
}

static void poll_for_changes(struct address_space *space, int64_t now_ns)
{
    space->polled_ns = now_ns;
    int64_t library_kib = read_library_kib(space);
    bool resized = library_kib != space->library_kib;
    if (resized || space->unsettled || now_ns - space->read_ns >= REREAD_INTERVAL_NS) {
        space->library_kib = library_kib;
        space->unsettled = resized;
        reread(space);
    }
}

void address_space_update(struct address_space *space)
{
    int64_t now_ns = clock_now_ns();
    bool poll = now_ns - space->polled_ns >= POLL_INTERVAL_NS && is_rested(space, now_ns);
    if (poll)
        poll_for_changes(space, now_ns);
    for (size_t i = 0; i < space->layout.modules.count; i++) {
        if (poll || space->layout.presences.items[i].contested)
            address_space_confirm(space, i, now_ns);
    }
}

bool address_space_catch_up(struct address_space *space, int64_t time_ns)
{
    if (space->read_ns >= time_ns)
        return false;
    /* Damaged stacks ask again and again, which a process with many mappings would feel. */
    if (!is_rested(space, clock_now_ns()) && read_library_kib(space) == space->library_kib)
        return false;
    reread(space);
    return true;
}

uint64_t address_space_version(const struct address_space *space)
{
    return space->version;
}

const struct loaded_module *address_space_modules(const struct address_space *space,
                                                  size_t *count_ret)
{
    *count_ret = space->layout.modules.count;
    return space->layout.modules.items;
}

const struct loaded_module *address_space_find(const struct address_space *space, uint64_t address)
{
    return FIND_RANGE(&space->layout.modules, address);
}

const struct maps *address_space_maps(const struct address_space *space)
{
    return &space->maps;
}

struct module_cache *address_space_cache(const struct address_space *space)
{
    return space->cache;
}

struct process *address_space_process(const struct address_space *space)
{
    return space->process;
}

const struct root *address_space_root(const struct address_space *space)
{
    return &space->root;
}

uint64_t address_space_id(const struct address_space *space)
{
    return space->id;
}
