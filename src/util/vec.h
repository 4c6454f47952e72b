/* Growable arrays. A zeroed one is empty; growing moves the items. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "util/memory.h"

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        __typeof__(type) *items;                                                                   \
        size_t count, capacity;                                                                    \
    }

/** Make room for @more items beyond the present count. */
#define VEC_RESERVE(vec, more)                                                                     \
    ((vec)->items = vec_reserve((vec)->items, &(vec)->capacity, (vec)->count + (more),             \
                                sizeof(*(vec)->items)))

/** Append a value, which must not point into the vector. Evaluates to the new item's address. */
#define VEC_PUSH(vec, ...)                                                                         \
    ({                                                                                             \
        VEC_RESERVE(vec, 1);                                                                       \
        (vec)->items[(vec)->count] = (__VA_ARGS__);                                                \
        &(vec)->items[(vec)->count++];                                                             \
    })

/** Append @n items from @source. */
#define VEC_APPEND(vec, source, n)                                                                 \
    do {                                                                                           \
        size_t n_ = (n);                                                                           \
        VEC_RESERVE(vec, n_);                                                                      \
        if (n_)                                                                                    \
            memcpy((vec)->items + (vec)->count, source, n_ * sizeof(*(vec)->items));               \
        (vec)->count += n_;                                                                        \
    } while (0)

/** Remove item @index by moving the last item into its place. */
#define VEC_SWAP_REMOVE(vec, index) ((vec)->items[index] = (vec)->items[--(vec)->count])

#define VEC_SORT(vec, compare)                                                                     \
    ((vec)->count > 1 ? qsort((vec)->items, (vec)->count, sizeof(*(vec)->items), compare) : (void)0)

/** Point @item at each item in turn. The vector must not grow meanwhile. */
#define VEC_FOREACH(item, vec)                                                                     \
    for (__typeof__(*(vec)->items) *(item) = (vec)->items;                                         \
         (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define VEC_FREE(vec) (free((vec)->items), (vec)->items = NULL, (vec)->count = (vec)->capacity = 0)

/** For a local vector: free its items, which are its first member, at the end of the scope. */
#define AUTO_VEC __attribute__((cleanup(vec_cleanup)))

static inline void vec_cleanup(void *vec)
{
    void *items;
    memcpy(&items, vec, sizeof(items));
    free(items);
}

static inline void *vec_reserve(void *items, size_t *capacity, size_t needed, size_t item_size)
{
    if (items && needed <= *capacity)
        return items;
    *capacity = MAX(needed, MAX(*capacity * 2, 4));
    return mem_resize(items, *capacity, item_size);
}
