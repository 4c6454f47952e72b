/*
 * What a process was started with, or the title that it has written over that.
 *
 * The kernel copies this from the process's memory, so a read waits for its mmap_lock like any
 * other read of it. That rules it out in the sampler, and calls for care with processes that are
 * not our targets: see scout.h.
 */
#pragma once

#include "proc/process.h"

#define COMMAND_LINE_MAX_BYTES 4096

/** The arguments, each ended by a NUL. A title is usually one argument with spaces in it. */
struct arguments {
    char bytes[COMMAND_LINE_MAX_BYTES + 1];
    size_t size; /* without what a title is padded with; a NUL follows */
    bool is_cut;
};

/** False if there are none, as in a process that is exiting or in the middle of exec. */
bool command_line_read_arguments(struct process *process, struct arguments *arguments_ret);

/** As one string, which the caller frees. It ends with "..." if it was cut. */
char *command_line_join(const struct arguments *arguments);

/** Both steps; NULL if there are no arguments. */
char *command_line_read(struct process *process);
