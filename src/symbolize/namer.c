#include "symbolize/namer.h"

#include <malloc.h>

#include "modules/debuginfod.h"
#include "runtime/perf_map.h"
#include "runtime/table.h"
#include "symbolize/coverage.h"
#include "symbolize/left_out.h"
#include "symbolize/symbolizer.h"
#include "util/clock.h"
#include "util/debug_guard.h"
#include "util/descriptors.h"
#include "util/shortage.h"
#include "util/text.h"

/** After reading a JIT map, wait this many times as long before reading it again. */
#define JIT_REST_FACTOR 50

/** A module is worth a warning when this share of the samples has unnamed frames in it. */
#define NOTABLE_SHARE 0.02
#define MAX_MODULE_WARNINGS 4

/** So many locations are named between two looks at how much memory we hold. */
#define STEP_LOCATIONS 64

/** So many outermost frames are start-up code, which is not worth a debug package. */
#define STARTUP_FRAMES 3

struct named_module {
    struct module *module; /* NULL for JIT code, and for a module that we were not given */
    struct perf_map_file *jit;
    uint32_t index;
    struct symbolizer *symbolizer;
    VEC(uint32_t) locations;
    size_t named; /* how many of those have had their turn */

    struct download download;
    bool asked_for_debug_file, asked_for_shared_file;
    int64_t next_jit_read_ns;

    double unnamed_samples; /* those that have an unnamed frame in it */
    size_t counted_stack;   /* the last that went into them, counting from 1 */
};

struct namer {
    struct catalog *catalog;
    const struct debug_search *search;
    VEC(struct named_module) modules; /* like the catalog's */
    size_t sorted;                    /* how many locations have been handed to their modules */
    bool renames;
    finding_list failed_downloads;
    double samples;
    size_t stacks; /* how many have been counted */
};

struct namer *namer_new(struct catalog *catalog, const struct debug_search *search)
{
    struct namer *namer = MEM_NEW(struct namer);
    namer->catalog = catalog;
    namer->search = search;
    return namer;
}

void namer_free(struct namer *namer)
{
    if (!namer)
        return;
    VEC_FOREACH (named, &namer->modules) {
        perf_map_file_free(named->jit);
        download_cancel(&named->download);
        symbolizer_free(named->symbolizer);
        VEC_FREE(&named->locations);
    }
    VEC_FREE(&namer->modules);
    VEC_FREE(&namer->failed_downloads);
    free(namer);
}

void namer_add_module(struct namer *namer, uint32_t index, struct module *module)
{
    while (namer->modules.count <= index)
        VEC_PUSH(&namer->modules, (struct named_module){0});
    namer->modules.items[index] = (struct named_module){.module = module, .index = index};
}

void namer_rename_all(struct namer *namer)
{
    namer->renames = true;
}

void namer_add_jit_code(struct namer *namer, uint32_t index, struct perf_map_file *file)
{
    namer_add_module(namer, index, NULL);
    namer->modules.items[index].jit = file;
    file->account.budget = namer->search->budget;
}

static bool is_fully_named(const struct catalog *catalog, const struct profile_location *location)
{
    for (size_t i = 0; i < location->frame_count; i++) {
        const struct profile_frame *frame = &catalog->frames.items[location->first_frame + i];
        if (!frame->function || !frame->file)
            return false;
    }
    return location->frame_count;
}

