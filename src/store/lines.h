/* Text files as people save them: with any line ending, a byte order mark, or in UTF-16. */
#pragma once

#include <stdint.h>

#include "util/error.h"
#include "util/vec.h"

/** A part of a text, which has no NUL behind it. */
struct slice {
    const char *start, *end;
};

static inline size_t slice_length(struct slice slice)
{
    return slice.end - slice.start;
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return slice_length(slice) >= length && memcmp(slice.start, prefix, length) == 0;
}

static inline bool slice_is(struct slice slice, const char *text)
{
    return slice_length(slice) == strlen(text) && slice_starts_with(slice, text);
}

/** Take @prefix off @slice, if it is there. */
bool slice_skip(struct slice *slice, const char *prefix);

/** Likewise at the end. */
bool slice_drop(struct slice *slice, const char *suffix);

/** Without the white space around it. */
struct slice slice_trim(struct slice slice);

/** Take the first word off @slice, with the white space before it. Empty if there is none. */
struct slice slice_take_word(struct slice *slice);

/** Take the last word off the trimmed @slice, with the white space before it. */
struct slice slice_take_last_word(struct slice *slice);

/** The start of @slice that an error quotes, for "%.*s". */
#define SLICE_QUOTED(slice) (int)MIN(slice_length(slice), 40), (slice).start

typedef VEC(char) text_buffer;

bool lines_are_utf16(struct slice text);

/** If @text is UTF-16, append it to @decoded as UTF-8 and point @text there. */
struct error *lines_decode(struct slice *text, text_buffer *decoded);

/** A place in a text. A copy goes its own way. */
struct lines {
    struct slice rest;
    char ending;
    size_t number;    /* of the latest line */
    bool follows_gap; /* an empty line came before it, or before the end of the text */
    bool is_unended;  /* the text ends within it */
};

struct lines lines_of(struct slice text);

/** Get the next line that holds more than white space, without the white space at its end. */
bool lines_next(struct lines *lines, struct slice *line_ret);
