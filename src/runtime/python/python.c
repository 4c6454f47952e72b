/* CPython. It interprets, but can be asked to give each function a stub of machine code. */
#include "runtime/runtime.h"

static bool is_in(struct image *image)
{
    return image_exports(image, "Py_Initialize");
}

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start Python with -X perf");
}

const struct runtime python_runtime = {
    .name = "Python",
    .is_in = is_in,
    .jit = &(const struct runtime_jit){.map_fix = map_fix},
    .locks.are_semaphores = true,
};
