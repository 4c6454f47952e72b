/* Numbers as people type them. Nothing depends on the locale, and nothing may follow a value. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/** Read digits with an optional fraction at *@cursor, and move past them. */
bool units_take_decimal(const char **cursor, double *value_ret);

/** Decimal digits alone, from @min to @max. */
bool units_parse_integer(const char *text, int64_t min, int64_t max, int64_t *value_ret);

/** "10", "10s", "0.5s", "500ms", "2m", "1m30s" or "1h": more than zero, and at most ten years. */
bool units_parse_duration(const char *text, int64_t *ns_ret);
