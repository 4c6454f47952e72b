#include "report/paths.h"

void paths_free(struct paths *paths)
{
    VEC_FREE(&paths->all);
    VEC_FREE(&paths->steps);
    hash_index_free(&paths->index);
}

struct path_key {
    const struct paths *paths;
    const label_path *steps;
};

static bool path_matches(const void *opaque, uint32_t position)
{
    const struct path_key *key = opaque;
    const struct path *path = &key->paths->all.items[position];
    return path->length == key->steps->count &&
           memcmp(paths_steps(key->paths, path), key->steps->items,
                  path->length * sizeof(uint32_t)) == 0;
}

uint32_t paths_add(struct paths *paths, const label_path *steps, double weight)
{
    struct path_key key = {paths, steps};
    uint64_t hash = hash_bytes(0, steps->items, steps->count * sizeof(uint32_t));
    uint32_t position = hash_index_find(&paths->index, hash, path_matches, &key);
    if (position == HASH_NONE) {
        position = paths->all.count;
        VEC_PUSH(&paths->all, (struct path){paths->steps.count, steps->count, 0, 0});
        VEC_APPEND(&paths->steps, steps->items, steps->count);
        hash_index_add(&paths->index, hash, position);
    }
    paths->all.items[position].weight += weight;
    return position;
}

void path_append_frames(const struct labels *labels, const struct profile_stack *stack,
                        bool reverse, label_path *steps)
{
    size_t low = steps->count;
    labels_append_stack(labels, stack, steps);
    for (size_t high = steps->count - 1; reverse && low < high; low++, high--) {
        uint32_t outer = steps->items[low];
        steps->items[low] = steps->items[high];
        steps->items[high] = outer;
    }
}

uint32_t paths_shared_length(const struct paths *paths, const struct path *a, const struct path *b)
{
    return labels_shared_length(paths_steps(paths, a), paths_steps(paths, b),
                                MIN(a->length, b->length));
}

struct sort_context {
    const struct paths *paths;
    const uint32_t *ranks; /* of the labels by their texts, which may be long to compare */
};

static int compare_paths(const void *left, const void *right, void *opaque)
{
    const struct sort_context *context = opaque;
    const struct path *a = left, *b = right;
    uint32_t shared = paths_shared_length(context->paths, a, b);
    if (shared == a->length || shared == b->length)
        return COMPARE(a->length, b->length);
    return COMPARE(context->ranks[paths_steps(context->paths, a)[shared]],
                   context->ranks[paths_steps(context->paths, b)[shared]]);
}

static int compare_labels(const void *left, const void *right, void *labels)
{
    return strcmp(labels_marked_text(labels, *(const uint32_t *)left),
                  labels_marked_text(labels, *(const uint32_t *)right));
}

/** The caller frees the array. */
static uint32_t *rank_labels(const struct labels *labels)
{
    AUTO_FREE uint32_t *order = mem_alloc(labels->all.count, sizeof(uint32_t));
    uint32_t *ranks = mem_alloc(labels->all.count, sizeof(uint32_t));
    for (uint32_t i = 0; i < labels->all.count; i++)
        order[i] = i;
    qsort_r(order, labels->all.count, sizeof(uint32_t), compare_labels, (void *)labels);
    for (uint32_t i = 0; i < labels->all.count; i++)
        ranks[order[i]] = i;
    return ranks;
}

void paths_collect(struct paths *paths, const struct labels *labels, enum measure measure,
                   bool reverse)
{
    AUTO_VEC label_path steps = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        double weight = measure_stack(measure, stack);
        if (weight > 0) {
            steps.count = 0;
            labels_append_roots(labels, stack->thread, &steps);
            path_append_frames(labels, stack, reverse, &steps);
            paths_add(paths, &steps, weight);
        }
    }
    paths_sort(paths, labels);
}

void paths_sort(struct paths *paths, const struct labels *labels)
{
    hash_index_free(&paths->index);
    AUTO_FREE uint32_t *ranks = rank_labels(labels);
    struct sort_context context = {paths, ranks};
    if (paths->all.count)
        qsort_r(paths->all.items, paths->all.count, sizeof(struct path), compare_paths, &context);
}
