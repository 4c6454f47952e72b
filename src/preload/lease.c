/* SPDX-License-Identifier: MIT */
/* Whether anyone is reading. A tool that is killed stops its heartbeat, and sampling ends. */
#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <time.h>
#include <unistd.h>

#include "lease.h"
#include "sanitizers.h"

#define POLL_NS 500000

/* The first beat may end a visit that began too early; the visit up to the third one is whole. */
#define BEATS_AT_EXIT 3

/* After the readers' own leases comes the one that all readers of release 0.1 share. */
#define LEASES (SITE_READERS + 1)

static struct {
    uint64_t heartbeat;
    int64_t since_ns;
} seen[LEASES];
static pid_t awaited_pid;

static struct site_lease *lease_at(int index)
{
    return index < SITE_READERS ? &shared.control.readers[index].lease : &shared.ring.lease;
}

int64_t lease_clock_ns(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

bool lease_has_readers(void)
{
    uint64_t any = LOAD(shared.ring.lease.heartbeat);
    for (int i = 0; i < SITE_READERS; i++)
        any |= LOAD(shared.control.readers[i].lease.heartbeat);
    return any;
}

/** For how long the heartbeat has not changed, or INT64_MAX if the lease is over. */
static inline int64_t silence_ns(int index, int64_t now_ns)
{
    uint64_t heartbeat = LOAD(lease_at(index)->heartbeat);
    if (!heartbeat)
        return INT64_MAX;
    if (heartbeat != ACQUIRE(seen[index].heartbeat)) {
        STORE(seen[index].since_ns, now_ns);
        RELEASE(seen[index].heartbeat, heartbeat);
        return 0;
    }
    int64_t silent_ns = now_ns - LOAD(seen[index].since_ns);
    bool wants_blocks = index < SITE_READERS && LOAD(shared.control.readers[index].first_serial);
    if (silent_ns < (wants_blocks ? SITE_FOLLOW_NS : SITE_LEASE_NS))
        return silent_ns;
    /* From now on not even the clock needs to be read. */
    SWAP_IF(lease_at(index)->heartbeat, heartbeat, 0);
    return INT64_MAX;
}

static void add_place(struct lease_terms *terms, const struct site_heads *read)
{
    struct site_heads place = {LOAD(read->sequence), LOAD(read->position)};
    if (!terms->knows_places || place.sequence < terms->first.sequence)
        terms->first = place;
    if (!terms->knows_places || place.sequence > terms->last.sequence)
        terms->last = place;
    terms->knows_places = true;
}

struct lease_terms lease_review(int64_t now_ns)
{
    /* Read first, so that it covers no block of a reader that comes meanwhile. */
    uint64_t last_serial = ACQUIRE(shared.control.blocks.last_serial);
    struct lease_terms terms = {
        .may_call_kernel = true, .unwanted_serial = last_serial, .abandoned_serial = last_serial};
    for (int i = 0; i < LEASES; i++) {
        int64_t silent_ns = silence_ns(i, now_ns);
        if (silent_ns == INT64_MAX)
            continue;
        uint64_t first_serial = i < SITE_READERS ? LOAD(shared.control.readers[i].first_serial) : 0;
        if (first_serial)
            terms.abandoned_serial = MIN(terms.abandoned_serial, first_serial - 1);
        if (silent_ns >= SITE_LEASE_NS)
            continue;
        terms.is_held = true;
        terms.may_call_kernel &= LOAD(lease_at(i)->may_call_kernel) != 0;
        if (i < SITE_READERS)
            add_place(&terms, &shared.control.readers[i].read);
        if (first_serial) {
            terms.wants_blocks = true;
            terms.unwanted_serial = MIN(terms.unwanted_serial, first_serial - 1);
        }
    }
    return terms;
}

/** Sleep a little. False once @deadline_ns has passed. */
static bool poll_until(int64_t deadline_ns)
{
    int saved_errno = errno;
    nanosleep(&(struct timespec){.tv_nsec = POLL_NS}, NULL);
    errno = saved_errno;
    return lease_clock_ns() < deadline_ns;
}

/** The counters, the last samples and the table of blocks vanish with the process. */
static void await_last_visits(void *unused)
{
    (void)unused;
    if (!awaited_pid || awaited_pid != getpid())
        return;
    __atomic_store_n(&shared.control.is_exiting, true, __ATOMIC_SEQ_CST);
    int64_t now_ns = lease_clock_ns(), deadline_ns = now_ns + SITE_LEASE_NS;
    for (int i = 0; i < LEASES; i++) {
        if (silence_ns(i, now_ns) >= SITE_LEASE_NS)
            continue;
        uint64_t last = LOAD(lease_at(i)->heartbeat);
        for (int beats = 0; last && beats < BEATS_AT_EXIT && poll_until(deadline_ns);) {
            uint64_t heartbeat = LOAD(lease_at(i)->heartbeat);
            beats += heartbeat != last;
            last = heartbeat;
        }
    }
}

#ifdef __GLIBC__
int __cxa_atexit(void (*function)(void *), void *argument, void *library);

/*
 * Our destructor would run before those of other libraries, which still have blocks to free. A
 * handler that is registered before main() and belongs to no library runs after them all.
 */
static void await_at_exit(void)
{
    __cxa_atexit(await_last_visits, NULL, NULL);
}
#else
/* musl runs all handlers before any destructor. */
static void await_at_exit(void)
{
}

__attribute__((destructor)) static void lease_end(void)
{
    await_last_visits(NULL);
}
#endif

/** Not strtol(), which the headers of glibc 2.38 turn into a function that older ones lack. */
static bool is_own_pid(const char *text)
{
    uint64_t number = 0;
    for (; *text >= '0' && *text <= '9'; text++)
        number = number * 10 + (uint64_t)(*text - '0');
    return number == (uint64_t)getpid();
}

void lease_await_first(void)
{
    const char *pid = getenv(SITE_AWAIT_VARIABLE);
    if (!pid || !is_own_pid(pid) || has_hidden_sanitizer())
        return;
    awaited_pid = getpid();
    await_at_exit();
    int64_t deadline_ns = lease_clock_ns() + SITE_LEASE_NS;
    while (!lease_has_readers() && poll_until(deadline_ns))
        continue;
}
