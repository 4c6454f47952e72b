/*
 * CoreCLR, the runtime of .NET. Its compiled code keeps frame pointers. Each thread allocates from
 * a context (context.h), which also counts what it has handed out.
 */
#include "runtime/dotnet/counters.h"
#include "runtime/runtime.h"

/** An application published as a single file has the runtime inside, and only the second. */
static bool is_in(struct image *image)
{
    return image_exports(image, "coreclr_initialize") || image_exports(image, "DotNetRuntimeInfo");
}

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start .NET with DOTNET_PerfMapEnabled=1");
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .is_in = is_in,
    .counters = (const struct alloc_source *const[]){&dotnet_counters, &dotnet8_counters, NULL},
    .jit = &(const struct runtime_jit){.always_compiles = true, .map_fix = map_fix},
    .locks.are_hidden = true,
};
