#include "config.h"

#include <fcntl.h>

#include "cli/choosing.h"
#include "cli/commands.h"
#include "cli/messages.h"
#include "cli/signals.h"

static int (*const commands[COMMAND_DIFF + 1])(const struct options *) = {
    [COMMAND_RECORD] = command_record, [COMMAND_DUMP] = command_dump,
    [COMMAND_TOP] = command_top,       [COMMAND_CHECK] = command_check,
    [COMMAND_REPORT] = command_report, [COMMAND_DIFF] = command_diff,
    [COMMAND_HEAP] = command_heap,     [COMMAND_WATCH] = command_watch,
};

/** If a standard stream is closed, the next file that we open must not take its place. */
static void reserve_standard_streams(void)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fcntl(fd, F_GETFD) < 0 && open("/", O_PATH | O_CLOEXEC) < 0)
            return;
    }
}

static int print_about(const struct options *options)
{
    if (options->help)
        options_print_help(stdout, options->command);
    else
        puts(PACKAGE_STRING);
    return fflush(stdout) ? message_error(error_errno("cannot write to standard output")) : 0;
}

int main(int argc, char **argv)
{
    reserve_standard_streams();
    signals_survive_write_errors();

    AUTO(options_free) struct options options = {0};
    int status = message_error(options_parse(argc, argv, &options));
    if (status)
        return status;
    if (options.help || options.version)
        return print_about(&options);
    return message_error(choosing_add_matches(&options)) ?: commands[options.command](&options);
}
