#include "symbolize/namer.h"

#include "modules/debuginfod.h"
#include "symbolize/coverage.h"
#include "symbolize/perf_map.h"
#include "symbolize/symbolizer.h"
#include "util/clock.h"
#include "util/text.h"

/** After reading a JIT map, wait this many times as long before reading it again. */
#define JIT_REST_FACTOR 50

/** A module is worth a warning when this share of the samples has unnamed frames in it. */
#define NOTABLE_SHARE 0.02
#define MAX_MODULE_WARNINGS 4

/** So many outermost frames are start-up code, which is not worth a debug package. */
#define STARTUP_FRAMES 3

struct named_module {
    struct module *module; /* NULL for a profile's module that we were not given */
    uint32_t index;
    struct symbolizer *symbolizer;
    VEC(uint32_t) locations;
    size_t named; /* how many of those have had their turn */

    struct download download;
    bool asked_for_debug_file, asked_for_shared_file;
    int64_t next_jit_read_ns;
};

struct namer {
    struct profile *profile;
    const struct debug_search *search;
    VEC(struct named_module) modules; /* like the profile's */
    size_t sorted;                    /* how many locations have been handed to their modules */
};

struct namer *namer_new(struct profile *profile, const struct debug_search *search)
{
    struct namer *namer = MEM_NEW(struct namer);
    namer->profile = profile;
    namer->search = search;
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    VEC_FOREACH (named, &namer->modules) {
        download_cancel(&named->download);
        symbolizer_free(named->symbolizer);
        VEC_FREE(&named->locations);
    }
    VEC_FREE(&namer->modules);
    free(namer);
}

void namer_add_module(struct namer *namer, uint32_t index, struct module *module)
{
    while (namer->modules.count <= index)
        VEC_PUSH(&namer->modules, (struct named_module){0});
    namer->modules.items[index] = (struct named_module){.module = module, .index = index};
}

static bool is_fully_named(const struct profile *profile, const struct profile_location *location)
{
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = &profile->frames.items[location->first_frame + i];
        if (!frame->function || !frame->file)
            return false;
    }
    return location->frame_count;
}

static void sort_new_locations(struct namer *namer)
{
    const struct profile *profile = namer->profile;
    for (; namer->sorted < profile->locations.count; namer->sorted++) {
        const struct profile_location *location = &profile->locations.items[namer->sorted];
        if (location->has_address && location->module < namer->modules.count &&
            !is_fully_named(profile, location))
            VEC_PUSH(&namer->modules.items[location->module].locations, namer->sorted);
    }
}

/** Ask for the debug file, and once that is there for the file that dwz split from it. */
static void start_download(struct namer *namer, struct named_module *named)
{
    const struct module *module = named->module;
    if (!namer->search->debuginfod || !module->build_id || named->download.pid)
        return;
    AUTO_FREE char *wanted = NULL;
    if (!module->image || (!image_dwarf_file(module->image) && !image_debug_file(module->image))) {
        wanted = named->asked_for_debug_file ? NULL : mem_strdup(module->build_id);
        named->asked_for_debug_file = true;
    } else if (!named->asked_for_shared_file) {
        wanted = debug_files_missing_shared_id(module->image);
        named->asked_for_shared_file = true;
    }
    AUTO_ERROR struct error *error = wanted ? download_start(&named->download, wanted) : NULL;
    if (error)
        profile_note(namer->profile,
                     &(struct finding){FINDING_DOWNLOAD_FAILED, .detail = error->message,
                                       .fix = error->hint});
}

static void collect_download(struct named_module *named)
{
    struct module *module = named->module;
    AUTO_FREE char *path = NULL;
    struct elf_file *file = download_finish(&named->download, &path);
    if (!file)
        return;
    symbolizer_free(TAKE(named->symbolizer));
    named->named = 0;
    if (named->asked_for_shared_file) {
        image_set_shared_dwarf_file(module->image, file);
        return;
    }
    if (module->image)
        image_set_debug_file(module->image, file);
    else
        module->image = image_new(file);
    debug_origin_free(&module->debug);
    module->debug = (struct debug_origin){.path = TAKE(path), .found_in = "debuginfod"};
}

static void name_binary(struct namer *namer, struct named_module *named, bool wait)
{
    while (named->download.pid && (wait || download_is_ready(&named->download))) {
        collect_download(named);
        start_download(namer, named);
    }
    if (!named->module->image || named->named == named->locations.count)
        return;
    if (!named->symbolizer)
        named->symbolizer = symbolizer_new(named->module->image);
    for (; named->named < named->locations.count; named->named++)
        symbolizer_name(named->symbolizer, namer->profile, named->locations.items[named->named]);
    symbolizer_trim(named->symbolizer);
}

