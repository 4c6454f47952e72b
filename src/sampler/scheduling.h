/* Getting the tracing thread onto a core the moment that a tick is due, and onto the right one. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdbool.h>
#include <stdint.h>

/** Of the tracing thread. A zeroed one is ordinary. */
struct priority {
    bool is_real_time, is_paced;
    int64_t woken_ns;
};

/**
 * Let the calling thread preempt others as soon as it wakes, as far as it is permitted to.
 * Otherwise it would run only when a thread on its core has finished its burst of work.
 */
struct priority priority_raise(void);

/**
 * Beside hundreds of busy threads an ordinary process gets a hundredth of a core, and would take
 * seconds over its milliseconds of work. So claim the largest share where that is permitted, unless
 * we were started with nice(1). Returns the niceness before, which a command should get back.
 */
int priority_take_share(void);

/*
 * With real-time priority, reading thousands of threads would keep the target off our core for all
 * that time. So priority_pace() gives it up once we have been awake for long, and priority_resume()
 * takes it again before we sleep.
 */
void priority_note_wake(struct priority *priority);
void priority_pace(struct priority *priority);
void priority_resume(struct priority *priority);

/**
 * Chooses the sampler's core. A thread that shares it loses all the time that the sampler takes,
 * so it keeps away, except from a thread that works in short bursts: preempting that one freezes it
 * in place, where a stop from another core would miss the start of every burst.
 */
struct placement {
    cpu_set_t allowed;           /* as we were started */
    cpu_set_t to_avoid, to_join; /* where threads were running in this tick */
    cpu_set_t chosen;
    bool wants_to_leave;
    int64_t turn_ns, stay_until_ns;
};

void placement_init(struct placement *placement);
void placement_note_running(struct placement *placement, int cpu, bool in_short_bursts);

/**
 * Take turns on the cores, to see who is running on this one. False if there is no other.
 * Each move reorders the threads of both, and without priority it means waiting in a queue, so a
 * turn lasts a while unless @at_once.
 */
bool placement_ask_to_leave(struct placement *placement, bool at_once);

/** At the end of a tick: move, if there is a better core. */
void placement_settle(struct placement *placement);

/** Put a new tracing thread where the last one was. */
void placement_resume(const struct placement *placement);

/** Keep @thread on the caller's core. *@cpu is where it was put last, or -1. */
void placement_keep_beside(pthread_t thread, int *cpu);

/**
 * Without real-time priority, a thread that we release can take our core before we have gone to
 * sleep, and then no wake-up of ours preempts it. The nudger is a thread that does nothing but wake
 * up on that core, which makes the scheduler choose again. A zeroed one has not been started.
 */
struct nudger {
    bool is_started, is_armed;
    int timer_fd, cpu;
    pthread_t thread;
};

/** Nudge the caller's core shortly after @time_ns, unless nudger_disarm() comes first. */
void nudger_arm(struct nudger *nudger, int64_t time_ns);
void nudger_disarm(struct nudger *nudger);
