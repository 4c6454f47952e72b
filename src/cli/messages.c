#include "cli/messages.h"

#include <stdio.h>

#include "util/memory.h"
#include "util/text.h"

static void print_line(const char *prefix, const char *text)
{
    AUTO_FREE char *safe = text_printable(text);
    fprintf(stderr, "%s%s\n", prefix, safe);
}

static void print_and_free(const char *prefix, struct error *error)
{
    print_line(prefix, error->message);
    if (error->hint)
        print_line("  ", error->hint);
    error_free(error);
}

int message_error(struct error *error)
{
    if (!error)
        return 0;
    int status = error->kind;
    print_and_free("attach-prof: ", error);
    return status;
}

void message_warning(struct error *error)
{
    print_and_free("attach-prof: warning: ", error);
}

void message_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *text = mem_vprintf(format, arguments);
    va_end(arguments);
    print_line("attach-prof: ", text);
}
