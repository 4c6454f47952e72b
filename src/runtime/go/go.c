/*
 * Go compiles ahead of time, with a table of its own for frame sizes, names and lines (table.h).
 * Each goroutine has a small stack in the heap. For the scheduler, the collector and C, a thread
 * switches to a stack of its own, and only its records (records.h) lead back.
 */
#include "runtime/go/goroutines.h"
#include "runtime/go/memory_profile.h"
#include "runtime/go/records.h"
#include "runtime/go/table.h"
#include "runtime/go/unwind.h"
#include "runtime/runtime.h"

static bool is_in(struct image *image)
{
    return go_table_of(image) || go_table_is_expected(image);
}

static bool name_frames(struct image *image, uint64_t address, source_frames *frames)
{
    return go_table_frames(go_table_of(image), address, frames);
}

const struct runtime go_runtime = {
    .name = "Go",
    .is_in = is_in,
    .plan = go_records_plan,
    .unwind = &go_unwind_hooks,
    .name_frames = name_frames,
    .language = LANGUAGE_GO,
    .list_goroutines = go_list_goroutines,
    .memory_profile = &go_memory_profile,
    .locks.are_hidden = true,
};
