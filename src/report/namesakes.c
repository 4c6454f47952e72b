#include "report/namesakes.h"

#include "util/cleanup.h"
#include "util/text.h"

static uint64_t key_of(const struct profile_frame *frame)
{
    const char *base = text_base_name(frame->file);
    return hash_bytes(hash_bytes(0, frame->function, strlen(frame->function)), base, strlen(base));
}

/** Compare paths from their ends. Stores how many whole parts they share there. */
static int compare_ends(const char *a, const char *b, size_t *shared_ret)
{
    size_t i = strlen(a), k = strlen(b);
    for (*shared_ret = 0; i && k && a[i - 1] == b[k - 1]; i--, k--)
        *shared_ret += a[i - 1] == '/';
    int left = i ? a[i - 1] : 0, right = k ? b[k - 1] : 0;
    *shared_ret += (!left && right == '/') || (!right && left == '/');
    return COMPARE(left, right);
}

/* The strings of one catalog are interned. */
static int compare_frames(const void *left, const void *right)
{
    const struct profile_frame *a = left, *b = right;
    size_t shared;
    return COMPARE((uintptr_t)a->function, (uintptr_t)b->function)
               ?: compare_ends(a->file, b->file, &shared);
}

static void require_depth(struct namesakes *namesakes, const struct profile_frame *frame,
                          uint64_t depth)
{
    uint64_t known = 0;
    int_map_get(&namesakes->depths, key_of(frame), &known);
    int_map_put(&namesakes->depths, key_of(frame), MAX(known, depth));
}

void namesakes_add(struct namesakes *namesakes, const struct catalog *catalog)
{
    AUTO_VEC VEC(struct profile_frame) frames = {0};
    VEC_FOREACH (location, &catalog->locations) {
        for (size_t i = 0; language_is_managed(location->language) && i < location->frame_count;
             i++) {
            const struct profile_frame *frame = &catalog->frames.items[location->first_frame + i];
            if (frame->function && frame->file)
                VEC_PUSH(&frames, *frame);
        }
    }
    VEC_SORT(&frames, compare_frames);
    for (size_t i = 1; i < frames.count; i++) {
        const struct profile_frame *a = &frames.items[i - 1], *b = &frames.items[i];
        size_t shared;
        if (a->function == b->function && compare_ends(a->file, b->file, &shared)) {
            require_depth(namesakes, a, shared + 1);
            require_depth(namesakes, b, shared + 1);
        }
    }
}

const char *namesakes_file(const struct namesakes *namesakes, const struct profile_frame *frame)
{
    uint64_t depth = namesakes_is_nameless(frame);
    if (!int_map_get(&namesakes->depths, key_of(frame), &depth) && !depth)
        return NULL;
    /* These are named for their folder. */
    const char *base = text_base_name(frame->file), *at = frame->file + strlen(frame->file);
    if (text_starts_with(base, "__init__.") || text_starts_with(base, "index."))
        depth = MAX(depth, 2);
    while (at > frame->file && (at[-1] != '/' || --depth))
        at--;
    return at;
}
