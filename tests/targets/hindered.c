/*
 * Usage: hindered mprotect|crowd
 * The thread "stopwatch" reads the clock in a tight loop, beside a thread that keeps taking the
 * process's mmap_lock for a long mprotect, or beside three busy ones. It never sleeps, so a gap
 * with a voluntary context switch in it was a stop. A line of input prints the stops since the last
 * one:
 *
 *   {"mprotect_ns": N, "stops": [[GAP_NS, QUEUED_NS]...]}
 *
 * QUEUED_NS is the part of the gap that was spent waiting for a core, and mprotect_ns the shortest
 * that the call has taken.
 */
#include <fcntl.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include "habits.h"

/** Shorter than a stop, and longer than it takes to read the counters. */
#define SHORTEST_GAP_NS 8000
#define MAX_STOPS (1 << 16)
#define REGION_BYTES (1L << 30)

static struct stop {
    int64_t gap_ns, queued_ns;
} stops[MAX_STOPS];
static atomic_size_t stop_count;
static _Atomic int64_t mprotect_ns;
static pthread_barrier_t started;

struct reading {
    int64_t time_ns, queued_ns;
    long switches;
};

static void read_counters(int schedstat, struct reading *reading)
{
    char text[96] = "";
    struct rusage usage;
    REQUIRE(pread(schedstat, text, sizeof(text) - 1, 0) > 0 && strchr(text, ' '));
    REQUIRE(getrusage(RUSAGE_THREAD, &usage) == 0);
    reading->queued_ns = atoll(strchr(text, ' '));
    reading->switches = usage.ru_nvcsw;
}

/** The time, with the counters as they were at that time: a stop may also fall in the reading. */
static struct reading take_reading(int schedstat)
{
    struct reading before, after;
    read_counters(schedstat, &after);
    do {
        before = after;
        after.time_ns = now_ns();
        read_counters(schedstat, &after);
    } while (after.switches != before.switches || after.queued_ns != before.queued_ns);
    return after;
}

static NOINLINE void *watch_the_clock(void *unused)
{
    name_thread("stopwatch");
    /* A page fault would wait for the mmap_lock, and pass for a stop. */
    memset(stops, 0, sizeof(stops));
    int schedstat = open("/proc/thread-self/schedstat", O_RDONLY);
    take_reading(schedstat);
    pthread_barrier_wait(&started);
    for (struct reading last = take_reading(schedstat), next;; last = next) {
        int64_t gap_start_ns = last.time_ns;
        for (int64_t time_ns; (time_ns = now_ns()) - gap_start_ns < SHORTEST_GAP_NS;)
            gap_start_ns = time_ns;
        next = take_reading(schedstat);
        if (next.switches != last.switches) {
            stops[stop_count % MAX_STOPS] =
                (struct stop){next.time_ns - gap_start_ns, next.queued_ns - last.queued_ns};
            stop_count++;
        }
    }
    return unused;
}

static void *spin(void *unused)
{
    for (;;)
        burn(1000);
    return unused;
}

static void *keep_protecting(void *region)
{
    for (int access = PROT_NONE;; access ^= PROT_READ) {
        int64_t start_ns = now_ns();
        REQUIRE(mprotect(region, REGION_BYTES, access) == 0);
        int64_t took_ns = now_ns() - start_ns;
        if (!mprotect_ns || took_ns < mprotect_ns)
            mprotect_ns = took_ns;
        /* Two in a row: a sampler that waited out the first goes on to stop a thread in the second.
         */
        if (access == PROT_READ)
            usleep(20000);
    }
    return NULL;
}

/** Many page table entries and little memory: each is of the one page of zeros. */
static void *map_region(void)
{
    void *region = mmap(NULL, REGION_BYTES, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(region != MAP_FAILED);
    madvise(region, REGION_BYTES, MADV_NOHUGEPAGE);
    if (madvise(region, REGION_BYTES, MADV_POPULATE_READ) != 0) {
        for (long offset = 0; offset < REGION_BYTES; offset += 4096)
            (void)((volatile char *)region)[offset];
    }
    return region;
}

int main(int argc, char **argv)
{
    pthread_barrier_init(&started, NULL, 2);
    start_thread(watch_the_clock, NULL);
    pthread_barrier_wait(&started);
    if (has_word(argv, "mprotect")) {
        start_thread(keep_protecting, map_region());
    } else {
        for (int i = 0; i < 3; i++)
            start_thread(spin, NULL);
    }
    say_ready();
    for (size_t first = 0, end;; first = end) {
        await_line();
        end = stop_count;
        printf("{\"mprotect_ns\": %lld, \"stops\": [", (long long)mprotect_ns);
        for (size_t i = first; i < end; i++)
            printf("%s[%lld, %lld]", i > first ? ", " : "", (long long)stops[i % MAX_STOPS].gap_ns,
                   (long long)stops[i % MAX_STOPS].queued_ns);
        say("]}");
    }
}
