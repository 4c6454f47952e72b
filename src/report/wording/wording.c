#include "report/wording/wording.h"
#include "report/wording/fixed.h"

#include "report/wording/topics.h"

char *wording_of(const struct finding *finding)
{
    static char *(*const topics[])(const struct finding *) = {
        wording_of_recording,
        wording_of_allocation,
        wording_of_names,
        wording_of_waits,
    };
    if (!finding)
        return NULL;
    for (size_t i = 0; i < ARRAY_SIZE(topics); i++) {
        char *words = topics[i](finding);
        if (words)
            return words;
    }
    return mem_strdup(wording_of_kind(finding->kind) ?: wording_fact(finding->subject));
}
