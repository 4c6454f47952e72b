#include "proc/known_names.h"

#include <errno.h>
#include <fnmatch.h>

#include "util/text.h"

#define COMM_BYTES 15
/* A script comes after its interpreter and that one's option. */
#define LAST_SCRIPT_POSITION 2

/** Compare too: a title such as "postgres: app shop [local] idle" is no glob of itself. */
static bool matches(const char *glob, const char *name)
{
    return strcmp(glob, name) == 0 || fnmatch(glob, name, 0) == 0;
}

/** The name that the kernel has cut, if the executable or an argument has the whole; or NULL. */
static const char *find_uncut_name(const struct known_names *names)
{
    const struct arguments *arguments = names->arguments;
    size_t at = 0;
    for (int i = 0; arguments && at < arguments->size && i <= LAST_SCRIPT_POSITION; i++) {
        const char *name = text_base_name(arguments->bytes + at);
        if (text_starts_with(name, names->comm))
            return name;
        at += strlen(arguments->bytes + at) + 1;
    }
    const char *program = text_base_name(names->executable ?: "");
    return text_starts_with(program, names->comm) ? program : NULL;
}

static bool matches_comm(const struct known_names *names, const char *glob)
{
    if (matches(glob, names->comm))
        return true;
    if (strlen(names->comm) != COMM_BYTES)
        return false;
    const char *uncut = find_uncut_name(names);
    return uncut ? matches(glob, uncut) : text_starts_with(glob, names->comm);
}

/** With or without the program's directory. A title may have slashes after its first word. */
static bool matches_line(const char *glob, const char *line)
{
    const char *slash = memrchr(line, '/', strcspn(line, " :"));
    return matches(glob, line) || (slash && matches(glob, slash + 1));
}

/** Like our ancestors, a fork of `sh -c` or a second attach-prof has the glob in its arguments. */
static bool runs_us(const char *line)
{
    const char *program = strstr(line, program_invocation_short_name);
    return program && strstr(program, " --name");
}

static bool matches_arguments(const struct known_names *names, const char *glob)
{
    const char *first = names->arguments->bytes;
    /* In "sshd: root@pts/0" or "nginx: master process /usr/sbin/nginx" the end is no name. */
    if (matches_line(glob, first) || (!strchr(first, ':') && matches(glob, text_base_name(first))))
        return true;
    AUTO_FREE char *line = command_line_join(names->arguments);
    return !names->is_our_ancestor && !runs_us(line) && matches_line(glob, line);
}

bool known_names_match(const struct known_names *names, const char *glob)
{
    return matches_comm(names, glob) ||
           (names->executable && matches(glob, text_base_name(names->executable))) ||
           (names->arguments && matches_arguments(names, glob));
}
