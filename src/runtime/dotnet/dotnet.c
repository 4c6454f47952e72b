/*
 * CoreCLR, the runtime of .NET. frames.c tells how its frames are read. Each thread allocates from
 * a context (context.h), which also counts what it has handed out.
 */
#include "runtime/dotnet/binaries.h"
#include "runtime/dotnet/counters.h"
#include "runtime/dotnet/frames.h"
#include "runtime/runtime.h"

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start .NET with DOTNET_PerfMapEnabled=1");
}

const struct runtime dotnet_runtime = {
    .name = ".NET",
    .is_in = dotnet_is_runtime,
    .reader = &dotnet_frames,
    .is_machinery = dotnet_is_machinery,
    .counters = (const struct alloc_source *const[]){&dotnet_counters, &dotnet8_counters, NULL},
    .jit = &(const struct runtime_jit){.always_compiles = true, .map_fix = map_fix},
    .locks.are_hidden = true,
};
