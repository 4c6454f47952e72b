/* What the commands that look at live processes share: from options to a running recorder. */
#pragma once

#include "cli/options.h"
#include "recorder/recorder.h"

/** The recorder's options for @options, which they point into. */
struct recorder_options attach_options(const struct options *options);

/** The process that @id, as given to -p, stands for. A note says so if @id is only a thread. */
struct error *attach_resolve(const struct options *options, pid_t id, pid_t *pid_ret);

/**
 * Create a recorder, catch the signals that end it, and start it on the pids or the command.
 * A pid that cannot be profiled is a warning as long as another can.
 */
struct error *attach_start(const struct options *options, const struct recorder_options *settings,
                           struct recorder **recorder_ret);

/** Note -m in @profile, which is finished, and apply --thread. */
void attach_apply_options(const struct options *options, struct profile *profile);

/**
 * Finish the recording, apply --thread and, with -v, say where each binary was found.
 * Reports what went wrong and returns its status.
 */
int attach_finish(const struct options *options, struct recorder *recorder,
                  const struct profile **profile_ret);
