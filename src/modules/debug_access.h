/*
 * Which files a binary may lead us to. Whoever owns it chooses its build id, the names in its link
 * sections and the links around it, and must not get at files through us that they cannot read.
 */
#pragma once

#include "elf/file.h"

#define DEBUG_SYSTEM_DIRECTORY "/usr/lib/debug"

struct debug_candidate {
    int root_fd; /* as for root_resolve() */
    const char *path;
    bool is_designated; /* in a place for debug files that the system or the user has named */
};

/** Whose choice the names in @file are, or 0 if they are ours. @process_user runs it. */
uid_t debug_access_chooser(const struct elf_file *file, uid_t process_user);

/**
 * Open @candidate for reading, if it is a regular file that @chooser may lead us to. Otherwise
 * return -1, with EPERM if only the last is in the way.
 */
int debug_access_open(const struct debug_candidate *candidate, uid_t chooser);
