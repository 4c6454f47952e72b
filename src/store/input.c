#include "store/input.h"

#include "util/text.h"

struct error *read_check_limit(size_t count, size_t limit, const char *what)
{
    if (count <= limit)
        return NULL;
    return error_new(ERROR_FAILURE, "more than the limit of %s %s", text_count(limit).text, what);
}

struct error *read_check_name(size_t length)
{
    return read_check_limit(length, READ_MAX_NAME_BYTES, "bytes in one name");
}

struct error *read_check_stack(const struct profile *profile, const uint32_t *locations,
                               size_t depth, size_t *frames)
{
    size_t count = 0;
    for (size_t i = 0; i < depth; i++)
        count += MAX(profile->catalog->locations.items[locations[i]].frame_count, 1);
    *frames += count;
    TRY(read_check_limit(count, READ_MAX_DEPTH, "frames in one stack"));
    TRY(read_check_limit(*frames, READ_MAX_FRAMES, "frames in all"));
    return read_check_limit(profile->stacks.count + 1, READ_MAX_ENTRIES, "stacks");
}
