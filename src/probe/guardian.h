/*
 * The guardian is a child process that alone owns the probes of one target. It removes them when
 * the budget or the duration is used up, when the program is gone, and when the tool hangs up or
 * dies. So they go in time even while the tool is stopped or busy.
 */
#pragma once

#include "probe/duty.h"

struct guardian {
    pid_t pid; /* 0 once it has been reaped, or is someone else's to reap */
    int socket;
    struct guardian_report *report;
};

#define GUARDIAN_NONE ((struct guardian){.socket = -1})

/** Returns once the probes are sampling. Free *@guardian afterwards, even on failure. */
struct error *guardian_start(struct guardian *guardian, const struct guardian_task *task);

/** False once it has exited, for whatever reason, or has been dismissed. */
bool guardian_is_alive(const struct guardian *guardian);

/** Have it remove the probes and exit. */
void guardian_dismiss(struct guardian *guardian);

/** Likewise, and wait for that. */
void guardian_wait(struct guardian *guardian);
void guardian_free(struct guardian *guardian);
