/* Drives the readers of split DWARF, for the fuzzer and the property tests. */
#pragma once

#include "elf/dwarf_index.h"
#include "exercise.h"

/** Has one file to offer, whatever is asked for. */
struct single_finder {
    struct split_finder base;
    int fd;
};

static inline bool single_finder_find(struct split_finder *base,
                                      const struct split_request *request)
{
    struct elf_file *file = elf_file_try_open(dup(((struct single_finder *)base)->fd));
    return file && request->accept(request->context, file);
}

static inline void single_finder_free(struct split_finder *base)
{
    close(((struct single_finder *)base)->fd);
    free(base);
}

/** The image of @binary, whose .dwo file or package is @split, or NULL. */
static inline struct image *open_split_image(const void *binary, size_t binary_size,
                                             const void *split, size_t split_size)
{
    struct image *image = NULL;
    error_free(image_open(exercise_file(binary, binary_size), &image));
    if (!image)
        return NULL;
    struct single_finder *finder = MEM_NEW(struct single_finder);
    *finder = (struct single_finder){{single_finder_find, single_finder_free},
                                     exercise_file(split, split_size)};
    image_set_split_finder(image, &finder->base);
    return image;
}

/** Returns how many inlined calls with a name it found. */
static inline size_t exercise_split_dwarf(const void *binary, size_t binary_size, const void *split,
                                          size_t split_size)
{
    AUTO(image_freep)
    struct image *image = open_split_image(binary, binary_size, split, split_size);
    AUTO(dwarf_index_freep) struct dwarf_index *index = NULL;
    if (image)
        error_free(dwarf_index_open(image, &index));
    size_t inlined = 0;
    uint64_t seed = 1;
    for (int i = 0; index && i < 4 * EXERCISE_ADDRESSES; i++) {
        AUTO_VEC source_frames frames = {0};
        dwarf_index_frames(index, exercise_code_address(image, &seed), &frames);
        for (size_t level = 0; level + 1 < frames.count; level++)
            inlined += strlen(frames.items[level].function ?: "") > 0;
    }
    return inlined;
}
