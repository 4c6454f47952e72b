#include "runtime/dotnet/lifetime.h"

#include "util/clock.h"
#include "util/hash.h"

#define FINALIZER_NAME ".NET Finalizer"
#define MAX_SEARCHED_THREADS 1024 /* it is among the first, after a server collector's */
#define REST_PER_SEARCH_TIME 100

/*
 * The same code can be made again in the same place, with other code there in between. That is
 * likelier to have escaped us in a process that is known to replace code.
 */
#define RUNS_TO_LAST 4
#define RUNS_TO_LAST_AMID_REPLACEMENT 32

static void find_finalizer(struct dotnet_lifetimes *lifetimes)
{
    int64_t start_ns = clock_now_ns();
    if (start_ns < lifetimes->next_search_ns)
        return;
    AUTO_VEC pid_list tids = {0};
    process_list_threads(lifetimes->process, &tids);
    for (size_t i = 0; i < MIN(tids.count, MAX_SEARCHED_THREADS) && !lifetimes->finalizer; i++) {
        struct proc_stat stat;
        if (process_read_stat(lifetimes->process, tids.items[i], &stat) &&
            strcmp(stat.name, FINALIZER_NAME) == 0)
            lifetimes->finalizer = tids.items[i];
    }
    lifetimes->next_search_ns = start_ns + (clock_now_ns() - start_ns) * REST_PER_SEARCH_TIME;
}

void dotnet_lifetimes_check(struct dotnet_lifetimes *lifetimes, int64_t time_ns)
{
    if (lifetimes->checked_ns > time_ns)
        return;
    if (!lifetimes->finalizer)
        find_finalizer(lifetimes);
    lifetimes->checked_ns = clock_now_ns();
    pid_t tid = lifetimes->finalizer;
    int64_t runs = tid ? process_count_runs(lifetimes->process, tid) : 0;
    /* A kernel that does not count them gives 0. */
    if (runs > 0 && runs == lifetimes->runs && lifetimes->asleep_since_ns != DOTNET_NEVER)
        return;

    /* In this order: a thread that is asleep now must add to that count before it does anything. */
    struct proc_stat stat;
    bool sleeps =
        runs > 0 && process_read_stat(lifetimes->process, tid, &stat) && stat.state == 'S';
    lifetimes->asleep_since_ns = sleeps ? clock_now_ns() : DOTNET_NEVER;
    lifetimes->runs = runs;
    lifetimes->epoch++;
}

int64_t dotnet_lifetimes_sight(struct dotnet_lifetimes *lifetimes, uint64_t entry,
                               uint64_t identity)
{
    struct dotnet_sighting *sighting = &lifetimes->sightings[hash_mix(0, entry) % DOTNET_SIGHTINGS];
    if (sighting->entry != entry || sighting->identity != identity) {
        lifetimes->saw_replacement |= sighting->entry == entry;
        *sighting = (struct dotnet_sighting){entry, identity, lifetimes->runs, clock_now_ns(), 0};
    }
    uint32_t needed = lifetimes->saw_replacement ? RUNS_TO_LAST_AMID_REPLACEMENT : RUNS_TO_LAST;
    if (sighting->survived < needed)
        sighting->survived += sighting->runs != lifetimes->runs;
    sighting->runs = lifetimes->runs;
    return sighting->survived < needed ? lifetimes->asleep_since_ns
                                       : MIN(lifetimes->asleep_since_ns, sighting->first_ns);
}
