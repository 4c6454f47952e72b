/*
 * Go compiles ahead of time, with a table of its own for frame sizes, names and lines (table.h).
 * Each goroutine has a small stack in the heap. For the scheduler, the collector and C, a thread
 * switches to a stack of its own, and only its records (records.h) lead back.
 */
#include "runtime/go/g_slot.h"
#include "runtime/go/goroutines.h"
#include "runtime/go/machine.h"
#include "runtime/go/memory_profile.h"
#include "runtime/go/module_data.h"
#include "runtime/go/records.h"
#include "runtime/go/table.h"
#include "runtime/go/unwind.h"
#include "runtime/runtime.h"

static bool is_in(struct image *image)
{
    return go_table_of(image) || go_has_linked(image);
}

/** A plan has room for one runtime. If a library brings a second, the program's counts. */
static const struct loaded_module *find_runtime(const struct address_space *space)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count), *found = NULL;
    for (size_t i = 0; i < count; i++) {
        struct image *image = loaded[i].module->image;
        if (image && go_table_of(image) && go_g_slot_is_known(image) &&
            (!found || loaded[i].is_program))
            found = &loaded[i];
    }
    return found;
}

static bool plan(const struct address_space *space, struct capture_plan *plan)
{
    const struct loaded_module *module = find_runtime(space);
    struct go_thread_shape shape = go_machine.thread;
    enum go_slot_state slot =
        module ? go_g_slot_find(address_space_process(space), module, &shape.g_slot)
               : GO_SLOT_UNKNOWN;
    if (slot == GO_SLOT_PENDING)
        return false;
    if (slot == GO_SLOT_FOUND)
        shape.g_register = 0;
    /* A wrong place does no harm: what is read there fails the plan's checks. */
    go_records_plan(plan, &shape);
    return true;
}

static const char *describe_gap(struct image *image)
{
    const struct go_table *table = go_table_of(image);
    if (table && !go_table_has_inlined_calls(table))
        return "this release of Go keeps inlined calls in an unknown way, so they count as their "
               "callers";
    if (!table && !image_has_full_symbols(image))
        return "its Go functions have no names or callers, since its table of them is damaged or "
               "not that of Go 1.18 to 1.27";
    return NULL;
}

static bool name_frames(struct image *image, uint64_t address, source_frames *frames)
{
    return go_table_frames(go_table_of(image), address, frames);
}

const struct runtime go_runtime = {
    .name = "Go",
    .is_in = is_in,
    .plan = plan,
    .unwind = &go_unwind_hooks,
    .name_frames = name_frames,
    .describe_gap = describe_gap,
    .language = LANGUAGE_GO,
    .list_goroutines = go_list_goroutines,
    .memory_profile = &go_memory_profile,
    .locks.are_hidden = true,
};
