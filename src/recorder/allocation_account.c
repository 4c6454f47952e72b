#include "recorder/allocation_account.h"

struct allocation_account allocation_account_open(const struct stream *stream,
                                                  struct sample_thread *thread)
{
    return (struct allocation_account){stream, thread, thread->figures.alloc,
                                       .carried_period_ns = stream->period_start_ns};
}

void allocation_figures_begin_period(struct profile_alloc *figures)
{
    int64_t *amounts[] = {&figures->bytes, &figures->freed_bytes, &figures->count};
    for (size_t i = 0; i < ARRAY_SIZE(amounts); i++) {
        if (profile_known(*amounts[i]))
            *amounts[i] = 0;
    }
}

void allocation_account_restart(struct allocation_account *account, bool from_zero, int64_t time_ns)
{
    account->has_baseline = from_zero;
    account->last = (struct alloc_counters){0};
    account->last_ns = time_ns;
}

void allocation_account_void(struct allocation_account *account)
{
    struct profile_thread *thread = &account->thread->figures;
    thread->alloc = account->carried;
    if (account->carried_period_ns != account->stream->period_start_ns)
        allocation_figures_begin_period(&thread->alloc);
    if (!profile_known(account->carried.bytes))
        free(TAKE(thread->timeline.series[TIMELINE_ALLOC_BYTES]));
}

static bool is_possible(uint64_t counter)
{
    return counter <= INT64_MAX || counter == ALLOC_NOT_COUNTED;
}

/** Raise *@last to @reading, add the growth to *@figure, and return it. */
static int64_t advance(uint64_t *last, uint64_t reading, int64_t *figure)
{
    if (reading == ALLOC_NOT_COUNTED)
        return 0;
    int64_t growth = reading > *last ? (int64_t)(reading - *last) : 0;
    *last += (uint64_t)growth;
    profile_accumulate(figure, growth);
    return growth;
}

bool allocation_account_enter(struct allocation_account *account,
                              const struct alloc_counters *counters, int64_t time_ns)
{
    if (counters->bytes > INT64_MAX || !is_possible(counters->freed_bytes) ||
        !is_possible(counters->count))
        return false;
    if (!account->has_baseline)
        account->last = *counters;
    account->has_baseline = true;

    struct profile_thread *thread = &account->thread->figures;
    struct profile_alloc *alloc = &thread->alloc;
    int64_t growth = advance(&account->last.bytes, counters->bytes, &alloc->bytes);
    advance(&account->last.freed_bytes, counters->freed_bytes, &alloc->freed_bytes);
    advance(&account->last.count, counters->count, &alloc->count);
    int64_t start_ns = account->stream->period_start_ns;
    timeline_add(&thread->timeline, TIMELINE_ALLOC_BYTES, account->last_ns - start_ns,
                 time_ns - start_ns, growth);
    account->last_ns = time_ns;

    alloc->total_bytes = (int64_t)account->last.bytes;
    bool has_parts = counters->large_object_bytes <= account->last.bytes;
    alloc->uoh_bytes = has_parts ? (int64_t)counters->large_object_bytes : PROFILE_UNKNOWN;
    alloc->soh_bytes = has_parts ? alloc->total_bytes - alloc->uoh_bytes : PROFILE_UNKNOWN;
    return true;
}
