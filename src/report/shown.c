#include "report/shown.h"

#include "profile/merge.h"
#include "profile/wait_totals.h"
#include "report/libc_frames.h"
#include "util/text.h"

typedef VEC(uint32_t) location_path;

/** Whether the frames from @level outwards only start the runtime, or one of its threads. */
static bool only_start_up(const struct profile *profile, const struct profile_stack *stack,
                          size_t level)
{
    /* The outermost of all is the program's entry point. */
    for (; level + !stack->incomplete_reason < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        const char *path = location->module == PROFILE_NONE
                               ? NULL
                               : profile->catalog->modules.items[location->module].path;
        if (!location->is_machinery && !(path && libc_frames_is_file(text_base_name(path))))
            return false;
    }
    return true;
}

static bool has_named_frame(const struct profile *profile, const struct profile_stack *stack)
{
    for (size_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        if (language_is_managed(location->language) && location->frame_count)
            return true;
    }
    return false;
}

/** For each thread, whether any of its @weight is in such a stack. The caller frees the array. */
static bool *find_named_threads(const struct profile *profile, enum profile_weight weight)
{
    bool *is_named = mem_alloc(profile->threads.count + 1, sizeof(*is_named));
    VEC_FOREACH (stack, &profile->stacks) {
        if (!is_named[stack->thread] && stack->weights[weight] > 0)
            is_named[stack->thread] = has_named_frame(profile, stack);
    }
    return is_named;
}

/** Where none of a thread's own frames are known, those of the runtime are all that there is. */
static void list_shown(const struct profile *profile, const struct profile_stack *stack,
                       const struct libc_frames *libc, bool is_named_thread, location_path *path)
{
    const uint32_t *locations = profile->stack_locations.items + stack->first_location;
    size_t managed = is_named_thread || has_named_frame(profile, stack)
                         ? profile_managed_depth(profile, stack)
                         : 0;
    size_t depth = managed && only_start_up(profile, stack, managed) ? managed : stack->depth;
    path->count = 0;
    for (size_t level = 0; level < depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        bool repeats_unknown = location_is_unknown_managed(location) && path->count &&
                               path->items[path->count - 1] == locations[level];
        if (!(managed && location->is_machinery) && !repeats_unknown &&
            !libc_frames_is_stub(libc, locations, stack->depth, level))
            VEC_PUSH(path, locations[level]);
    }
}

struct shown_profile shown_profile_of(const struct profile *whole,
                                      const struct report_options *options)
{
    struct shown_profile shown = {*whole, false};
    if (options->native)
        return shown;
    AUTO(libc_frames_free) struct libc_frames libc = libc_frames_of(whole->catalog);
    shown.is_copy = libc_frames_has_stubs(&libc, whole);
    VEC_FOREACH (location, &whole->catalog->locations)
        shown.is_copy |= language_is_managed(location->language);
    if (!shown.is_copy)
        return shown;

    struct profile *profile = &shown.profile;
    profile->threads = (__typeof__(profile->threads)){0};
    profile->stacks = (__typeof__(profile->stacks)){0};
    profile->stack_locations = (__typeof__(profile->stack_locations)){0};
    profile->stack_index = (struct hash_index){0};
    VEC_APPEND(&profile->threads, whole->threads.items, whole->threads.count);
    AUTO_FREE bool *is_named = find_named_threads(whole, options->weight);
    AUTO_FREE uint32_t *new_stack = mem_alloc(whole->stacks.count + 1, sizeof(uint32_t));
    AUTO_VEC location_path path = {0};
    VEC_FOREACH (stack, &whole->stacks) {
        list_shown(whole, stack, &libc, is_named[stack->thread], &path);
        uint32_t index = profile_find_stack(profile, stack->thread, path.items, path.count,
                                            stack->incomplete_reason);
        merge_stack_weights(profile, &profile->stacks.items[index], stack);
        if (whole->threads.items[stack->thread].last_stack == stack - whole->stacks.items)
            profile->threads.items[stack->thread].last_stack = index;
        new_stack[stack - whole->stacks.items] = index;
    }
    profile->history = (struct history){.resolution_ns = whole->history.resolution_ns};
    VEC_APPEND(&profile->history.samples, whole->history.samples.items,
               whole->history.samples.count);
    history_renumber(&profile->history, new_stack);
    profile->waits = (__typeof__(profile->waits)){0};
    profile->wait_index = (struct hash_index){0};
    VEC_FOREACH (total, &whole->waits) {
        struct profile_wait_total copy = *total;
        list_shown(whole, &total->owner_stack, &libc, false, &path);
        copy.stack = new_stack[total->stack];
        copy.owner_stack.depth = path.count;
        wait_totals_add(profile, &copy, path.items);
    }
    return shown;
}

void shown_profile_free(struct shown_profile *shown)
{
    if (!shown->is_copy)
        return;
    VEC_FREE(&shown->profile.threads);
    VEC_FREE(&shown->profile.stacks);
    VEC_FREE(&shown->profile.stack_locations);
    VEC_FREE(&shown->profile.history.samples);
    VEC_FREE(&shown->profile.waits);
    hash_index_free(&shown->profile.stack_index);
    hash_index_free(&shown->profile.wait_index);
    shown->is_copy = false;
}
