/* Usage: go_host LIBRARY. Runs packaged.go as a library, beside thread-local data of its own. */
#include <dlfcn.h>

#include "target.h"

__thread volatile long own_data[11];

int main(int argc, char **argv)
{
    prctl(PR_SET_PTRACER, PR_SET_PTRACER_ANY);
    own_data[0] = argc;
    void *library = dlopen(argv[1], RTLD_NOW);
    REQUIRE(library);
    ((void (*)(void))dlsym(library, "run"))();
    return 0;
}
