#include "report/repeats.h"

#include <inttypes.h>

#include "report/wording/wording.h"

/** Add @text to @seen, and return whether it is new there. */
static bool is_new(struct string_pool *seen, const char *text)
{
    size_t before = seen->strings.count;
    string_pool_add(seen, text);
    return seen->strings.count > before;
}

void distinct_warnings_list(struct distinct_warnings *warnings, const struct profile *profile)
{
    VEC_FOREACH (warning, &profile->warnings) {
        AUTO_FREE char *sentence = wording_of(*warning);
        if (is_new(&warnings->sentences, sentence))
            VEC_PUSH(&warnings->findings, *warning);
    }
}

void distinct_warnings_free(struct distinct_warnings *warnings)
{
    string_pool_free(&warnings->sentences);
    VEC_FREE(&warnings->findings);
}

void repeats_drop_deadlocks(struct profile *profile)
{
    AUTO(string_pool_free) struct string_pool seen = {0};
    size_t kept = 0;
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        AUTO_FREE char *sentence = wording_of(deadlock->description);
        AUTO_FREE char *key = mem_printf("%" PRIu32 " %s", deadlock->process, sentence ?: "");
        if (is_new(&seen, key))
            profile->deadlocks.items[kept++] = *deadlock;
        else
            VEC_FREE(&deadlock->threads);
    }
    profile->deadlocks.count = kept;
}
