/*
 * Usage: plugin_host [LIBRARY]
 * Runs a plugin until a line names another, which then takes its place. "memfd:PATH" loads a copy
 * from a memfd, and an empty line ends the process. Plugins take turns under run_first and
 * run_second, so that a stack tells which of them it must be in.
 */
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "target.h"

typedef void work_function(uint64_t rounds);

static void *load(const char *path)
{
    char link[32];
    if (strncmp(path, "memfd:", 6) == 0) {
        int copy = memfd_create("plugin", 0), original = open(path + 6, O_RDONLY);
        REQUIRE(sendfile(copy, original, NULL, INT_MAX) > 0);
        snprintf(link, sizeof(link), "/proc/self/fd/%d", copy);
        path = link;
    }
    void *library = dlopen(path, RTLD_NOW);
    REQUIRE(library);
    return library;
}

static inline __attribute__((always_inline)) void run(work_function *work)
{
    printf("ready %p\n", (void *)work);
    fflush(stdout);
    while (work && !poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0))
        work(1000000);
}

static NOINLINE void run_first(work_function *work)
{
    run(work);
}

static NOINLINE void run_second(work_function *work)
{
    run(work);
}

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    void *library = argc > 1 ? load(argv[1]) : NULL;
    for (int turn = 0;; turn++) {
        work_function *work = library ? *(work_function **)dlsym(library, "plugin_work") : NULL;
        (turn % 2 ? run_second : run_first)(work);
        char path[PATH_MAX];
        if (!fgets(path, sizeof(path), stdin) || *path == '\n')
            return 0;
        path[strcspn(path, "\n")] = '\0';
        if (library)
            dlclose(library);
        library = load(path);
    }
}
