/* The files that report and diff are given. */
#pragma once

#include "cli/options.h"
#include "store/read.h"

/** "standard input" for "-", otherwise @path. */
const char *input_name(const char *path);

/** Read @path, or standard input for "-", and apply --thread. */
struct error *input_load(const struct options *options, const char *path,
                         struct loaded_profile *loaded_ret);

/** With --debug-dir or --debuginfod, name what the recording could not. */
void input_symbolize(const struct options *options, struct profile *profile);

/** Without -m, show the weight that @profile was recorded for, or else the first that it has. */
void input_choose_weight(struct options *options, const struct profile *profile);

/** Have @profile reopen with the weight of -m, if that was given and it is saved again. */
void input_note_mode(const struct options *options, struct profile *profile);

/** Say on standard error what was left out of @profile as it was read, if no output says so. */
void input_tell_caveats(const struct options *options, const struct profile *profile);
