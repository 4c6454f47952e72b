/* The sampler's main thread: it starts the command, and keeps a tracing thread going. */
#pragma once

#include "sampler/options.h"

/** Serve the tool on the socket @fd until it goes away. The caller then exits. */
void supervisor_run(const struct sampler_options *options, int fd);
