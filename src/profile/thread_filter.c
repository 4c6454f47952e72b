#include "profile/thread_filter.h"

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>

bool thread_filter_matches(const char *const *filters, size_t count, int64_t tid, const char *name)
{
    for (size_t i = 0; i < count; i++) {
        char *end;
        if (strtoll(filters[i], &end, 10) == tid && end != filters[i] && !*end)
            return true;
        /* Compare too: names such as "pool[3]" do not match themselves as globs. */
        if (name && (strcmp(filters[i], name) == 0 || fnmatch(filters[i], name, 0) == 0))
            return true;
    }
    return false;
}