static void rename_location(struct profile *profile, uint32_t index, const char *name)
{
    const struct profile_location *location = &profile->locations.items[index];
    if (location->frame_count &&
        strcmp(profile->frames.items[location->first_frame].function, name) == 0)
        return;
    struct profile_frame frame = {.function = name, .line = PROFILE_UNKNOWN};
    profile_name_location(profile, index, &frame, 1);
}

static void name_jit_code(struct namer *namer, struct named_module *named, bool last_time)
{
    struct profile *profile = namer->profile;
    struct jit_file *file = named->module->jit;
    int64_t start_ns = clock_now_ns();
    if (!jit_file_refresh(file) || (!last_time && start_ns < named->next_jit_read_ns))
        return;
    profile->modules.items[named->index].found_in = profile_intern(profile, file->found_in);

    AUTO_VEC VEC(struct perf_map_query) queries = {0};
    VEC_FOREACH (index, &named->locations) {
        const struct profile_location *location = &profile->locations.items[*index];
        uint64_t address = location->address - location->is_return_address;
        VEC_PUSH(&queries, (struct perf_map_query){address, *index, NULL});
    }
    perf_map_search(file->fd, queries.items, queries.count);
    VEC_FOREACH (query, &queries) {
        if (query->name)
            rename_location(profile, query->tag, query->name);
        free(query->name);
    }
    named->next_jit_read_ns = start_ns + JIT_REST_FACTOR * (clock_now_ns() - start_ns);
}

static void name_all(struct namer *namer, bool last_time)
{
    sort_new_locations(namer);
    VEC_FOREACH (named, &namer->modules) {
        if (named->module && named->locations.count)
            start_download(namer, named);
    }
    VEC_FOREACH (named, &namer->modules) {
        if (!named->module || !named->locations.count)
            continue;
        if (named->module->jit)
            name_jit_code(namer, named, last_time);
        else
            name_binary(namer, named, last_time);
    }
}

void namer_run(struct namer *namer)
{
    name_all(namer, false);
}

void namer_finish(struct namer *namer)
{
    name_all(namer, true);
}

struct module_gap {
    uint32_t module;
    double share;
    const struct profile_stack *counted; /* the last stack that went into the share */
};

static int compare_gaps(const void *a, const void *b)
{
    return COMPARE(((const struct module_gap *)b)->share, ((const struct module_gap *)a)->share);
}

/** For each module, the share of samples with an unnamed frame in it; the largest first. */
static struct module_gap *measure_gaps(const struct profile *profile, size_t module_count)
{
    struct module_gap *gaps = mem_alloc(module_count + 1, sizeof(*gaps));
    double total = 0;
    VEC_FOREACH (stack, &profile->stacks)
        total += MAX(stack->samples, 1);
    VEC_FOREACH (stack, &profile->stacks) {
        size_t depth = stack->depth;
        if (!stack->incomplete_reason && depth)
            depth -= MIN(depth - 1, STARTUP_FRAMES);
        for (size_t level = 0; level < depth; level++) {
            const struct profile_location *location = profile_stack_location(profile, stack, level);
            if (location->frame_count || location->module >= module_count ||
                gaps[location->module].counted == stack)
                continue;
            struct module_gap *gap = &gaps[location->module];
            *gap = (struct module_gap){location->module,
                                       gap->share + MAX(stack->samples, 1) / total, stack};
        }
    }
    qsort(gaps, module_count, sizeof(*gaps), compare_gaps);
    return gaps;
}

static void warn_of_unusable_files(struct profile *profile, const struct named_module *named)
{
    const struct module *module = named->module;
    const struct error *error =
        named->symbolizer ? symbolizer_dwarf_error(named->symbolizer) : NULL;
    if (error)
        profile_note(profile, &(struct finding){FINDING_DWARF_UNREADABLE,
                                                .subject = text_base_name(module->path),
                                                .detail = error->message, .fix = error->hint});
    profile_note(profile, coverage_debug_file_advice(&profile->findings, module));
}

void namer_warn(const struct namer *namer)
{
    size_t count = namer->modules.count, warned = 0;
    AUTO_FREE struct module_gap *gaps = measure_gaps(namer->profile, count);
    for (size_t i = 0; i < count && gaps[i].share >= NOTABLE_SHARE; i++) {
        const struct module *module = namer->modules.items[gaps[i].module].module;
        const struct finding *advice =
            module ? coverage_names_advice(&namer->profile->findings, module) : NULL;
        if (advice && warned++ < MAX_MODULE_WARNINGS)
            profile_note(namer->profile, advice);
    }
    VEC_FOREACH (named, &namer->modules) {
        if (named->module && named->locations.count)
            warn_of_unusable_files(namer->profile, named);
    }
}
