/* Finding libattach-prof.so for a command that we start. */
#pragma once

#include "util/error.h"

/** The path of the library, which the caller frees. The error says where it was looked for. */
struct error *preload_find(char **path_ret);

/** In the process that is about to call exec: have it load the library at @path. */
void preload_apply(const char *path);
