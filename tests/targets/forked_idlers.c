/* Forks children that never run again, and so have next to none of their libraries mapped in. */
#include <dlfcn.h>

#include "target.h"

#define CHILDREN 3

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (!dlopen(argv[i], RTLD_NOW))
            return 1;
    }
    int started[2];
    char byte = 0;
    if (pipe(started) != 0)
        return 1;
    for (int i = 0; i < CHILDREN; i++) {
        if (fork() == 0)
            return write(started[1], &byte, 1) + pause() != 0;
        if (read(started[0], &byte, 1) != 1)
            return 1;
    }
    say_ready();
    return pause();
}
