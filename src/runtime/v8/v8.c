/* V8 as node embeds it. Its compiled code keeps frame pointers. */
#include "runtime/runtime.h"

/** Both are there for addons. Other programs that embed V8 do not take node's options. */
static bool is_in(struct image *image)
{
    return image_exports(image, "_ZN2v82V810GetVersionEv") &&
           image_exports(image, "node_module_register");
}

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start node with --perf-basic-prof");
}

const struct runtime v8_runtime = {
    .name = "node",
    .is_in = is_in,
    .jit = &(const struct runtime_jit){.always_compiles = true, .map_fix = map_fix},
};
