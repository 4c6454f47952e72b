#include "recorder/memory_margin.h"

#include "proc/limits.h"
#include "unwind/unwinder.h"
#include "util/clock.h"
#include "util/shortage.h"
#include "util/text.h"

#define BASE_BYTES (4 * MIB)
#define START_BYTES (2 * MIB) /* beyond that, to open a first program */
#define FLAME_GRAPH_BOXES 200000
#define SMALLEST_FRAME_BYTES 16
#define MANY_FRAMES 8192         /* fewer fit in the base */
#define BYTES_PER_DEEP_FRAME 256 /* to walk it, and all that is counted for it below */
#define CHECK_NS (20 * NS_PER_MS)

/** Command lines are among them, and may be long. */
static size_t measure_names(struct memory_margin *margin, const struct string_pool *names)
{
    if (margin->measured_names > names->strings.count) /* they are those of a new period */
        margin->measured_names = margin->name_bytes = 0;
    for (; margin->measured_names < names->strings.count; margin->measured_names++)
        margin->name_bytes += strlen(names->strings.items[margin->measured_names]);
    return margin->name_bytes;
}

/** What the last names and the hungriest writer take, with room for vectors that double. */
static size_t bytes_to_finish(struct memory_margin *margin, const struct profile *profile)
{
    if (margin->measured_stacks > profile->stacks.count) /* it is that of a new period */
        margin->measured_stacks = 0;
    for (; margin->measured_stacks < profile->stacks.count; margin->measured_stacks++)
        margin->deepest =
            MAX(margin->deepest, profile->stacks.items[margin->measured_stacks].depth);
    size_t boxes = MIN(profile->stack_locations.count, FLAME_GRAPH_BOXES);
    return BASE_BYTES + 64 * boxes + 128 * margin->deepest + 24 * profile->stack_locations.count +
           512 * profile->stacks.count + KIB * profile->catalog->locations.count +
           2 * KIB * profile->threads.count + 256 * profile->history.samples.count +
           4 * measure_names(margin, &profile->names);
}

struct error *memory_margin_require_room(void)
{
    return mem_has_room(BASE_BYTES + START_BYTES)
               ? NULL
               : error_context(limits_explain(ENOMEM), "cannot start");
}

struct memory_margin memory_margin_open(void)
{
    struct memory_margin margin = {0};
    mem_set_aside(BASE_BYTES);
    cgroup_open_own_memory(&margin.group);
    return margin;
}

struct error *memory_margin_check(struct memory_margin *margin, const struct profile *profile)
{
    size_t bytes = bytes_to_finish(margin, profile);
    if (shortage_errno() || !mem_set_aside(bytes))
        return limits_explain_shortage();
    if (!margin->group.levels.count || clock_now_ns() - margin->checked_ns < CHECK_NS)
        return NULL;

    /* At a cgroup's limit no allocation fails: the kernel kills us, or the target. */
    margin->checked_ns = clock_now_ns();
    const struct cgroup_level *full = cgroup_find_full(&margin->group, (int64_t)bytes);
    if (!full)
        return NULL;
    return error_hint(error_new(ERROR_FAILURE,
                                "out of memory: the cgroup %s is close to its limit of %s",
                                full->directory, text_bytes((double)full->memory_limit_bytes).text),
                      "raise that limit, or run attach-prof from outside the cgroup");
}

void memory_margin_expect(struct memory_margin *margin, const struct profile *profile,
                          const struct snapshot *snapshot)
{
    size_t frames = 0;
    for (size_t i = 0; i < snapshot->range_count; i++)
        frames += snapshot->ranges[i].size / SMALLEST_FRAME_BYTES;
    if (frames > MANY_FRAMES && !shortage_errno())
        mem_set_aside(bytes_to_finish(margin, profile) +
                      BYTES_PER_DEEP_FRAME * MIN(frames, UNWIND_MAX_FRAMES));
}

void memory_margin_close(struct memory_margin *margin)
{
    mem_release_reserve();
    cgroup_free(&margin->group);
}
