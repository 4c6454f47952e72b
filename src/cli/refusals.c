#include "cli/refusals.h"

#include "cli/messages.h"

struct error *refusals_weigh(const error_list *refusals, size_t asked)
{
    /* If all were refused, the status is that of the first one that does exist. */
    struct error *fatal = NULL;
    VEC_FOREACH (error, refusals) {
        if (refusals->count == asked &&
            (!fatal || (fatal->kind == ERROR_NO_PROCESS && (*error)->kind != ERROR_NO_PROCESS)))
            fatal = *error;
    }
    VEC_FOREACH (error, refusals) {
        if (*error != fatal)
            message_warning(*error);
    }
    return fatal;
}
