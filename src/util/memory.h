/*
 * Allocation that does not fail: it aborts when memory runs out. Every size that comes from a
 * target or a file is therefore checked against a stated limit before it gets here.
 * The caller frees each result with free().
 */
#pragma once

#include <stdarg.h>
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
