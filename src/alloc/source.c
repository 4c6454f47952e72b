#include "alloc/source.h"

#include <assert.h>

void alloc_source_list_add(struct alloc_source_list *sources, const struct alloc_source *source)
{
    assert(sources->count < ALLOC_MAX_SOURCES);
    sources->items[sources->count++] = source;
}

bool alloc_source_list_has(const struct alloc_source_list *sources, const char *name)
{
    for (size_t i = 0; i < sources->count; i++) {
        if (strcmp(sources->items[i]->name, name) == 0)
            return true;
    }
    return false;
}

char *alloc_source_list_names(const struct alloc_source_list *sources)
{
    struct alloc_source_list distinct = {0};
    for (size_t i = 0; i < sources->count; i++) {
        if (!alloc_source_list_has(&distinct, sources->items[i]->name))
            alloc_source_list_add(&distinct, sources->items[i]);
    }
    char *names = mem_strdup(distinct.count ? distinct.items[0]->name : "");
    for (size_t i = 1; i < distinct.count; i++) {
        AUTO_FREE char *before = names;
        names = mem_printf("%s%s%s", before, i + 1 < distinct.count ? ", " : " or ",
                           distinct.items[i]->name);
    }
    return names;
}
