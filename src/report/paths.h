/* Distinct paths of labels with their weights: the stuff of folded files and flame graphs. */
#pragma once

#include "report/labels.h"
#include "report/measure.h"

struct path {
    size_t first; /* in paths.steps, from the root */
    uint32_t length;
    double weight;
    double growth; /* in a comparison: the later weight less the earlier one */
};

/** A zeroed set is empty. */
struct paths {
    VEC(struct path) all;
    label_path steps;
    struct hash_index index;
};

void paths_free(struct paths *paths);
#define AUTO_PATHS AUTO(paths_free)

static inline const uint32_t *paths_steps(const struct paths *paths, const struct path *path)
{
    return &paths->steps.items[path->first];
}

/** Add @weight to the path with these @steps, which is added if it is new. Returns its index. */
uint32_t paths_add(struct paths *paths, const label_path *steps, double weight);

/** Append the frames of @stack to @steps: from the leaf with @reverse, else from the root. */
void path_append_frames(const struct labels *labels, const struct profile_stack *stack,
                        bool reverse, label_path *steps);

/** Sort the paths by their texts. Nothing may be added afterwards. */
void paths_sort(struct paths *paths, const struct labels *labels);

/** Add every stack that has weight, and sort. */
void paths_collect(struct paths *paths, const struct labels *labels, enum measure measure,
                   bool reverse);

/** How many steps @a and @b share from the root. */
uint32_t paths_shared_length(const struct paths *paths, const struct path *a, const struct path *b);
