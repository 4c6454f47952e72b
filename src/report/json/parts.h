/* What the sections of the JSON report are made of. */
#pragma once

#include "report/json/value.h"
#include "report/report.h"

static inline void set(json_t *object, const char *key, json_t *value)
{
    json_object_set_new(object, key, value);
}

/** Pids repeat across hosts, so an entry also gives its process by index. */
json_t *owned_object(const struct profile *profile, uint32_t process);

json_t *frame_json(const struct profile *profile, const struct profile_location *location,
                   const struct profile_frame *frame);

/** An array that is a field of the report, with one entry a line. */
struct array {
    FILE *out;
    size_t count;
};

struct array array_begin(FILE *out, const char *key);

/** Where to write its next entry. */
FILE *array_next(struct array *array);
void array_end(const struct array *array);

/** Writes entries that have frames, of which many are shared. */
struct frame_writer {
    const struct profile *profile;
    bool no_inline;
    char **texts; /* by location; NULL until needed */
};

struct frame_writer frame_writer_new(const struct profile *profile, bool no_inline);
void frame_writer_free(struct frame_writer *writer);

/** Write @fields, which are released, and the frames of the @depth @locations from @first on. */
void write_with_frames(FILE *out, struct frame_writer *writer, json_t *fields,
                       const uint32_t *locations, size_t first, size_t depth);
