/*
 * HotSpot, the Java virtual machine. Its compiled code keeps no frame pointer unless it is asked
 * to. Its counters are found through the tables in which it describes itself (layout.h).
 */
#include "runtime/hotspot/counters.h"
#include "runtime/runtime.h"

static bool is_in(struct image *image)
{
    return image_exports(image, "JNI_CreateJavaVM");
}

static char *map_fix(pid_t pid)
{
    return mem_printf("run jcmd %d Compiler.perfmap", pid);
}

static char *check_command(pid_t pid)
{
    return mem_printf("jcmd %d Thread.print", pid);
}

const struct runtime hotspot_runtime = {
    .name = "Java",
    .is_in = is_in,
    .counters = (const struct alloc_source *const[]){&hotspot_counters, NULL},
    .jit = &(const struct runtime_jit){.always_compiles = true,
                                       .may_omit_frame_pointer = true,
                                       .map_is_snapshot = true,
                                       .map_fix = map_fix},
    .locks = {.are_hidden = true, .check_command = check_command},
};
