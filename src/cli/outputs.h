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

/**
 * outputs_write() in parts, for a recording that goes on meanwhile. Only outputs_finish() waits for
 * the readers of pipes; until then outputs_advance() gives them what they take, and is due soon
 * while outputs_are_flowing(). Each returns the exit status.
 */
int outputs_start(struct outputs *outputs, const struct profile *profile);
int outputs_advance(struct outputs *outputs);
bool outputs_are_flowing(const struct outputs *outputs);
int outputs_finish(struct outputs *outputs);

/** Writes @subject to @out in @format. @options suit @out: they say whether it is a terminal. */
typedef struct error *output_writer(FILE *out, const struct report_format *format,
                                    const struct report_options *options, const void *subject);

/**
 * Like outputs_write(), for a command that has writers of its own: @write is called for each
 * output, and with the text format for the summary. @profile, which may be NULL, fills in %p, %t
 * and %h.
 */
int outputs_write_with(struct outputs *outputs, const struct profile *profile, output_writer *write,
                       const void *subject);

/** Fail with ERROR_USAGE unless @command can write every output: @formats is like "text, json". */
struct error *outputs_restrict(const struct outputs *outputs, const char *command,
                               const char *formats);
