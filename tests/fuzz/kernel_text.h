/* Drives the parsers of the kernel's symbols and stacks, for the fuzzer and the property test. */
#pragma once

#include <stdlib.h>
#include <string.h>

#include "proc/kallsyms.h"
#include "proc/kernel_trace.h"
#include "util/cleanup.h"

/** Returns whether @place has a name. */
static inline bool exercise_kernel_place(struct kernel_place place)
{
    bool is_sound = place.symbol ? *place.symbol && !strpbrk(place.symbol, " \n") &&
                                       place.offset <= KERNEL_MAX_FUNCTION_BYTES
                                 : !place.module && !place.offset;
    if (!is_sound || (place.module && (!*place.module || strchr(place.module, '\n'))))
        abort();
    return place.symbol;
}

static inline struct kallsyms exercise_kallsyms_from(const void *bytes, size_t size)
{
    struct kallsyms table = {0};
    FILE *file = size ? fmemopen((void *)bytes, size, "r") : NULL;
    if (file) {
        kallsyms_read(&table, file);
        fclose(file);
    }
    return table;
}

/** Read the bytes as both kinds of file. Returns how many places got a name. */
static inline size_t exercise_kernel_text(const void *bytes, size_t size)
{
    size_t named = 0;
    AUTO_FREE char *text = mem_strndup(bytes, size);
    AUTO(kallsyms_free) struct kallsyms table = exercise_kallsyms_from(bytes, size);
    for (const char *line = text; line; line = strchr(line + (*line != '\0'), '\n')) {
        uint64_t address = strtoull(line, NULL, 16);
        named += exercise_kernel_place(kallsyms_find(&table, address, false));
        named += exercise_kernel_place(kallsyms_find(&table, address, true));
    }
    char *rest = text;
    for (struct kernel_place place; kernel_trace_next(&rest, &place);)
        named += exercise_kernel_place(place);
    return named;
}
