/*
 * A stop that lands only in a thread's own code. The trigger is a perf event that fires once, and
 * only from there; the kernel then sends the thread a signal, and a thread that is seized stops to
 * take it. The signal is one that does nothing, so it is no matter if we die before that.
 */
#pragma once

#include "sampler/threads.h"

/**
 * Go by its last `stat`. Returns whether there is a signal for @thread, and makes ready for it.
 * A trigger that is already open keeps its period until it is rewound.
 */
bool trigger_prepare(struct sampler_thread *thread, int64_t period_ns);

/** Set it off, if the thread's `stat`, read again since it was seized, still allows that. */
bool trigger_arm(struct sampler_thread *thread);

/** After it has fired, and while the thread is still stopped: make it ready to be armed again. */
void trigger_rewind(struct sampler_thread *thread, int64_t period_ns);

/** How much CPU time it took to fire, or -1. */
int64_t trigger_take_time(struct sampler_thread *thread);

/** Also the way to call it off. */
void trigger_close(struct sampler_thread *thread);
