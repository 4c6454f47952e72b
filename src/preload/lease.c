/* SPDX-License-Identifier: MIT */
/* Whether anyone is reading. A tool that is killed stops its heartbeat, and sampling ends. */
#include <errno.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#include "lease.h"

#define POLL_NS 500000

/* The first beat may end a visit that began too early; the visit up to the third one is whole. */
#define BEATS_AT_EXIT 3

struct site_ring site_ring;
EXPORT const struct site_anchor attach_prof_site_anchor = {
    .version = SITE_RING_VERSION,
    .self = &attach_prof_site_anchor,
    .ring = &site_ring,
};

static uint64_t seen_heartbeat;
static int64_t expiry_ns;
static pid_t awaited_pid;

int64_t lease_clock_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

bool lease_is_held(int64_t now_ns)
{
    uint64_t *shared = &site_ring.lease.heartbeat;
    uint64_t heartbeat = LOAD(*shared);
    if (!heartbeat)
        return false;
    if (heartbeat != __atomic_load_n(&seen_heartbeat, __ATOMIC_ACQUIRE)) {
        STORE(expiry_ns, now_ns + SITE_LEASE_NS);
        __atomic_store_n(&seen_heartbeat, heartbeat, __ATOMIC_RELEASE);
        return true;
    }
    if (now_ns < LOAD(expiry_ns))
        return true;
    /* From now on not even the clock needs to be read. */
    __atomic_compare_exchange_n(shared, &heartbeat, 0, false, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return false;
}

/** Wait for the heartbeat to change @beats times, but for no longer than a lease lasts. */
static void await_beats(int beats)
{
    int saved_errno = errno;
    int64_t deadline_ns = lease_clock_ns() + SITE_LEASE_NS;
    uint64_t last = LOAD(site_ring.lease.heartbeat);
    while (beats && lease_clock_ns() < deadline_ns) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
        uint64_t heartbeat = LOAD(site_ring.lease.heartbeat);
        if (heartbeat != last)
            beats = heartbeat ? beats - 1 : 0;
        last = heartbeat;
    }
    errno = saved_errno;
}

bool lease_await_first(void)
{
    const char *pid = getenv(SITE_AWAIT_VARIABLE);
    if (!pid || strtol(pid, NULL, 10) != getpid())
        return false;
    awaited_pid = getpid();
    if (!LOAD(site_ring.lease.heartbeat))
        await_beats(1);
    return true;
}

/* The counters and the last samples vanish with the process. */
__attribute__((destructor)) static void lease_end(void)
{
    if (awaited_pid && awaited_pid == getpid() && lease_is_held(lease_clock_ns()))
        await_beats(BEATS_AT_EXIT);
}
