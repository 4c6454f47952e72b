#include "cli/preloading.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdbool.h>
#include <string.h>

#include "preload/ring.h"
#include "util/file.h"
#include "util/memory.h"

#define LIBRARY "libattach-prof.so"

static char *find_in(const char *directory)
{
    AUTO_FREE char *path = mem_printf("%s/" LIBRARY, directory);
    return access(path, R_OK) ? NULL : realpath(path, NULL);
}

struct error *preload_find(char **path_ret)
{
    /* Beside us in the build tree; in ../lib when the whole prefix has been moved. */
    AUTO_FREE char *program = file_read_link(AT_FDCWD, "/proc/self/exe");
    const char *beside = program ? dirname(program) : ".";
    AUTO_FREE char *sibling = mem_printf("%s/../lib", strcmp(beside, "/") == 0 ? "" : beside);
    const char *const directories[] = {beside, sibling, LIBDIR};

    AUTO_FREE char *path = NULL;
    for (size_t i = 0; i < ARRAY_SIZE(directories) && !path; i++)
        path = find_in(directories[i]);
    if (!path)
        return error_hint(error_new(ERROR_FAILURE,
                                    "cannot preload " LIBRARY ": it is not in %s, %s or %s", beside,
                                    sibling, LIBDIR),
                          "copy it next to attach-prof, or leave out -m alloc or -m leak");
    if (strpbrk(path, " :"))
        return error_hint(error_new(ERROR_FAILURE, "cannot preload %s", path),
                          "LD_PRELOAD takes no path with a space or a colon: install it elsewhere");
    *path_ret = TAKE(path);
    return NULL;
}

static void prepend(const char *variable, const char *item)
{
    const char *others = getenv(variable);
    AUTO_FREE char *list = others && *others ? mem_printf("%s:%s", item, others) : mem_strdup(item);
    setenv(variable, list, true);
}

void preload_apply(const char *path)
{
    /* Ours comes first, and forwards to an allocator that is preloaded too. */
    prepend("LD_PRELOAD", path);
    /* The library asks for this too, but a program's own __asan_default_options() overrides it. */
    prepend("ASAN_OPTIONS", "verify_asan_link_order=0");
    AUTO_FREE char *pid = mem_printf("%d", getpid());
    setenv(SITE_AWAIT_VARIABLE, pid, true);
}
