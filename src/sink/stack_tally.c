#include "sink/stack_tally.h"

#include "profile/thread_filter.h"
#include "sink/sum.h"

static void add_sample(struct sink *sink, const struct sample *sample)
{
    struct stack_tally *tally = (struct stack_tally *)sink;
    const struct profile_thread *thread = &sample->thread->figures;
    if (!tally->filter_count || thread_filter_keeps(tally->filters, tally->filter_count, thread))
        sum_add_sample(tally->profile, 0, sample);
}

struct stack_tally stack_tally_open(struct catalog *catalog, const char *const *filters,
                                    size_t filter_count)
{
    struct profile *profile = profile_new_with(catalog);
    profile_add_thread(profile, PROFILE_NONE);
    return (struct stack_tally){{.add_sample = add_sample}, filters, filter_count, profile};
}

void stack_tally_free(struct stack_tally *tally)
{
    profile_freep(&tally->profile);
}

void stack_tally_reset(struct stack_tally *tally)
{
    AUTO(profile_freep) struct profile *old = tally->profile;
    *tally = stack_tally_open(old->catalog, tally->filters, tally->filter_count);
}
