#include "proc/command_line.h"

#include <fcntl.h>

bool command_line_read_arguments(struct process *process, struct arguments *arguments_ret)
{
    char *bytes = arguments_ret->bytes;
    AUTO_CLOSE int fd = process_open_entry(process, "cmdline", O_RDONLY);
    /* One read, so that the parts are of one title. The extra byte tells whether there is more. */
    ssize_t got = fd < 0 ? 0 : read(fd, bytes, sizeof(arguments_ret->bytes));
    size_t size = MAX(got, 0);
    while (size && (bytes[size - 1] == '\0' || bytes[size - 1] == ' '))
        size--;
    arguments_ret->is_cut = size > COMMAND_LINE_MAX_BYTES;
    arguments_ret->size = MIN(size, COMMAND_LINE_MAX_BYTES);
    bytes[arguments_ret->size] = '\0';
    return size > 0;
}

char *command_line_join(const struct arguments *arguments)
{
    char *line = mem_alloc(arguments->size + sizeof("..."), 1);
    for (size_t i = 0; i < arguments->size; i++)
        line[i] = arguments->bytes[i] ?: ' ';
    if (arguments->is_cut)
        memcpy(line + arguments->size, "...", sizeof("..."));
    return line;
}

char *command_line_read(struct process *process)
{
    struct arguments arguments;
    return command_line_read_arguments(process, &arguments) ? command_line_join(&arguments) : NULL;
}
