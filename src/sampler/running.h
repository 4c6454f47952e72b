/* Choosing how to sample a thread that a tick finds running. */
#pragma once

#include "sampler/session.h"

/** Whether a clock samples @thread while it runs, rather than interrupts. */
bool running_is_clocked(const struct session *session, const struct sampler_thread *thread);

/** Give @thread a clock if it is to have one. It has run lately. */
void running_wind_clock(struct session *session, struct sampler_thread *thread);

/** Its `stat` was just read. A stop, if it is to have one, stands for @period_ns. */
void running_capture(struct session *session, struct sampler_thread *thread, int64_t period_ns);

/** Send that it was running, and that there is no sample for @period_ns of that. */
void running_pass_over(struct session *session, struct sampler_thread *thread, int64_t period_ns);

/** Send that it could run. With @is_settled, nothing more is done about it until it has. */
void running_send_runnable(struct session *session, struct sampler_thread *thread, bool is_settled);

/** Between ticks, look for the threads that need a stop and are hard to catch. */
void running_catch_up(struct session *session);

/** The share of ticks at which @thread can be stopped within the limit on overhead. */
double running_affordable_share(const struct session *session, const struct sampler_thread *thread);
