/* Allocates 10 MB, and then becomes the program in its arguments, with an empty environment. */
#include <stdlib.h>
#include <unistd.h>

static void *volatile escape;

int main(int argc, char **argv)
{
    for (int i = 0; i < 100; i++)
        escape = malloc(100000);
    usleep(300000);
    return argc < 2 || execve(argv[1], argv + 1, (char *[]){NULL});
}
