/* Turns positions in scripts into lines. V8 seldom has a table of them, so we count. */
#pragma once

#include "runtime/v8/heap.h"
#include "util/hash.h"

/** A zeroed one is empty. */
struct v8_lines {
    VEC(struct v8_counted_script) scripts;
    struct int_map by_address;
    size_t mark_count;
};

/** The line of @position in @script, as a stack trace would number it, or PROFILE_UNKNOWN. */
int64_t v8_lines_find(struct v8_lines *lines, const struct v8_heap *heap, uint64_t script,
                      uint32_t position);

/** Leaves it empty and usable. */
void v8_lines_free(struct v8_lines *lines);

/** How many lines end in the first @count @units. One more is read, for a CR before an LF. */
uint32_t v8_count_line_ends(const uint16_t *units, size_t count);
