/*
 * Keeping up with the threads of a process. Those that ran lately are hot and read at every tick.
 * The cold ones are read only when the process's CPU clock shows that one of them must have run.
 */
#pragma once

#include "sampler/session.h"

/**
 * Begin to watch @pid. If it is gone already, the tool is told that it exited. @may_be_new is
 * false for a process that is known to be older than the recording.
 */
void watch_add(struct session *session, pid_t pid, bool may_be_new);

/** Read the counters of the hot threads, and make hot each thread that is new or has run. */
void watch_read_counters(struct session *session, struct watch *watch);

/** Act on the exits and the exec that the tick has shown. False if the process is gone. */
bool watch_settle(struct session *session, struct watch *watch);

/** Send the last totals of the process and of its threads. */
void watch_finish(struct session *session, struct watch *watch);

/** @pid is a zombie that is about to be reaped: take its last totals. */
void watch_note_exit(struct session *session, pid_t pid);

/** From now on, find the stacks of process @pid through the records of its Go runtime. */
void watch_note_go(struct session *session, pid_t pid);

void watch_free(struct watch *watch);
