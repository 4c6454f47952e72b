/* Reading a watched thread's counters from /proc, and adding them to its totals. */
#pragma once

#include "sampler/session.h"

/** Update the thread's `sched`. False, with `has_exited` set, if it is gone. */
bool thread_files_read_sched(struct session *session, struct watched_thread *thread);

/** Update its `stat` likewise. Also false if it shows that the process has called exec. */
bool thread_files_read_stat(struct session *session, struct watched_thread *thread);

/** Update its `switches`, after a stop that is not counted in its `stops` yet. */
void thread_files_read_switches(struct watched_thread *thread);

/** Close the files that were kept open. */
void thread_files_close(struct session *session, struct watched_thread *thread);
