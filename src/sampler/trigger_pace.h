/*
 * A trigger tries to fire once in each period of its thread's CPU time, and only the time that it
 * took tells which try succeeded. That time includes the cost of arming and firing, which differs
 * severalfold between machines. So the period is kept well above that cost.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** A zeroed one has seen no firing. */
struct trigger_pace {
    int64_t cost_ns; /* lately; 0 until a first try has succeeded */
    int late;        /* how many firings in a row seemed to be later tries */
};

/** Whether a trigger that took @taken_ns, or -1 if unknown, fired at its first try. */
static inline bool trigger_fired_at_once(int64_t taken_ns, int64_t period_ns)
{
    return taken_ns >= 0 && taken_ns < 2 * period_ns;
}

void trigger_pace_note(struct trigger_pace *pace, int64_t taken_ns, int64_t period_ns);

int64_t trigger_pace_period_ns(const struct trigger_pace *pace);

/** For how long after a thread wakes up no trigger can stop it. */
int64_t trigger_pace_blind_ns(const struct trigger_pace *pace);
