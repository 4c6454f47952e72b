/* The meaning of --thread. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/** Whether one of @filters is @tid in decimal, or a glob that matches @name, which may be NULL. */
bool thread_filter_matches(const char *const *filters, size_t count, int64_t tid, const char *name);
