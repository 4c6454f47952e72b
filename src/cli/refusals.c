#include "cli/refusals.h"

#include "cli/messages.h"
#include "util/text.h"

#define MAX_MATCHES_TOLD 3

void refusals_add(struct refusals *refusals, struct error *error, bool is_of_match)
{
    if (error)
        VEC_PUSH(&refusals->all, (struct refusal){error, is_of_match});
}

/** The status is that of the first one that does exist. */
static struct error *take_fatal(struct refusals *refusals)
{
    VEC_FOREACH (refusal, &refusals->all) {
        if (refusal->error->kind != ERROR_NO_PROCESS)
            return TAKE(refusal->error);
    }
    return refusals->all.count ? TAKE(refusals->all.items[0].error) : NULL;
}

struct error *refusals_weigh(struct refusals *refusals, size_t asked)
{
    struct error *fatal = refusals->all.count == asked ? take_fatal(refusals) : NULL;
    int64_t matches = 0;
    VEC_FOREACH (refusal, &refusals->all) {
        if (!refusal->error || (refusal->is_of_match && refusal->error->kind == ERROR_NO_PROCESS))
            continue;
        if (!refusal->is_of_match || ++matches <= MAX_MATCHES_TOLD)
            message_warning(TAKE(refusal->error));
    }
    if (matches > MAX_MATCHES_TOLD)
        message_note("%s more of the matching processes cannot be used either; attach-prof check "
                     "-f json has the cause for each",
                     text_count(matches - MAX_MATCHES_TOLD).text);
    return fatal;
}

void refusals_free(struct refusals *refusals)
{
    VEC_FOREACH (refusal, &refusals->all)
        error_free(refusal->error);
    VEC_FREE(&refusals->all);
}
