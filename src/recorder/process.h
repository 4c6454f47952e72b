/* One process of a recording: keeps up with its threads, and with the program that it runs. */
#pragma once

#include "recorder/readings.h"
#include "recorder/waiters.h"

struct recorder_process;

/** @pid may be gone already. It @is_root unless it is only a descendant. */
struct recorder_process *recorder_process_new(struct recording *recording, pid_t pid, bool is_root);

/** Note that it was run to be recorded, so that its end is no news. */
void recorder_process_mark_command(struct recorder_process *target);
void recorder_process_free(struct recorder_process *target);

/** Open its files before the sampler starts, so that this does not delay the first readings. */
void recorder_process_open_files(struct recorder_process *target);

/** Its facts as first and as last reported, which are zeroed until there is a report. */
const struct process_event *recorder_process_first_facts(const struct recorder_process *target);
const struct process_event *recorder_process_last_facts(const struct recorder_process *target);

/** Take in an EVENT_PROCESS, EVENT_THREAD or EVENT_THREAD_EXIT. */
void recorder_process_handle(struct recorder_process *target, const struct event *event);

/** Call after each batch of events. */
void recorder_process_step(struct recorder_process *target, int64_t now_ns);

/** Lasts as long as @target. */
struct waiters *recorder_process_waiters(struct recorder_process *target);

/** Add its totals to @readings, whose time is set. */
void recorder_process_read(const struct recorder_process *target, bool with_threads,
                           struct readings *readings);

/** Warn now, rather than at the end, of what cannot be read in it. */
void recorder_process_note_troubles(const struct recorder_process *target);

/** What the source of its allocation sites says of its work; zeroed without one. */
struct site_status recorder_process_site_status(const struct recorder_process *target);

/** Whether every thread has its stack, or never will. */
bool recorder_process_is_captured(const struct recorder_process *target);

/** Send all that belongs to the period that ends at @time_ns. */
void recorder_process_end_period(struct recorder_process *target, int64_t time_ns);

/** Be in the next period from its start. */
void recorder_process_begin_period(struct recorder_process *target);

/** The process has exited or, with @alive, sampling is over: send the rest. */
void recorder_process_end(struct recorder_process *target, bool alive, int64_t time_ns);

/** Its entry in the profile of @sum, or NULL if it ended in an earlier period. */
struct profile_process *recorder_process_entry(const struct recorder_process *target,
                                               const struct sum *sum);
