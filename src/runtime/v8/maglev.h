/*
 * Maglev records no source positions, so its inlining is known only at calls. The safepoint of a
 * return address gives the number of an exit to the deoptimizer, and that exit has a translation:
 * the recipe for the interpreter's frames that would replace this one. These are V8 13.6's formats.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define V8_NO_EXIT (-1)

/** The exit for the return address at @offset, or V8_NO_EXIT. False if @table is damaged. */
bool v8_safepoints_find(const void *table, size_t size, uint32_t offset, int32_t *exit_ret);

/**
 * For each frame of the translation at @start, the outermost first, the number of the literal that
 * is its function. Returns how many there are; 0 if more than @limit, or if @table is damaged.
 */
size_t v8_translation_read(const void *table, size_t size, uint32_t start, uint32_t *literals,
                           size_t limit);
