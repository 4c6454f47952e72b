/* Where reports go: the rules of -o and -f. A file appears whole or not at all. */
#pragma once

#include "cli/options.h"

struct outputs;

/**
 * Settle each output's format and check that it can be written, before any work is done.
 * @options is borrowed.
 */
struct error *outputs_prepare(const struct options *options, struct outputs **outputs_ret);
void outputs_free(struct outputs *outputs);
DEFINE_CLEANUP(struct outputs *, outputs_free)

/**
 * Write @profile to every output, and show the summary where it is due. One that fails is reported
 * and does not keep the others from being written. Returns the exit status.
 */
int outputs_write(struct outputs *outputs, const struct profile *profile);
