/* The names by which a user may know a process. */
#pragma once

#include "proc/command_line.h"

struct known_names {
    const char *comm;                  /* the kernel's, of at most 15 bytes */
    const char *executable;            /* its path, or NULL */
    const struct arguments *arguments; /* or NULL */
    bool is_our_ancestor;              /* so its arguments may be ours */
};

/**
 * Whether @glob matches the kernel's name, the base name of the executable or of argv[0], or the
 * whole command line or title.
 */
bool known_names_match(const struct known_names *names, const char *glob);
