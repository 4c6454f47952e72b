/*
 * /proc names a program by the file that a link leads to, which its user may never have heard of:
 * Debian's redis-server is a link to redis-check-rdb.
 */
#pragma once

#include "proc/root.h"

/**
 * The name of the link by which the process of @root was started, if it leads to the program at
 * @path. NULL if there is none, or if the file's name merely adds to it, as python3.11 does. The
 * caller frees it.
 */
char *invoked_name_find(const struct root *root, const char *path);
