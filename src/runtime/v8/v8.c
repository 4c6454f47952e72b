/* V8 as node embeds it. frames.c walks its frames; here is what else is particular to it. */
#include "runtime/runtime.h"
#include "runtime/v8/frames.h"
#include "util/text.h"

#define MAX_LAUNCHER_SYMBOLS 64 /* so that no other program has its table loaded for this */

/** Both are there for addons. Other programs that embed V8 do not take node's options. */
static bool is_in(struct image *image)
{
    return image_exports(image, "_ZN2v82V810GetVersionEv") &&
           image_exports(image, "node_module_register");
}

/** Those that lead from the start of a thread to its callbacks, unlike the calls for scripts. */
static bool is_event_loop(const char *function)
{
    static const char *const prefixes[] = {"uv__", "uv_run", NULL};
    return text_starts_with_any(function, prefixes);
}

/** The same binary may have OpenSSL, zlib, ICU and others, which do the program's own work. */
static bool is_own_function(const char *function)
{
    static const char *const namespaces[] = {
        "v8::", "v8impl::", "v8_inspector::", "node::", "cppgc::", "heap::base::", "unibrow::"};
    static const char *const prefixes[] = {"Builtins_",
                                           "v8_",
                                           "napi_",
                                           "node_",
                                           "llhttp_",
                                           "std::",
                                           "(anonymous namespace)::",
                                           "PushAllRegistersAndIterateStack",
                                           NULL};
    for (size_t i = 0; i < ARRAY_SIZE(namespaces); i++) {
        if (strstr(function, namespaces[i]))
            return true;
    }
    return text_starts_with_any(function, prefixes) || is_event_loop(function) ||
           strcmp(function, "main") == 0 || strcmp(function, "_start") == 0;
}

enum role {
    ROLE_NONE,
    ROLE_NODE,
    ROLE_LAUNCHER, /* the program, where node itself is a library */
    ROLE_LIBUV,
};

static bool calls_node_start(struct image *image)
{
    GElf_Shdr section;
    if (!elf_file_section(image_file(image), ".dynsym", &section) ||
        section.sh_size > MAX_LAUNCHER_SYMBOLS * sizeof(GElf_Sym))
        return false;
    const struct symbol_table *symbols = image_dynamic_symbols(image);
    for (size_t i = 0; i < symbols->count; i++) {
        const char *name = symbol_table_name(symbols, i);
        if (name && strcmp(name, "_ZN4node5StartEiPPc") == 0)
            return true;
    }
    return false;
}

static void *find_role(struct image *image)
{
    enum role *role = MEM_NEW(enum role);
    if (is_in(image))
        *role = ROLE_NODE;
    else if (image_exports(image, "uv_run"))
        *role = ROLE_LIBUV;
    else if (calls_node_start(image))
        *role = ROLE_LAUNCHER;
    return role;
}

static bool is_machinery(struct image *image, const char *function)
{
    static const struct image_extension roles = {find_role, free};
    switch (*(const enum role *)image_extension(image, &roles)) {
    case ROLE_NODE:
        return !function || is_own_function(function);
    case ROLE_LIBUV:
        return !function || is_event_loop(function);
    case ROLE_LAUNCHER:
        return true;
    default:
        return false;
    }
}

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start node with --perf-basic-prof");
}

const struct runtime v8_runtime = {
    .name = "node",
    .is_in = is_in,
    .reader = &v8_frame_reader,
    .is_machinery = is_machinery,
    .jit = &(const struct runtime_jit){.always_compiles = true, .map_fix = map_fix},
};
