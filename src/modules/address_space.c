#include "modules/address_space.h"

#include <fcntl.h>

#include "modules/moved_code.h"
#include "proc/proc_text.h"
#include "util/clock.h"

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

/** Addresses that a module has left. */
struct vacated_range {
    uint64_t start, end;
    const struct module *module;
    bool was_brief, was_contested;
};

struct address_space {
    struct process *process;
    struct module_cache *cache;
    struct root root;
    struct maps maps;
    struct pages pages;
    struct process_view view; /* of those four */
    struct layout layout;
    VEC(struct vacated_range) vacated; /* the latest last */
    uint64_t id, version;

    int64_t read_ns, read_cost_ns, polled_ns;
    int64_t library_kib; /* the size of its executable mappings when last polled */
    bool unsettled;      /* the loader may have been at work during the last read */
};

static void note_seen(struct presence *presence, int64_t now_ns)
{
    if (presence->contested && now_ns - presence->last_seen_ns > CONTESTED_GAP_NS)
        presence->certain_from_ns = MAX(presence->certain_from_ns, now_ns);
    presence->last_seen_ns = now_ns;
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

static void adopt_layout(struct address_space *space, struct layout *layout)
{
    for (size_t i = 0; i < space->layout.modules.count; i++) {
        if (!layout_has(layout, &space->layout.modules.items[i]))
            note_vacated(space, i);
    }
    for (size_t i = 0; i < layout->modules.count; i++) {
        if (layout->presences.items[i].first_seen_ns == space->read_ns)
            settle_in(space, &layout->modules.items[i], &layout->presences.items[i]);
        else
            note_seen(&layout->presences.items[i], space->read_ns);
    }

    struct layout old = space->layout;
    if (!layout_equal(layout, &old)) {
        space->layout = *layout;
        space->version = module_cache_next_serial(space->cache);
    } else {
        /* Callers may keep pointers to the loaded modules until the version changes. */
        space->layout.presences = layout->presences;
        space->layout.search_turn = layout->search_turn;
        old.modules = layout->modules;
    }
    layout_free(&old, space->cache);
}

static bool is_alive(struct address_space *space)
{
    AUTO_FREE char *link = process_read_link(space->process, "exe");
    return link;
}

static size_t count_foreign(const struct layout *layout)
{
    size_t count = 0;
    VEC_FOREACH (presence, &layout->presences)
        count += presence->foreign.count;
    return count;
}

static bool is_poorer(const struct layout *layout, const struct layout *old)
{
    return layout->modules.count < old->modules.count || count_foreign(layout) > count_foreign(old);
}

static void reread(struct address_space *space)
{
    space->read_ns = clock_now_ns();
    int64_t cpu_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO(maps_free) struct maps old_maps = space->maps;
    space->maps = (struct maps){0};
    AUTO_ERROR struct error *error = maps_read(space->process, &space->maps);
    space->read_cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;

    const struct layout_scan scan = {&space->view, space->cache, &space->layout, &old_maps,
                                     space->read_ns};
    struct layout layout = error ? (struct layout){0} : layout_scan(&scan);
    /* What a dying process shows is a part at best. */
    if (error || (is_poorer(&layout, &space->layout) && !is_alive(space))) {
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
    pages_init(&space->pages, process);
    space->view = (struct process_view){process, &space->root, &space->maps, &space->pages};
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
    pages_close(&space->pages);
    root_close(&space->root);
    free(space);
}

void address_space_confirm(struct address_space *space, size_t index, int64_t time_ns)
{
    struct presence *presence = &space->layout.presences.items[index];
    if (MAX(presence->last_seen_ns, space->read_ns) >= time_ns)
        return;
    int64_t now_ns = clock_now_ns();
    if (layout_is_still_mapped(&space->layout, index, &space->view))
        note_seen(presence, now_ns);
    else
        reread(space);
}

bool address_space_was_loaded(const struct address_space *space, size_t index, int64_t time_ns)
{
    const struct presence *presence = &space->layout.presences.items[index];
    if (presence->suspect_address)
        return false;
    return !presence->contested ||
           (time_ns >= presence->certain_from_ns && time_ns <= presence->last_seen_ns);
}

/** Whether module @index has had the code at @address moved into @inode since the last reading. */
static bool was_just_moved(struct address_space *space, size_t index, uint64_t address,
                           uint64_t inode)
{
    const struct loaded_module *loaded = &space->layout.modules.items[index];
    AUTO_CLOSE int maps_fd = process_open_entry(space->process, "maps", O_RDONLY);
    return loaded->module->image && maps_query_inode(maps_fd, address) == inode &&
           layout_is_still_mapped(&space->layout, index, &space->view) &&
           moved_code_compare_page(&space->view, image_file(loaded->module->image), loaded->bias,
                                   address) == CODE_ALIKE;
}

void address_space_witness(struct address_space *space, uint64_t address, uint64_t inode,
                           int64_t time_ns)
{
    const struct mapping *mapping = maps_find(&space->maps, address);
    const struct loaded_module *loaded = address_space_find(space, address);
    if (!mapping || !loaded)
        return;
    size_t index = loaded - space->layout.modules.items;
    struct presence *presence = &space->layout.presences.items[index];
    layout_check_code(&space->layout, index, &space->view, address);
    space->unsettled |= presence->suspect_address != 0;
    if (!inode || inode == mapping->inode || inode == presence->inode)
        return;
    if (was_just_moved(space, index, address, inode)) {
        space->unsettled = true;
        return;
    }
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
    return layout_find(&space->layout, address);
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
