#include "symbolize/coverage.h"

#include "elf/cfi.h"
#include "elf/dwarf_index.h"
#include "util/text.h"

#define GET_DEBUG_FILE "install its debug package or pass --debug-dir"
#define GET_THE_FILE "run as root, or pass --debug-dir with a copy"

static bool is_vdso(const struct module *module)
{
    return strcmp(module->path, "[vdso]") == 0;
}

static bool is_from_memory(const struct module *module)
{
    return !module->found_in || strcmp(module->found_in, "memory") == 0;
}

static bool has_symbols(const struct module *module)
{
    return module->image &&
           (image_has_full_symbols(module->image) || image_go_table(module->image));
}

static const char *symbols_fix(const struct module *module)
{
    if (is_from_memory(module))
        return module->build_id ? GET_THE_FILE : "run as root";
    return module->build_id ? GET_DEBUG_FILE : "run a build that is not stripped";
}

/** Returns the fix, or NULL if the lines can be read. */
static char *check_lines(const struct module *module)
{
    if (module->image && image_go_table(module->image))
        return NULL;
    if (!module->image || !image_dwarf_file(module->image))
        return mem_strdup(has_symbols(module) ? "build it with -g, or pass --debug-dir"
                                              : symbols_fix(module));
    AUTO(dwarf_index_freep) struct dwarf_index *index = NULL;
    AUTO_ERROR struct error *error = dwarf_index_open(module->image, &index);
    if (!error)
        return NULL;
    return mem_printf("%s: %s", error->message, error->hint ? error->hint : GET_DEBUG_FILE);
}

struct module_coverage module_coverage_of(const struct module *module)
{
    struct image *image = module->image;
    struct module_coverage coverage = {
        .has_cfi = image && (image_go_table(image) || cfi_is_thorough(image_cfi(image))),
        .has_symbols = has_symbols(module),
        .lines_fix = check_lines(module),
        .debug_path = module->debug.path,
        .debug_found_in = module->debug.found_in,
    };
    coverage.has_lines = !coverage.lines_fix;
    if (is_vdso(module)) {
        free(TAKE(coverage.lines_fix));
        return coverage;
    }
    if (!coverage.has_cfi)
        coverage.cfi_fix = mem_strdup(
            image ? "install its debug package, or build it with -fasynchronous-unwind-tables"
                  : "run as root");
    if (!coverage.has_symbols)
        coverage.symbols_fix = coverage_debug_file_advice(module);
    if (!coverage.has_symbols && !coverage.symbols_fix)
        coverage.symbols_fix = mem_strdup(symbols_fix(module));
    return coverage;
}

void module_coverage_free(struct module_coverage *coverage)
{
    free(coverage->cfi_fix);
    free(coverage->symbols_fix);
    free(coverage->lines_fix);
    *coverage = (struct module_coverage){0};
}

static char *jit_switch(const struct jit_file *file)
{
    switch (file->runtime) {
    case JIT_RUNTIME_NODE:
        return mem_strdup("start node with --perf-basic-prof");
    case JIT_RUNTIME_DOTNET:
        return mem_strdup("start .NET with DOTNET_PerfMapEnabled=1");
    case JIT_RUNTIME_JAVA:
        return mem_printf("run jcmd %d Compiler.perfmap", file->pid);
    case JIT_RUNTIME_PYTHON:
        return mem_strdup("start Python with -X perf");
    default:
        return mem_strdup("have the runtime write a perf map");
    }
}

static char *jit_advice(const struct jit_file *file)
{
    static const char *const troubles[] = {
        [JIT_FILE_MISSING] = "is missing",
        [JIT_FILE_STALE] = "is older than the process",
        [JIT_FILE_FOREIGN] = "belongs to another user",
        [JIT_FILE_OPEN] = "lacks some of it",
    };
    /* Only a JVM's map is a snapshot, which can be taken again. */
    if (file->state == JIT_FILE_OPEN && file->runtime != JIT_RUNTIME_JAVA)
        return NULL;
    AUTO_FREE char *fix = jit_switch(file);
    return mem_printf("unnamed JIT code: %s %s: %s", file->path, troubles[file->state], fix);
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

struct jit_coverage jit_coverage_of(struct address_space *space)
{
    static const char *const names[] = {
        [JIT_RUNTIME_NODE] = "node",
        [JIT_RUNTIME_DOTNET] = ".NET",
        [JIT_RUNTIME_JAVA] = "Java",
        [JIT_RUNTIME_PYTHON] = "Python",
    };
    struct jit_file *file = address_space_jit_module(space)->jit;
    bool always_compiles =
        file->runtime != JIT_RUNTIME_UNKNOWN && file->runtime != JIT_RUNTIME_PYTHON;
    struct jit_coverage coverage = {
        .has_jit = always_compiles || has_code_outside_binaries(space),
        .runtime = names[file->runtime],
        .path = file->path,
        .has_map = jit_file_refresh(file),
    };
    if (coverage.has_jit && !coverage.has_map)
        coverage.fix = jit_advice(file);
    return coverage;
}

void jit_coverage_free(struct jit_coverage *coverage)
{
    free(TAKE(coverage->fix));
}

char *coverage_names_advice(const struct module *module)
{
    if (module->jit)
        return jit_advice(module->jit);
    const char *name = text_base_name(module->path);
    if (module->image && !elf_file_is_intact(image_file(module->image)))
        return mem_printf("%s was overwritten during the recording: record again", name);
    if (is_vdso(module) || has_symbols(module))
        return NULL;
    const char *trouble = is_from_memory(module) ? "could not be opened" : "is stripped";
    if (!module->build_id)
        return mem_printf("%s %s (no build id): %s", name, trouble, symbols_fix(module));
    return mem_printf("%s %s (build id %.*s): %s", name, trouble, COVERAGE_ID_DIGITS,
                      module->build_id, symbols_fix(module));
}

char *coverage_debug_file_advice(const struct module *module)
{
    const char *name = text_base_name(module->path);
    if (module->debug.refused_path && !module->debug.path)
        return mem_printf("refused %s: it is not of this build of %s", module->debug.refused_path,
                          name);
    AUTO_FREE char *shared_id = module->image ? debug_files_missing_shared_id(module->image) : NULL;
    if (shared_id)
        return mem_printf("the dwz file of %s is missing (build id %.*s): pass --debug-dir", name,
                          COVERAGE_ID_DIGITS, shared_id);
    return NULL;
}
