#include "cli/commands.h"

int command_heap(const struct options *options)
{
    (void)options;
    return ERROR_FAILURE;
}
