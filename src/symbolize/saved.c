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
    module->alias = saved->alias ? mem_strdup(saved->alias) : NULL;
    module->build_id = mem_strdup(saved->build_id);
    module->image = debug_files_open_build(module->build_id, module->path, search, &module->debug);
}

/** Whether @warning is about something that @module has now. */
static bool is_mended(const struct finding *warning, const struct module *module, bool has_lines)
{
    /* A bare sentence has only the start of the id. */
    if (!module->image || !warning->detail || !text_starts_with(module->build_id, warning->detail))
        return false;
    switch (warning->kind) {
    case FINDING_MODULE_STRIPPED:
    case FINDING_MODULE_UNOPENED:
    case FINDING_TABLES_LEFT_OUT:
    case FINDING_TEXT:
        return image_has_full_symbols(module->image);
    case FINDING_LINES_LEFT_OUT:
        return has_lines && image_dwarf_file(module->image);
    default:
        return false;
    }
}

static bool says_dwarf_was_unread(const struct finding *warning, const struct module *module)
{
    return warning->kind == FINDING_DWARF_UNREADABLE && warning->subject &&
           strcmp(warning->subject, module_display_name(module)) == 0;
}

/** Drop the recording's advice to find symbols or lines for a build that now has them. */
static void update_warnings(struct profile *profile, const struct module *module, bool has_lines)
{
    size_t kept = 0;
    VEC_FOREACH (warning, &profile->warnings) {
        if (has_lines && says_dwarf_was_unread(*warning, module))
            continue;
        if (!is_mended(*warning, module, has_lines))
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
        VEC_FOREACH (warning, &profile->warnings) {
            if (says_dwarf_was_unread(*warning, &module))
                namer_rename_all(namer);
        }
        namer_finish(namer, profile);
        update_warnings(profile, &module,
                        module.image && image_dwarf_file(module.image) &&
                            !namer_lacks_lines(namer, i));
        namer_free(namer);
        module_close(&module);
    }
}
