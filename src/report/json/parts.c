#include "report/json/parts.h"

#include <inttypes.h>

#include "report/labels.h"

static json_t *pid_json(const struct profile *profile, uint32_t process)
{
    return process == PROFILE_NONE ? json_null()
                                   : json_known(profile->processes.items[process].pid);
}

json_t *owned_object(const struct profile *profile, uint32_t process)
{
    return json_pack("{so so}", "pid", pid_json(profile, process), "process_index",
                     process == PROFILE_NONE ? json_null() : json_integer(process));
}

static json_t *address_json(bool known, uint64_t address)
{
    return known ? json_sprintf("0x%" PRIx64, address) : json_null();
}

json_t *frame_json(const struct profile *profile, const struct profile_location *location,
                   const struct profile_frame *frame)
{
    bool has_module = location->module != PROFILE_NONE;
    json_t *object = json_object();
    set(object, "function", json_text(frame->function));
    set(object, "module",
        json_text(has_module ? profile->catalog->modules.items[location->module].path : NULL));
    set(object, "module_index", has_module ? json_integer(location->module) : json_null());
    set(object, "address", address_json(location->has_address, location->address));
    set(object, "file", json_text(frame->file));
    set(object, "line", frame->line > 0 ? json_integer(frame->line) : json_null());
    set(object, "inlined", json_boolean(frame->inlined));
    set(object, "language", json_text(language_name(location->language)));
    return object;
}

/** The frames of @location as they stand inside an array, which the caller frees. */
static char *location_text(const struct profile *profile, const struct profile_location *location,
                           bool no_inline)
{
    static const struct profile_frame unnamed = {0};
    size_t count;
    const struct profile_frame *frames = location_frames(profile, location, no_inline, &count);
    json_auto_t *array = json_array();
    for (size_t i = 0; i < MAX(count, 1); i++)
        json_array_append_new(array, frame_json(profile, location, count ? &frames[i] : &unnamed));
    return json_dumps(array, JSON_DUMP_FLAGS | JSON_EMBED);
}

struct array array_begin(FILE *out, const char *key)
{
    fprintf(out, ",\n  \"%s\": [", key);
    return (struct array){out, 0};
}

FILE *array_next(struct array *array)
{
    fputs(array->count++ ? ",\n    " : "\n    ", array->out);
    return array->out;
}

void array_end(const struct array *array)
{
    fputs(array->count ? "\n  ]" : "]", array->out);
}

struct frame_writer frame_writer_new(const struct profile *profile, bool no_inline)
{
    return (struct frame_writer){profile, no_inline,
                                 mem_alloc(profile->catalog->locations.count, sizeof(char *))};
}

void frame_writer_free(struct frame_writer *writer)
{
    for (size_t i = 0; i < writer->profile->catalog->locations.count; i++)
        free(writer->texts[i]);
    free(writer->texts);
}

void write_with_frames(FILE *out, struct frame_writer *writer, json_t *fields,
                       const uint32_t *locations, size_t first, size_t depth)
{
    const struct profile *profile = writer->profile;
    fputc('{', out);
    json_dumpf(fields, out, JSON_DUMP_FLAGS | JSON_EMBED);
    json_decref(fields);
    fputs(", \"frames\": [", out);
    for (size_t level = 0; level < depth; level++) {
        uint32_t index = locations[first + level];
        if (!writer->texts[index])
            writer->texts[index] = location_text(profile, &profile->catalog->locations.items[index],
                                                 writer->no_inline);
        fprintf(out, "%s\n      %s", level ? "," : "", writer->texts[index]);
    }
    fputs("]}", out);
}
