#include "runtime/frame_names.h"

uint32_t frame_names_add(const struct frame_names *names, uint32_t module,
                         const struct profile_frame *calls, size_t count)
{
    struct profile_location location = {.module = module, .language = names->language};
    return catalog_locate_by_name(names->catalog, location, calls, count);
}

uint32_t frame_names_module(const struct frame_names *names, const char *path)
{
    struct catalog *catalog = names->catalog;
    const char *interned = catalog_intern(catalog, path);
    VEC_FOREACH (module, &catalog->modules) {
        if (module->path == interned && !module->build_id && !module->found_in)
            return module - catalog->modules.items;
    }
    return catalog_add_module(catalog, &(struct profile_module){.path = path});
}

uint32_t frame_names_unknown(const struct frame_names *names)
{
    return frame_names_add(names, PROFILE_NONE, NULL, 0);
}

uint32_t frame_names_machinery(const struct frame_names *names, const char *function)
{
    struct profile_location location = {PROFILE_NONE, .language = LANGUAGE_NATIVE,
                                        .is_machinery = true};
    return catalog_locate_by_name(names->catalog, location,
                                  &(struct profile_frame){function, .line = PROFILE_UNKNOWN}, 1);
}
