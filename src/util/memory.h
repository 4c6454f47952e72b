/*
 * Allocation that does not fail. When memory first runs out, the reserve is released and a shortage
 * is noted (shortage.h); without a reserve the process exits. Every size that comes from a target
 * or a file is therefore checked against a stated limit before it gets here.
 * The caller frees each result with free().
 */
#pragma once

#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>

#include "util/macros.h"

#define MEM_RESULT __attribute__((returns_nonnull, warn_unused_result))

/** @count zeroed elements of @size bytes. */
MEM_RESULT void *mem_alloc(size_t count, size_t size);
MEM_RESULT void *mem_resize(void *block, size_t count, size_t size);
MEM_RESULT char *mem_strdup(const char *text);
MEM_RESULT char *mem_strndup(const char *text, size_t length);
MEM_RESULT char *mem_printf(const char *format, ...) PRINTF_LIKE(1, 2);
MEM_RESULT char *mem_vprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);

/** One zeroed object. */
#define MEM_NEW(type) ((type *)mem_alloc(1, sizeof(type)))

/** Whether @size more bytes could be had, with some to spare and without the reserve. */
bool mem_has_room(size_t size);

/** Grow @block from @old_size to @size bytes if there is such room, or else return NULL. */
MUST_USE void *mem_try_resize(void *block, size_t old_size, size_t size);

/** Grow the reserve to at least @size bytes. If that leaves no room, memory has run out: false. */
bool mem_set_aside(size_t size);
void mem_release_reserve(void);

/** Say that memory has run out, and exit with status 1. */
_Noreturn void mem_give_up(void);
