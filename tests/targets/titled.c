/*
 * Writes a title over its arguments, as servers do: first its first argument, and then each line
 * that it reads. A second argument becomes the kernel's name.
 */
#include <string.h>

#include "target.h"

int main(int argc, char **argv)
{
    size_t room = argv[argc - 1] + strlen(argv[argc - 1]) - argv[0];
    char title[256];
    snprintf(title, sizeof(title), "%s", argv[1]);
    if (argc > 2)
        name_thread(argv[2]);
    do {
        title[strcspn(title, "\n")] = '\0';
        strncpy(argv[0], title, room);
        say_ready();
    } while (fgets(title, sizeof(title), stdin));
    return 0;
}
