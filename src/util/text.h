/* Untrusted names made safe to show, and numbers as people read them. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

/** The length of the valid UTF-8 character at @text, or 0. Stores its code point. */
size_t text_decode(const char *text, uint32_t *code_ret);

/** A copy of @text, which the caller frees, with each invalid UTF-8 byte replaced by U+FFFD. */
char *text_repair_utf8(const char *text);

/**
 * As UTF-8, which the caller frees, @count units of Latin-1, UTF-16 or UTF-32, whose @width is 1, 2
 * or 4. A NUL or an invalid unit becomes U+FFFD.
 */
char *text_from_units(const void *units, size_t count, size_t width);

/**
 * A copy of @text, which the caller frees, that is valid UTF-8 and safe on a terminal or in XML:
 * invalid bytes, controls and direction overrides are spelled \xNN.
 */
char *text_printable(const char *text);

/** Returned by value, so that `printf("%s", text_bytes(n).text)` needs no buffer. */
struct short_text {
    char text[32];
};

struct short_text text_bytes(double bytes);  /* "0", "512 B", "1.2 GiB", "-14 MiB" */
struct short_text text_duration(int64_t ns); /* "61 us", "10.0 s" */
struct short_text text_count(int64_t count); /* "1,471" */

/** "" for one, "s" otherwise. */
static inline const char *text_plural(int64_t count)
{
    return count == 1 ? "" : "s";
}

static inline bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/** @prefixes ends with NULL. False if @text is NULL. */
static inline bool text_starts_with_any(const char *text, const char *const *prefixes)
{
    for (; text && *prefixes; prefixes++) {
        if (text_starts_with(text, *prefixes))
            return true;
    }
    return false;
}

static inline bool text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), tail = strlen(suffix);
    return length >= tail && strcmp(text + length - tail, suffix) == 0;
}

/** What follows the last slash of @path. */
static inline const char *text_base_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}
