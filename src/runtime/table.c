#include "runtime/table.h"

/* Each row names the `struct runtime` of one folder. */
#define RUNTIMES(ROW)                                                                              \
    ROW(dotnet_runtime)                                                                            \
    ROW(hotspot_runtime)                                                                           \
    ROW(v8_runtime)                                                                                \
    ROW(python_runtime)                                                                            \
    ROW(go_runtime)

#define DECLARE(name) extern const struct runtime name;
#define LIST(name) &(name),
RUNTIMES(DECLARE)
static const struct runtime *const runtimes[] = {RUNTIMES(LIST)};
_Static_assert(ARRAY_SIZE(runtimes) <= RUNTIME_MAX_COUNT, "raise RUNTIME_MAX_COUNT");

static void *detect(struct image *image)
{
    struct runtime_list *found = MEM_NEW(struct runtime_list);
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (runtimes[i]->is_in(image))
            found->items[found->count++] = runtimes[i];
    }
    return found;
}

const struct runtime_list *runtimes_in_image(struct image *image)
{
    static const struct image_extension detection = {detect, free};
    return image_extension(image, &detection);
}

static bool is_in_image(const struct runtime *wanted, struct image *image)
{
    const struct runtime_list *found = runtimes_in_image(image);
    RUNTIME_FOREACH (runtime, found) {
        if (runtime == wanted)
            return true;
    }
    return false;
}

bool runtimes_own_function(struct image *image, const char *function)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        const struct runtime *runtime = runtimes[i];
        if (runtime->is_machinery ? runtime->is_machinery(image, function)
                                  : runtime->reader && is_in_image(runtime, image))
            return true;
    }
    return false;
}

static bool is_in_space(const struct runtime *wanted, const struct address_space *space)
{
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        if (loaded[i].module->image && is_in_image(wanted, loaded[i].module->image))
            return true;
    }
    return false;
}

struct runtime_list runtimes_in_space(const struct address_space *space)
{
    struct runtime_list found = {0};
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (is_in_space(runtimes[i], space))
            found.items[found.count++] = runtimes[i];
    }
    return found;
}

const struct runtime *runtime_that_compiled(struct image *image)
{
    const struct runtime_list *found = runtimes_in_image(image);
    RUNTIME_FOREACH (runtime, found) {
        if (runtime->unwind && runtime->name_frames)
            return runtime;
    }
    return NULL;
}

struct rule_table *runtime_rule_table_new(struct image *image)
{
    const struct runtime *runtime = runtime_that_compiled(image);
    return rule_table_new(image, runtime ? runtime->unwind : NULL);
}

const char *runtimes_managed_heap(const struct runtime_list *list)
{
    RUNTIME_FOREACH (runtime, list) {
        if (!runtime->uses_malloc)
            return runtime->name;
    }
    return NULL;
}

const struct runtime *runtime_that_jits(const struct address_space *space)
{
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        if (runtimes[i]->jit && is_in_space(runtimes[i], space))
            return runtimes[i];
    }
    return NULL;
}

struct alloc_source_list runtimes_alloc_sources(void)
{
    struct alloc_source_list sources = {0};
    alloc_source_list_add(&sources, &alloc_source_symbol);
    for (size_t i = 0; i < ARRAY_SIZE(runtimes); i++) {
        for (size_t k = 0; runtimes[i]->counters && runtimes[i]->counters[k]; k++)
            alloc_source_list_add(&sources, runtimes[i]->counters[k]);
    }
    /* The allocator is last, since under a runtime it sees only the runtime's own use. */
    alloc_source_list_add(&sources, &alloc_source_preload);
    alloc_source_list_add(&sources, &alloc_source_jemalloc);
    return sources;
}
