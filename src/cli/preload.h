/* Finding libattach-prof.so for a command that we start. */
#pragma once

#include "util/error.h"

/** The "LD_PRELOAD=..." setting that adds the library to ours. The caller frees it. */
struct error *preload_setting(char **setting_ret);
