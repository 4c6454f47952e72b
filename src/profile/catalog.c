#include "profile/catalog.h"

#include "util/text.h"

struct catalog *catalog_new(void)
{
    return catalog_retain(MEM_NEW(struct catalog));
}

struct catalog *catalog_retain(struct catalog *catalog)
{
    catalog->users++;
    return catalog;
}

void catalog_release(struct catalog *catalog)
{
    if (--catalog->users)
        return;
    VEC_FREE(&catalog->modules);
    VEC_FREE(&catalog->frames);
    VEC_FREE(&catalog->locations);
    hash_index_free(&catalog->location_index);
    string_pool_free(&catalog->strings);
    finding_pool_free(&catalog->findings);
    free(catalog);
}

const char *catalog_intern(struct catalog *catalog, const char *text)
{
    return string_pool_add(&catalog->strings, text);
}

const char *profile_module_name(const struct profile_module *module)
{
    return module->alias ?: module->path ? text_base_name(module->path) : NULL;
}

uint32_t catalog_add_module(struct catalog *catalog, const struct profile_module *module)
{
    struct profile_module copy = {
        .path = catalog_intern(catalog, module->path),
        .alias = catalog_intern(catalog, module->alias),
        .build_id = catalog_intern(catalog, module->build_id),
        .found_in = catalog_intern(catalog, module->found_in),
    };
    VEC_PUSH(&catalog->modules, copy);
    return catalog->modules.count - 1;
}

struct location_key {
    const struct catalog *catalog;
    struct profile_location wanted;
};

static bool location_matches(const void *opaque, uint32_t position)
{
    const struct location_key *key = opaque;
    const struct profile_location *location = &key->catalog->locations.items[position];
    return location->address == key->wanted.address && location->module == key->wanted.module &&
           location->has_address && location->is_return_address == key->wanted.is_return_address;
}

uint32_t catalog_locate(struct catalog *catalog, uint32_t module, uint64_t address,
                        bool is_return_address)
{
    struct location_key key = {
        catalog,
        {.module = module,
         .has_address = true,
         .is_return_address = is_return_address,
         .address = address},
    };
    uint64_t hash = hash_mix(hash_mix(0, module), address);
    uint32_t position = hash_index_find(&catalog->location_index, hash, location_matches, &key);
    if (position == HASH_NONE) {
        position = catalog->locations.count;
        VEC_PUSH(&catalog->locations, key.wanted);
        hash_index_add(&catalog->location_index, hash, position);
    }
    return position;
}

static bool has_same_frames(const void *opaque, uint32_t position)
{
    const struct location_key *key = opaque;
    const struct profile_location *a = &key->wanted, *b = &key->catalog->locations.items[position];
    const struct profile_frame *frames = key->catalog->frames.items;
    if (b->has_address || a->module != b->module || a->language != b->language ||
        a->is_machinery != b->is_machinery || a->frame_count != b->frame_count)
        return false;
    for (size_t i = 0; i < a->frame_count; i++) {
        const struct profile_frame *x = &frames[a->first_frame + i],
                                   *y = &frames[b->first_frame + i];
        if (x->function != y->function || x->file != y->file || x->line != y->line)
            return false;
    }
    return true;
}

uint32_t catalog_locate_by_name(struct catalog *catalog, struct profile_location location,
                                const struct profile_frame *frames, size_t count)
{
    /* Add it, which interns its strings, and take it back if it was there already. */
    uint32_t added = catalog->locations.count;
    VEC_PUSH(&catalog->locations, location);
    catalog_name_location(catalog, added, frames, count);
    struct location_key key = {catalog, catalog->locations.items[added]};
    uint64_t hash = hash_mix(location.module, location.language);
    for (size_t i = 0; i < count; i++) {
        struct profile_frame *frame = &catalog->frames.items[key.wanted.first_frame + i];
        frame->inlined = i + 1 < count;
        hash = hash_mix(hash_mix(hash, (uintptr_t)frame->function), (uintptr_t)frame->file);
        hash = hash_mix(hash, frame->line);
    }
    uint32_t position = hash_index_find(&catalog->location_index, hash, has_same_frames, &key);
    if (position == HASH_NONE) {
        hash_index_add(&catalog->location_index, hash, added);
        return added;
    }
    catalog->locations.count--;
    catalog->frames.count -= count;
    return position;
}

size_t catalog_kernel_depth(const struct catalog *catalog, const uint32_t *locations, size_t depth)
{
    size_t level = 0;
    while (level < depth && catalog->locations.items[locations[level]].language == LANGUAGE_KERNEL)
        level++;
    return level;
}

void catalog_name_location(struct catalog *catalog, uint32_t location,
                           const struct profile_frame *frames, size_t count)
{
    catalog->locations.items[location].first_frame = catalog->frames.count;
    catalog->locations.items[location].frame_count = count;
    for (size_t i = 0; i < count; i++) {
        struct profile_frame frame = frames[i];
        frame.function = catalog_intern(catalog, frame.function);
        frame.file = catalog_intern(catalog, frame.file);
        VEC_PUSH(&catalog->frames, frame);
    }
}

void catalog_agree_on_aliases(struct catalog *catalog, const struct catalog *model)
{
    struct int_map by_path = {0};
    VEC_FOREACH (module, &model->modules)
        int_map_put(&by_path, (uintptr_t)catalog_intern(catalog, module->path), (uintptr_t)module);
    VEC_FOREACH (module, &catalog->modules) {
        const struct profile_module *other = int_map_pointer(&by_path, (uintptr_t)module->path);
        if (other)
            module->alias = catalog_intern(catalog, other->alias);
    }
    int_map_free(&by_path);
}
