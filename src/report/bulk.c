#include "report/bulk.h"

#define FREE_BYTES (256 * MIB)
#define MEAN_BYTES KIB /* of the names in a frame, beyond that */

struct bulk {
    double frames, bytes;
};

static struct error *judge(struct bulk bulk)
{
    if (bulk.bytes <= FREE_BYTES || bulk.bytes <= MEAN_BYTES * bulk.frames)
        return NULL;
    return error_hint(error_new(ERROR_FAILURE, "it would repeat long names to %s, %s a frame",
                                text_bytes(bulk.bytes).text,
                                text_bytes(bulk.bytes / bulk.frames).text),
                      "svg shortens them, and pprof and speedscope hold each only once");
}

struct error *bulk_check_paths(const struct paths *paths, const struct labels *labels)
{
    AUTO_FREE size_t *lengths = mem_alloc(labels->all.count, sizeof(size_t));
    for (size_t i = 0; i < labels->all.count; i++)
        lengths[i] = strlen(labels_marked_text(labels, i));
    struct bulk bulk = {(double)paths->steps.count, 0};
    VEC_FOREACH (label, &paths->steps)
        bulk.bytes += (double)lengths[*label];
    return judge(bulk);
}

struct tally {
    const struct profile *profile;
    struct bulk *of_location; /* zero until it is needed */
    struct bulk all;
};

static void tally_free(struct tally *tally)
{
    free(tally->of_location);
}

static struct tally tally_of(const struct profile *profile)
{
    return (struct tally){profile, .of_location = mem_alloc(profile->catalog->locations.count + 1,
                                                            sizeof(struct bulk))};
}

static struct bulk measure_location(const struct catalog *catalog, uint32_t index)
{
    const struct profile_location *location = &catalog->locations.items[index];
    struct bulk bulk = {MAX(location->frame_count, 1), 0};
    if (location->module != PROFILE_NONE)
        bulk.bytes =
            bulk.frames * (double)strlen(catalog->modules.items[location->module].path ?: "");
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = &catalog->frames.items[location->first_frame + i];
        bulk.bytes += (double)(strlen(frame->function ?: "") + strlen(frame->file ?: ""));
    }
    return bulk;
}

static void add_locations(struct tally *tally, const uint32_t *locations, size_t first,
                          size_t depth)
{
    for (size_t i = first; i < first + depth; i++) {
        struct bulk *one = &tally->of_location[locations[i]];
        if (!one->frames)
            *one = measure_location(tally->profile->catalog, locations[i]);
        tally->all.frames += one->frames;
        tally->all.bytes += one->bytes;
    }
}

static void add_stack(struct tally *tally, const struct profile_stack *stack)
{
    add_locations(tally, tally->profile->stack_locations.items, stack->first_location,
                  stack->depth);
}

static void add_goroutines(struct tally *tally)
{
    VEC_FOREACH (group, &tally->profile->goroutines) {
        add_locations(tally, group->locations.items, 0, group->locations.count);
        add_locations(tally, &group->created_by, 0, group->created_by != PROFILE_NONE);
    }
}

struct error *bulk_check_stacks(const struct profile *profile)
{
    AUTO(tally_free) struct tally tally = tally_of(profile);
    VEC_FOREACH (stack, &profile->stacks)
        add_stack(&tally, stack);
    VEC_FOREACH (total, &profile->waits)
        add_stack(&tally, &total->owner_stack);
    add_goroutines(&tally);
    return judge(tally.all);
}

struct error *bulk_check_dump(const struct profile *profile)
{
    AUTO(tally_free) struct tally tally = tally_of(profile);
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->last_stack != PROFILE_NONE)
            add_stack(&tally, &profile->stacks.items[thread->last_stack]);
    }
    add_goroutines(&tally);
    return judge(tally.all);
}

struct error *bulk_refuse_timeline(const char *limit, const char *what)
{
    return error_hint(
        error_new(ERROR_FAILURE, "the stacks of its samples come to more than %s%s", limit, what),
        "take a part with --from and --to, or with --thread");
}
