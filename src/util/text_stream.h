/* Building a string with stdio. Like util/memory.h, it exits when memory runs out. */
#pragma once

#include <stdio.h>

#include "util/memory.h"

/** Must not move between opening and closing. */
struct text_stream {
    FILE *out;
    char *text;
    size_t size;
};

static inline FILE *text_stream_open(struct text_stream *stream)
{
    stream->out = open_memstream(&stream->text, &stream->size);
    if (!stream->out)
        mem_give_up();
    return stream->out;
}

/** What was printed, which the caller frees. */
static inline char *text_stream_close(struct text_stream *stream)
{
    if (fclose(stream->out))
        mem_give_up();
    return stream->text;
}
