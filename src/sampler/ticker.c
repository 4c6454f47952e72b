#include "sampler/ticker.h"

#include <math.h>

#include "util/clock.h"
#include "util/macros.h"
#include "util/random.h"

#define LATE_NS NS_PER_MS
#define MAX_REST_NS (5 * NS_PER_MS)
#define IDLE_DIVISOR 100
#define MAX_ALLOWANCE_NS (2 * NS_PER_MS)
#define SINGLE_PASS_RETRY_NS NS_PER_MS

struct ticker ticker_start(int frequency_hz, int64_t now_ns, uint64_t seed)
{
    return (struct ticker){
        .start_ns = now_ns,
        .interval_ns = frequency_hz ? NS_PER_S / frequency_hz : SINGLE_PASS_RETRY_NS,
        .tick_ns = now_ns,
        .random = seed,
    };
}

void ticker_begin_tick(struct ticker *ticker, int64_t now_ns)
{
    ticker->previous_ns = ticker->tick_ns;
    ticker->tick_ns = now_ns;
    ticker->late_ticks += ticker->ticks && now_ns - ticker->next_ns > LATE_NS;
    ticker->ticks++;
}

void ticker_note_work(struct ticker *ticker, int64_t cpu_ns, bool is_running)
{
    int64_t earned_ns = (ticker->tick_ns - ticker->previous_ns) / IDLE_DIVISOR;
    ticker->allowance_ns =
        MAX(MIN(ticker->allowance_ns + earned_ns - cpu_ns, MAX_ALLOWANCE_NS), -MAX_ALLOWANCE_NS);
    ticker->is_slow = ticker->idle_interval_ns > ticker->interval_ns && !is_running &&
                      ticker->allowance_ns > MAX_ALLOWANCE_NS / 4;
}

/** Move on to the next slot that is not over at @time_ns. */
static void advance_slot(struct ticker *ticker, int64_t time_ns)
{
    int64_t present = (time_ns - ticker->start_ns) / ticker->interval_ns;
    /* The first tick reads every thread, and so does not count as falling behind. */
    if (ticker->ticks > 1)
        ticker->missed_ticks += MAX(present - ticker->slot - 1, 0);
    ticker->slot = MAX(present, ticker->slot + 1);
}

/*
 * A tick falls anywhere in its slot, so that no periodic target can keep step with it. But where
 * threads share cores, our stops decide when their bursts start, and slots would rarely put a tick
 * right after that. Gaps that are exponential, if noisier, see every moment alike.
 */
bool ticker_end_tick(struct ticker *ticker, int64_t now_ns)
{
    /* With real-time priority we must leave others some of the core, however high the rate. */
    int64_t interval_ns = ticker->interval_ns, busy_ns = now_ns - ticker->tick_ns;
    int64_t from_ns = now_ns + (busy_ns > interval_ns / 2 ? MIN(busy_ns / 2, MAX_REST_NS) : 0);
    advance_slot(ticker, from_ns);

    double chance = random_unit(&ticker->random);
    bool shares_cores = ticker->reordered_ns && now_ns - ticker->reordered_ns < NS_PER_S;
    if (ticker->is_slow) {
        ticker->next_ns =
            from_ns + (int64_t)((0.75 + chance / 2) * (double)ticker->idle_interval_ns);
        ticker->slot = (ticker->next_ns - ticker->start_ns) / interval_ns;
    } else if (shares_cores) {
        int64_t mean_ns = MAX(interval_ns - busy_ns, interval_ns / 2);
        ticker->next_ns = from_ns - (int64_t)(log(1 - chance) * mean_ns);
        ticker->slot = (ticker->next_ns - ticker->start_ns) / interval_ns;
    } else {
        int64_t slot_ns = ticker->start_ns + ticker->slot * interval_ns;
        ticker->next_ns = MAX(slot_ns + (int64_t)(chance * interval_ns), from_ns);
    }
    return shares_cores;
}
