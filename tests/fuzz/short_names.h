/* What must hold of shortened names, for the fuzzer and the property test. */
#pragma once

#include <stdlib.h>

#include "report/short_names.h"
#include "util/cleanup.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/text_width.h"

/** The promise that is broken when the printable @names are shortened to @width, or NULL. */
static inline const char *short_names_fault(const char *const *names, size_t count, int width)
{
    AUTO_FREE char **shortened = mem_alloc(count, sizeof(char *));
    short_names(names, count, width, shortened);
    const char *fault = NULL;
    for (size_t i = 0; i < count; i++) {
        AUTO_FREE char *printable = text_printable(shortened[i]);
        if (text_width(shortened[i]) > width)
            fault = "a name is too wide";
        if (strcmp(printable, shortened[i]) != 0)
            fault = "a character is cut in two";
        if (text_width(names[i]) <= width && strcmp(names[i], shortened[i]) != 0)
            fault = "a name that fits is changed";
        for (size_t k = 0; k < i && width >= 8; k++) {
            if (strcmp(names[i], names[k]) != 0 && strcmp(shortened[i], shortened[k]) == 0)
                fault = "two names have become one";
        }
    }
    for (size_t i = 0; i < count; i++)
        free(shortened[i]);
    return fault;
}
