/* Who calls the functions in which a profile's stacks end. */
#pragma once

#include "report/basis.h"
#include "report/functions.h"

#define CALLERS_MAX_NAMES 3

/**
 * What is said of one function, with one more caller in each text: "parse" and "parse < serve", or
 * "parse (61%)" and "parse (61%), render (39%)". A share is of the function's own weight, and is
 * left out from 95% on. Where too few samples would stand behind it, the text is "parse, ..".
 */
struct callers {
    VEC(char *) texts;
};

typedef VEC(struct callers) callers_list;

/** Fill @list with an item for each of the first @count @functions. @basis is of the profile. */
void callers_find(callers_list *list, const struct labels *labels, const function_totals *functions,
                  size_t count, struct basis basis);
void callers_free(callers_list *list);
