#include "store/expansion.h"

#include "store/pprof_read.h"
#include "util/text.h"

/* Any file may have the first of each pair, and a larger one the second for each of its bytes. */
#define FREE_CONTENT (64 * MIB)
#define CONTENT_PER_BYTE 200
#define FREE_FRAMES 10000000
#define FRAMES_PER_BYTE 32 /* of content */
#define FREE_NAME_BYTES (64 * MIB)
#define NAME_BYTES_PER_BYTE 100

#define ORDINARY_NAME_BYTES 256 /* of a name are not counted: the limits on tables cover them */
#define ORDINARY_PLACE_BYTES (16 * KIB) /* likewise of the longest in a thread's stacks */

struct error *expansion_inflate(const uint8_t *file, size_t file_size, byte_list *content)
{
    size_t limit = MIN(MAX(FREE_CONTENT, CONTENT_PER_BYTE * file_size), READ_MAX_BYTES), size;
    TRY(gzip_measure(file, file_size, limit, &size));
    if (size > limit && limit < READ_MAX_BYTES) {
        /* The deep recursion in a recording of ours compresses as well as anything can. */
        TRY(gzip_inflate_start(file, file_size, FREE_CONTENT, content));
        bool is_recording = pprof_starts_recording(content->items, content->count);
        VEC_FREE(content);
        if (!is_recording)
            return error_hint(error_new(ERROR_FAILURE,
                                        "it decompresses to more than %s, over %d times its size",
                                        text_bytes((double)limit).text, CONTENT_PER_BYTE),
                              "if it is a real profile, read it with: "
                              "zcat FILE | attach-prof report -");
        TRY(gzip_measure(file, file_size, READ_MAX_BYTES, &size));
    }
    if (size > READ_MAX_BYTES)
        return error_new(ERROR_FAILURE, "it decompresses to more than the limit of %s",
                         text_bytes(READ_MAX_BYTES).text);
    VEC_RESERVE(content, size);
    return gzip_inflate_start(file, file_size, size, content);
}

struct allowance {
    size_t used, limit;
};

static bool is_spent(const struct allowance *allowance)
{
    return allowance->used > allowance->limit;
}

static void use_name(struct allowance *names, const char *name)
{
    if (name && !is_spent(names))
        names->used += MAX(strlen(name), ORDINARY_NAME_BYTES) - ORDINARY_NAME_BYTES;
}

static void use_process(struct allowance *names, const struct profile *profile, uint32_t index)
{
    if (index == PROFILE_NONE)
        return;
    use_name(names, profile->processes.items[index].name);
    use_name(names, profile->processes.items[index].host);
}

static void use_thread(struct allowance *names, const struct profile *profile, uint32_t index)
{
    const struct profile_thread *thread = &profile->threads.items[index];
    use_name(names, profile_thread_name(thread));
    use_process(names, profile, thread->process);
}

static void use_names(struct allowance *names, const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    VEC_FOREACH (module, &catalog->modules)
        use_name(names, module->path);
    VEC_FOREACH (location, &catalog->locations) {
        for (size_t i = 0; i < MAX(location->frame_count, 1) && !is_spent(names); i++) {
            if (location->module != PROFILE_NONE) {
                use_name(names, catalog->modules.items[location->module].path);
                use_name(names, catalog->modules.items[location->module].alias);
            }
            if (location->frame_count) {
                use_name(names, catalog->frames.items[location->first_frame + i].function);
                use_name(names, catalog->frames.items[location->first_frame + i].file);
            }
        }
    }
    for (size_t i = 0; i < profile->threads.count; i++)
        use_thread(names, profile, i);
    VEC_FOREACH (stack, &profile->stacks)
        use_thread(names, profile, stack->thread);
    VEC_FOREACH (group, &profile->goroutines)
        use_process(names, profile, group->process);
}

/** A summary describes each thread by a few of the names in one of its stacks. */
static void use_places(struct allowance *names, const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    AUTO_FREE size_t *of_location = mem_alloc(catalog->locations.count + 1, sizeof(size_t));
    AUTO_FREE size_t *of_stack = mem_alloc(profile->stacks.count + 1, sizeof(size_t));
    AUTO_FREE size_t *of_thread = mem_alloc(profile->threads.count + 1, sizeof(size_t));
    for (size_t i = 0; i < catalog->locations.count; i++) {
        const struct profile_location *location = &catalog->locations.items[i];
        for (size_t k = 0; k < location->frame_count; k++) {
            const char *name = catalog->frames.items[location->first_frame + k].function;
            of_location[i] = MAX(of_location[i], strlen(name ?: ""));
        }
    }
    for (size_t i = 0; i < profile->stacks.count; i++) {
        const struct profile_stack *stack = &profile->stacks.items[i];
        for (size_t k = stack->first_location; k < stack->first_location + stack->depth; k++)
            of_stack[i] = MAX(of_stack[i], of_location[profile->stack_locations.items[k]]);
        of_thread[stack->thread] = MAX(of_thread[stack->thread], of_stack[i]);
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        uint32_t last = profile->threads.items[i].last_stack;
        size_t longest = MAX(of_thread[i], last == PROFILE_NONE ? 0 : of_stack[last]);
        names->used += MAX(longest, ORDINARY_PLACE_BYTES) - ORDINARY_PLACE_BYTES;
    }
}

static void use_locations(struct allowance *frames, const struct catalog *catalog,
                          const uint32_t *locations, size_t first, size_t depth)
{
    for (size_t i = first; i < first + depth && !is_spent(frames); i++)
        frames->used += MAX(catalog->locations.items[locations[i]].frame_count, 1);
}

static void use_stack(struct allowance *frames, const struct profile *profile,
                      const struct profile_stack *stack)
{
    use_locations(frames, profile->catalog, profile->stack_locations.items, stack->first_location,
                  stack->depth);
}

static void use_frames(struct allowance *frames, const struct profile *profile)
{
    VEC_FOREACH (location, &profile->catalog->locations)
        frames->used += location->frame_count;
    VEC_FOREACH (stack, &profile->stacks)
        use_stack(frames, profile, stack);
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->last_stack != PROFILE_NONE)
            use_stack(frames, profile, &profile->stacks.items[thread->last_stack]);
    }
    VEC_FOREACH (total, &profile->waits)
        use_stack(frames, profile, &total->owner_stack);
    VEC_FOREACH (group, &profile->goroutines)
        use_locations(frames, profile->catalog, group->locations.items, 0, group->locations.count);
}

struct error *expansion_check(const struct profile *profile, size_t file_size, size_t content_size)
{
    struct allowance frames = {0, FREE_FRAMES + FRAMES_PER_BYTE * content_size};
    use_frames(&frames, profile);
    if (is_spent(&frames))
        return error_new(
            ERROR_FAILURE, "its stacks come to more than %s frames, the limit for a file of %s",
            text_count((int64_t)frames.limit).text, text_bytes((double)content_size).text);
    /* What the file spells out each time is no repeat. */
    struct allowance names = {0, content_size + FREE_NAME_BYTES + NAME_BYTES_PER_BYTE * file_size};
    use_names(&names, profile);
    if (!is_spent(&names))
        use_places(&names, profile);
    if (is_spent(&names))
        return error_new(ERROR_FAILURE,
                         "it repeats long names to more than %s, the limit for a file of %s",
                         text_bytes((double)names.limit).text, text_bytes((double)file_size).text);
    return NULL;
}
