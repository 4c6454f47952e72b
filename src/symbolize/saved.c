#include "symbolize/saved.h"

#include "symbolize/coverage.h"
#include "symbolize/namer.h"
#include "util/text.h"

/** The text comes from a file, and becomes part of paths and of a command line. */
static bool is_build_id(const char *text)
{
    size_t length = text ? strlen(text) : 0;
    return length >= 4 && length <= 2 * BUILD_ID_MAX_BYTES &&
           strspn(text, "0123456789abcdef") == length;
}

static void open_module(const struct profile_module *saved, const struct debug_search *search,
                        struct module *module)
{
    module->path = mem_strdup(saved->path ? saved->path : "");
    module->build_id = mem_strdup(saved->build_id);
    module->image = debug_files_open_build(module->build_id, module->path, search, &module->debug);
}

static bool asks_for_symbols(const struct finding *warning, const char *build_id)
{
    bool has_id = warning->kind == FINDING_MODULE_STRIPPED ||
                  warning->kind == FINDING_MODULE_UNOPENED || warning->kind == FINDING_TEXT;
    /* A bare sentence has only the start of the id. */
    return has_id && warning->detail && text_starts_with(build_id, warning->detail);
}

/** Drop the recording's advice to find symbols for a build that now has them. */
static void update_warnings(struct profile *profile, const struct module *module)
{
    size_t kept = 0;
    bool has_symbols = module->image && image_has_full_symbols(module->image);
    VEC_FOREACH (warning, &profile->warnings) {
        if (!has_symbols || !asks_for_symbols(*warning, module->build_id))
            profile->warnings.items[kept++] = *warning;
    }
    profile->warnings.count = kept;
    profile_note(profile, coverage_debug_file_advice(&profile->catalog->findings, module));
}

void symbolize_profile(struct profile *profile, const struct debug_search *search)
{
    size_t count = profile->catalog->modules.count;
    AUTO_FREE bool *is_used = mem_alloc(count + 1, sizeof(*is_used));
    VEC_FOREACH (location, &profile->catalog->locations) {
        if (location->module < count)
            is_used[location->module] = true;
    }

    /* One at a time, so that only one module's DWARF is ever in memory. */
    for (size_t i = 0; i < count; i++) {
        if (!is_used[i] || !is_build_id(profile->catalog->modules.items[i].build_id))
            continue;
        struct module module = {0};
        open_module(&profile->catalog->modules.items[i], search, &module);
        struct namer *namer = namer_new(profile->catalog, search);
        namer_add_module(namer, i, &module);
        namer_finish(namer, profile);
        namer_free(namer);
        update_warnings(profile, &module);
        module_close(&module);
    }
}
