/*
 * Resolving a path one name at a time, to learn whether another user has a say in where it leads.
 * Each step starts from a descriptor for the directory before, so that nothing can be exchanged
 * between the check and the use. Nothing is opened other than with O_PATH.
 *
 * "We" are the effective user, root, and whoever called sudo. A link is *planted* unless it is ours
 * and lies where we put it: whoever can write to a directory can also move a link of ours there.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

struct path_walk {
    int dir_fd; /* the directory that holds the last name */
    char *name; /* that name, after all links */
    int fd;     /* what it names, or -1 if nothing is there yet */
    struct stat dir_status, status;
    bool is_descriptor; /* the name is a link in /proc, such as the one behind /dev/fd/3 */

    char *planted;          /* the path of the first planted link on the way, or NULL */
    bool planted_in_public; /* some planted link was in a directory that everyone can write to */
};

/**
 * Resolve @path. Returns false, with errno, if it does not even lead to a directory for the last
 * name; `planted` is set all the same. Call path_walk_free() either way.
 */
bool path_walk(const char *path, struct path_walk *walk_ret);
void path_walk_free(struct path_walk *walk);

bool path_user_is_us(uid_t user);

/** Whether other users can put entries into the directory that has @status. */
bool path_directory_is_shared(const struct stat *status);

/** Whether the file with @status has one name, which it had when it was last written. */
bool path_file_is_unmoved(const struct stat *status);

/** The id in SUDO_UID or SUDO_GID, as @variable says, if we are root. Otherwise -1. */
uid_t path_sudo_id(const char *variable);
