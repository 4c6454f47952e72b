#include "symbolize/coverage.h"

#include "elf/cfi.h"
#include "elf/dwarf_index.h"
#include "runtime/table.h"
#include "symbolize/left_out.h"
#include "util/debug_guard.h"
#include "util/text.h"

static bool is_vdso(const struct module *module)
{
    return strcmp(module->path, "[vdso]") == 0;
}

static bool is_from_memory(const struct module *module)
{
    return module->origin == FILE_NOT_FOUND ||
           (module->origin == FILE_IN_MEMORY && !module->has_no_file);
}

static bool has_symbols(const struct module *module)
{
    return module->image &&
           (image_has_full_symbols(module->image) || runtime_that_compiled(module->image));
}

static const struct finding *plain_fix(struct finding_pool *pool, enum finding_kind kind)
{
    return finding_pool_add(pool, &(struct finding){.kind = kind});
}

static const struct finding *symbols_fix(struct finding_pool *pool, const struct module *module)
{
    if (left_out_explains_symbols(module))
        return left_out_of_module(pool, module);
    if (is_from_memory(module))
        return plain_fix(pool,
                         module->build_id ? FINDING_FIX_COPY_THE_FILE : FINDING_FIX_RUN_AS_ROOT);
    return plain_fix(pool,
                     module->build_id ? FINDING_FIX_DEBUG_PACKAGE : FINDING_FIX_UNSTRIPPED_BUILD);
}

/** Returns the fix, or NULL if the lines can be read. */
static const struct finding *check_lines(struct finding_pool *pool, const struct module *module)
{
    if (module->image && runtime_that_compiled(module->image))
        return NULL;
    if (!module->image || !image_dwarf_file(module->image))
        return has_symbols(module) ? plain_fix(pool, FINDING_FIX_DEBUG_BUILD)
                                   : symbols_fix(pool, module);
    AUTO_DEBUG_TASK task = debug_task_begin(image_file(module->image)->account, DEBUG_LINES);
    AUTO_DEBUG_GUARD guard = debug_guard_begin(&task);
    AUTO(dwarf_index_freep) struct dwarf_index *index = NULL;
    AUTO_ERROR struct error *error = dwarf_index_open(module->image, &index);
    if (debug_account_left_out(task.account, DEBUG_LINES))
        return left_out_of_module(pool, module);
    if (!error)
        dwarf_index_try_split_unit(index);
    const struct error *gap = error ?: dwarf_index_split_error(index);
    if (!gap)
        return NULL;
    return finding_pool_add(
        pool, &(struct finding){FINDING_FIX_DWARF, .detail = gap->message, .fix = gap->hint});
}

struct module_coverage module_coverage_of(struct finding_pool *pool, const struct module *module)
{
    struct image *image = module->image;
    struct module_coverage coverage = {
        .has_cfi = image && (runtime_that_compiled(image) || cfi_is_thorough(image_cfi(image))),
        .has_symbols = has_symbols(module),
        .lines_fix = check_lines(pool, module),
        .debug_path = module->debug.path,
        .debug_found_in = module->debug.found_in,
    };
    coverage.has_lines = !coverage.lines_fix;
    if (is_vdso(module)) {
        coverage.lines_fix = NULL;
        return coverage;
    }
    if (!coverage.has_cfi)
        coverage.cfi_fix =
            plain_fix(pool, image ? FINDING_FIX_UNWIND_TABLES : FINDING_FIX_RUN_AS_ROOT);
    if (!coverage.has_symbols)
        coverage.symbols_fix =
            coverage_debug_file_advice(pool, module) ?: symbols_fix(pool, module);
    return coverage;
}

const struct finding *coverage_jit_advice(struct finding_pool *pool,
                                          const struct perf_map_file *file)
{
    static const enum finding_map_state states[] = {
        [PERF_MAP_MISSING] = FINDING_MAP_MISSING, [PERF_MAP_STALE] = FINDING_MAP_STALE,
        [PERF_MAP_FOREIGN] = FINDING_MAP_FOREIGN, [PERF_MAP_LINKED] = FINDING_MAP_LINKED,
        [PERF_MAP_OPEN] = FINDING_MAP_INCOMPLETE,
    };
    const struct runtime_jit *jit = file->runtime ? file->runtime->jit : NULL;
    if (file->state == PERF_MAP_OPEN && !(jit && jit->map_is_snapshot))
        return NULL;
    /* The finding for a fallback already says how to get one. */
    if (file->state == PERF_MAP_MISSING && jit && file->runtime->reader->fallback)
        return NULL;
    AUTO_FREE char *fix = jit ? jit->map_fix(file->pid) : NULL;
    return finding_pool_add(pool, &(struct finding){FINDING_UNNAMED_JIT_CODE, file->pid,
                                                    .subject = file->path, .fix = fix,
                                                    .values = {states[file->state]}});
}

static bool has_code_outside_binaries(const struct address_space *space)
{
    VEC_FOREACH (mapping, &address_space_maps(space)->mappings) {
        bool is_kernels = mapping->path[0] == '[' && !text_starts_with(mapping->path, "[anon");
        if (mapping->executable && !is_kernels && !address_space_find(space, mapping->start))
            return true;
    }
    return false;
}

struct jit_coverage jit_coverage_of(struct finding_pool *pool, struct address_space *space)
{
    AUTO(perf_map_file_freep) struct perf_map_file *file = perf_map_file_new(space);
    const struct runtime *runtime = file->runtime;
    struct jit_coverage coverage = {
        .has_jit = (runtime && runtime->jit->always_compiles) || has_code_outside_binaries(space),
        .runtime = runtime ? runtime->name : NULL,
        .path = string_pool_add(&pool->strings, file->path),
        .has_map = perf_map_file_refresh(file),
    };
    if (coverage.has_jit && !coverage.has_map)
        coverage.fix = coverage_jit_advice(pool, file);
    return coverage;
}

const struct finding *coverage_names_advice(struct finding_pool *pool, const struct module *module)
{
    const char *name = module_display_name(module);
    if (module->image && !elf_file_is_intact(image_file(module->image)))
        return finding_pool_add(pool,
                                &(struct finding){FINDING_MODULE_OVERWRITTEN, .subject = name});
    if (is_vdso(module) || has_symbols(module))
        return NULL;
    struct finding advice = {
        .kind = is_from_memory(module) ? FINDING_MODULE_UNOPENED : FINDING_MODULE_STRIPPED,
        .subject = name,
        .detail = module->build_id,
        .next = symbols_fix(pool, module),
    };
    return finding_pool_add(pool, &advice);
}

const struct finding *coverage_debug_file_advice(struct finding_pool *pool,
                                                 const struct module *module)
{
    const char *name = module_display_name(module), *refused = module->debug.refused_path;
    if (refused && !module->debug.path)
        return finding_pool_add(pool, &(struct finding){FINDING_DEBUG_FILE_REFUSED, .subject = name,
                                                        .detail = refused});
    AUTO_FREE char *shared_id = module->image ? debug_files_missing_shared_id(module->image) : NULL;
    if (shared_id)
        return finding_pool_add(pool, &(struct finding){FINDING_DWZ_FILE_MISSING, .subject = name,
                                                        .detail = shared_id});
    return NULL;
}
