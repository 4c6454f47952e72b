/* A condition, or a value of --from. Both are typed, and a condition is saved in files too. */
#include <stdint.h>
#include <string.h>

#include "report/condition.h"
#include "report/times.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO_FREE char *text = mem_alloc(size + 1, 1);
    memcpy(text, data, size);
    AUTO(profile_freep) struct profile *profile = profile_new();
    profile->start_time_ns = 1700000000 * NS_PER_S;
    profile->duration_ns = 10 * NS_PER_S;
    profile_add_gap(profile, NS_PER_S, 3600 * NS_PER_S);

    struct time_point point;
    if (times_parse(text, &point))
        times_utc_text(times_locate(profile, point));
    struct condition condition;
    if (condition_parse(text, &condition))
        free(condition_sentence(condition.kind, "it", condition.limit));
    return 0;
}
