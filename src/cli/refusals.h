/* Several pids: one that cannot be profiled is a warning as long as another can. */
#pragma once

#include "util/error.h"
#include "util/vec.h"

typedef VEC(struct error *) error_list;

/** Take over the @refusals of @asked pids. Returns the fatal one, if any, and warns of the rest. */
struct error *refusals_weigh(const error_list *refusals, size_t asked);