static void sort_new_locations(struct namer *namer)
{
    const struct catalog *catalog = namer->catalog;
    for (; namer->sorted < catalog->locations.count; namer->sorted++) {
        const struct profile_location *location = &catalog->locations.items[namer->sorted];
        if (location->has_address && location->module < namer->modules.count &&
            (namer->renames || !is_fully_named(catalog, location)))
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
        finding_list_add(
            &namer->failed_downloads,
            finding_pool_add(&namer->catalog->findings,
                             &(struct finding){FINDING_DOWNLOAD_FAILED, .detail = error->message,
                                               .fix = error->hint}));
}

static void collect_download(struct named_module *named)
{
    struct module *module = named->module;
    AUTO_FREE char *path = NULL;
    struct elf_file *file = download_finish(&named->download, &path);
    if (!file)
        return;
    file->account = &module->account;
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

static bool may_name(const struct debug_task *task, size_t count)
{
    return debug_task_may_take(task, count % STEP_LOCATIONS == STEP_LOCATIONS - 1 ? MIB : 0);
}

/** Returns false, and leaves the location as it was, if the DWARF was taken away meanwhile. */
static bool try_to_name(struct named_module *named, struct catalog *catalog, uint32_t index)
{
    if (!named->symbolizer)
        named->symbolizer = symbolizer_new(named->module->image);
    struct profile_location before = catalog->locations.items[index];
    symbolizer_name(named->symbolizer, catalog, index);
    if (!debug_guard_has_struck(&named->module->account, DEBUG_LINES))
        return true;
    catalog->locations.items[index] = before;
    symbolizer_free(TAKE(named->symbolizer));
    malloc_trim(0); /* or other modules would find the budget full */
    return false;
}

static void name_locations(struct named_module *named, struct catalog *catalog)
{
    struct debug_account *account = &named->module->account;
    debug_account_forget(account, DEBUG_NAMES);
    AUTO_DEBUG_TASK names = debug_task_begin(account, DEBUG_NAMES);
    AUTO_DEBUG_TASK lines = debug_task_begin(account, DEBUG_LINES);
    AUTO_DEBUG_GUARD guard = debug_guard_begin(&lines);
    while (named->named < named->locations.count && may_name(&names, named->named))
        named->named += try_to_name(named, catalog, named->locations.items[named->named]);
    if (named->symbolizer)
        symbolizer_trim(named->symbolizer);
}

static void name_binary(struct namer *namer, struct named_module *named, bool wait)
{
    while (named->download.pid && (wait || download_is_ready(&named->download))) {
        collect_download(named);
        start_download(namer, named);
    }
    if (debug_account_deserves_retry(&named->module->account, DEBUG_LINES)) {
        debug_account_forget(&named->module->account, DEBUG_LINES);
        symbolizer_free(TAKE(named->symbolizer));
        named->named = 0;
    }
    if (named->module->image && named->named < named->locations.count)
        name_locations(named, namer->catalog);
}

static void rename_location(struct catalog *catalog, uint32_t index, const char *name)
{
    const struct profile_location *location = &catalog->locations.items[index];
    if (location->frame_count &&
        strcmp(catalog->frames.items[location->first_frame].function, name) == 0)
        return;
    struct profile_frame frame = {.function = name, .line = PROFILE_UNKNOWN};
    catalog_name_location(catalog, index, &frame, 1);
}

static void name_jit_code(struct namer *namer, struct named_module *named, bool last_time)
{
    struct catalog *catalog = namer->catalog;
    struct perf_map_file *file = named->jit;
    int64_t start_ns = clock_now_ns();
    if (!perf_map_file_refresh(file) || (!last_time && start_ns < named->next_jit_read_ns))
        return;
    catalog->modules.items[named->index].found_in = catalog_intern(catalog, file->found_in);

    AUTO_VEC VEC(struct perf_map_query) queries = {0};
    VEC_FOREACH (index, &named->locations) {
        const struct profile_location *location = &catalog->locations.items[*index];
        uint64_t address = location->address - location->is_return_address;
        VEC_PUSH(&queries, (struct perf_map_query){address, *index, NULL});
    }
    debug_account_forget(&file->account, DEBUG_PERF_MAP);
    perf_map_search(file->fd, queries.items, queries.count, &file->account);
    VEC_FOREACH (query, &queries) {
        if (query->name)
            rename_location(catalog, query->tag, query->name);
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
        if (named->module && named->locations.count)
            name_binary(namer, named, last_time);
    }
    /* Last, because they may take what is left of the budget for lines. */
    VEC_FOREACH (named, &namer->modules) {
        if (named->jit && named->locations.count)
            name_jit_code(namer, named, last_time);
    }
}

void namer_close_jit_code(struct namer *namer, uint32_t index)
{
    struct named_module *named = &namer->modules.items[index];
    sort_new_locations(namer);
    name_jit_code(namer, named, true);
    perf_map_file_close(named->jit);
    VEC_FREE(&named->locations);
}

void namer_run(struct namer *namer)
{
    name_all(namer, false);
}

void namer_finish(struct namer *namer, struct profile *profile)
{
    name_all(namer, true);
    VEC_FOREACH (failure, &namer->failed_downloads)
        profile_note(profile, *failure);
}

static const struct error *find_dwarf_error(const struct named_module *named)
{
    return named->symbolizer ? symbolizer_dwarf_error(named->symbolizer) : NULL;
}

bool namer_lacks_lines(const struct namer *namer, uint32_t index)
{
    return find_dwarf_error(&namer->modules.items[index]);
}

void namer_forget_gaps(struct namer *namer)
{
    namer->samples = 0;
    VEC_FOREACH (named, &namer->modules)
        named->unnamed_samples = 0;
}

void namer_count_gaps(struct namer *namer, const struct profile *profile)
{
    VEC_FOREACH (whole, &profile->stacks) {
        const struct profile_stack user = profile_user_stack(profile, whole), *stack = &user;
        size_t depth = stack->depth;
        bool is_managed = profile_managed_depth(profile, stack);
        if (!stack->incomplete_reason && depth)
            depth -= MIN(depth - 1, STARTUP_FRAMES);
        namer->stacks++;
        namer->samples += MAX(stack->samples, 1);
        for (size_t level = 0; level < depth; level++) {
            const struct profile_location *location = profile_stack_location(profile, stack, level);
            if (location->frame_count || location->module >= namer->modules.count ||
                (is_managed && location->is_machinery))
                continue;
            struct named_module *named = &namer->modules.items[location->module];
            if (named->counted_stack != namer->stacks)
                named->unnamed_samples += MAX(stack->samples, 1);
            named->counted_stack = namer->stacks;
        }
    }
}

static int compare_gaps(const void *left, const void *right)
{
    const struct named_module *a = left, *b = right;
    return COMPARE(b->unnamed_samples, a->unnamed_samples) ?: COMPARE(a->index, b->index);
}

static void warn_of_gaps(const struct namer *namer, struct profile *profile)
{
    struct finding_pool *pool = &namer->catalog->findings;
    AUTO_VEC VEC(struct named_module) notable = {0};
    VEC_FOREACH (named, &namer->modules) {
        if (named->unnamed_samples > 0 && named->unnamed_samples >= NOTABLE_SHARE * namer->samples)
            VEC_PUSH(&notable, *named);
    }
    VEC_SORT(&notable, compare_gaps);
    size_t warned = 0;
    VEC_FOREACH (named, &notable) {
        const struct finding *advice = NULL;
        if (named->jit)
            advice =
                left_out_of_perf_map(pool, named->jit) ?: coverage_jit_advice(pool, named->jit);
        else if (named->module && !left_out_explains_symbols(named->module))
            advice = coverage_names_advice(pool, named->module);
        if (advice && warned++ < MAX_MODULE_WARNINGS)
            profile_note(profile, advice);
    }
}

static void warn_of_unusable_files(struct profile *profile, const struct named_module *named)
{
    const struct module *module = named->module;
    const struct error *error = find_dwarf_error(named);
    if (error && !debug_account_left_out(&module->account, DEBUG_LINES))
        profile_note(profile, &(struct finding){FINDING_DWARF_UNREADABLE,
                                                .subject = module_display_name(module),
                                                .detail = error->message, .fix = error->hint});
    const struct runtime *runtime = module->image ? runtime_that_compiled(module->image) : NULL;
    const char *gap =
        runtime && runtime->describe_gap ? runtime->describe_gap(module->image) : NULL;
    if (gap)
        profile_note(profile,
                     &(struct finding){FINDING_RUNTIME_CAVEAT,
                                       .subject = module_display_name(module), .detail = gap});
    profile_note(profile, coverage_debug_file_advice(&profile->catalog->findings, module));
}

/** The modules that have had the most of the budget come first, as the likely cause. */
static int compare_spending(const void *left, const void *right)
{
    const struct module *a = *(struct module *const *)left, *b = *(struct module *const *)right;
    return COMPARE(b->account.spent_ns, a->account.spent_ns) ?: COMPARE(a->id, b->id);
}

static void warn_of_budget(const struct namer *namer, struct profile *profile)
{
    struct finding_pool *pool = &namer->catalog->findings;
    AUTO_VEC VEC(struct module *) modules = {0};
    VEC_FOREACH (named, &namer->modules) {
        if (named->module && named->locations.count && left_out_of_module(pool, named->module))
            VEC_PUSH(&modules, named->module);
    }
    VEC_SORT(&modules, compare_spending);
    for (size_t i = 0; i < MIN(modules.count, MAX_MODULE_WARNINGS); i++)
        profile_note(profile, left_out_of_module(pool, modules.items[i]));
    if (modules.count > MAX_MODULE_WARNINGS)
        profile_note(profile,
                     &(struct finding){FINDING_MORE_LEFT_OUT,
                                       .values = {(int64_t)modules.count - MAX_MODULE_WARNINGS}});
}

void namer_warn(const struct namer *namer, struct profile *profile)
{
    /* A file that we had no room for is neither missing nor stripped. */
    if (descriptors_were_refused())
        profile_note(profile, &(struct finding){FINDING_FILES_LEFT_OUT,
                                                .values = {(int64_t)descriptors_limit()}});
    if (descriptors_were_refused() || shortage_errno())
        return;
    warn_of_budget(namer, profile);
    warn_of_gaps(namer, profile);
    VEC_FOREACH (named, &namer->modules) {
        if (named->module && named->locations.count)
            warn_of_unusable_files(profile, named);
    }
}
