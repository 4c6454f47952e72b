/* pprof files: ours by their own field, and those of other tools by the standard ones. */
#include <inttypes.h>

#include "report/measure.h"
#include "store/pprof.h"
#include "store/pprof_read.h"
#include "store/saved.h"
#include "util/clock.h"

#define MAX_SAMPLE_TYPES 256
#define MAX_RECORD_BYTES (32 * MIB) /* far more than the deepest stack takes */
#define NO_COLUMN SIZE_MAX

struct sample_type {
    const char *name, *unit;
};

struct decoder {
    struct profile *profile;
    VEC(const char *) strings;
    VEC(struct sample_type) types;
    VEC(struct profile_frame) functions;
    VEC(uint64_t) load_biases; /* by module */
    struct int_map function_ids, mapping_ids, location_ids;
    const char *default_type;
    size_t columns[MEASURE_COUNT];
    int64_t scales[WEIGHT_COUNT], totals[WEIGHT_COUNT];
    pb_numbers ids, values;
    VEC(uint32_t) stack;
    size_t frames;
};

/** The numbers in the low fields of a message; 0 for those that it lacks. */
struct scalars {
    uint64_t of[MAPPING_HAS_FUNCTIONS];
};

static struct scalars take_scalars(struct pb_reader reader)
{
    struct scalars scalars = {0};
    for (struct pb_field field; pb_next(&reader, &field);) {
        if (field.number < ARRAY_SIZE(scalars.of))
            scalars.of[field.number] = field.value;
    }
    return scalars;
}

/** NULL for the empty string. */
static const char *string_at(const struct decoder *decoder, const struct pb_reader *place,
                             uint64_t index)
{
    if (index < decoder->strings.count)
        return *decoder->strings.items[index] ? decoder->strings.items[index] : NULL;
    pb_fail(place, "there is no string %" PRIu64, index);
    return NULL;
}

static void define_id(struct int_map *ids, const struct pb_reader *place, uint64_t id)
{
    uint64_t known;
    if (!id || int_map_get(ids, id, &known))
        pb_fail(place, "the id %" PRIu64 " is 0 or used twice", id);
    int_map_put(ids, id, ids->count);
}

/** The index of the entry with @id, or PROFILE_NONE after an error. */
static uint32_t resolve_id(const struct int_map *ids, const struct pb_reader *place, uint64_t id,
                           const char *what)
{
    uint64_t index = PROFILE_NONE;
    if (!int_map_get(ids, id, &index))
        pb_fail(place, "there is no %s with the id %" PRIu64, what, id);
    return index;
}

static void take_string(struct decoder *decoder, struct pb_reader text)
{
    if (!decoder->strings.count && text.at != text.end)
        pb_fail(&text, "the first string is not empty");
    if (!pb_check(&text, read_check_name(text.end - text.at)))
        return;
    VEC_PUSH(&decoder->strings, string_pool_add_bytes(&decoder->profile->catalog->strings,
                                                      (const char *)text.at, text.end - text.at));
}

static void take_sample_type(struct decoder *decoder, struct pb_reader entry)
{
    struct scalars type = take_scalars(entry);
    VEC_PUSH(&decoder->types,
             (struct sample_type){string_at(decoder, &entry, type.of[VALUE_TYPE_NAME]) ?: "",
                                  string_at(decoder, &entry, type.of[VALUE_TYPE_UNIT]) ?: ""});
    pb_check(&entry, read_check_limit(decoder->types.count, MAX_SAMPLE_TYPES, "sample types"));
}

static void take_mapping(struct decoder *decoder, struct pb_reader entry)
{
    struct scalars mapping = take_scalars(entry);
    define_id(&decoder->mapping_ids, &entry, mapping.of[ENTRY_ID]);
    VEC_PUSH(&decoder->load_biases, mapping.of[MAPPING_START] - mapping.of[MAPPING_OFFSET]);
    /* No build id: addresses here are file offsets, which its debug file would name wrongly. */
    VEC_PUSH(&decoder->profile->catalog->modules,
             (struct profile_module){.path = string_at(decoder, &entry, mapping.of[MAPPING_FILE])});
}

static void take_function(struct decoder *decoder, struct pb_reader entry)
{
    struct scalars function = take_scalars(entry);
    define_id(&decoder->function_ids, &entry, function.of[ENTRY_ID]);
    struct profile_frame frame = {
        .function = string_at(decoder, &entry,
                              function.of[FUNCTION_NAME] ?: function.of[FUNCTION_SYSTEM_NAME]),
        .file = string_at(decoder, &entry, function.of[FUNCTION_FILE]),
    };
    VEC_PUSH(&decoder->functions, frame);
}

static void take_line(struct decoder *decoder, struct pb_reader entry)
{
    struct scalars line = take_scalars(entry);
    uint32_t function =
        resolve_id(&decoder->function_ids, &entry, line.of[LINE_FUNCTION], "function");
    if (function == PROFILE_NONE)
        return;
    struct profile_frame frame = decoder->functions.items[function];
    frame.line =
        (int64_t)line.of[LINE_NUMBER] > 0 ? (int64_t)line.of[LINE_NUMBER] : PROFILE_UNKNOWN;
    frame.inlined = true;
    VEC_PUSH(&decoder->profile->catalog->frames, frame);
    pb_check(&entry,
             read_check_limit(decoder->profile->catalog->frames.count, READ_MAX_ENTRIES, "lines"));
}

static void take_location(struct decoder *decoder, struct pb_reader entry)
{
    struct profile *profile = decoder->profile;
    struct scalars scalars = take_scalars(entry);
    define_id(&decoder->location_ids, &entry, scalars.of[ENTRY_ID]);
    struct profile_location location = {.module = PROFILE_NONE,
                                        .first_frame = profile->catalog->frames.count};
    if (scalars.of[LOCATION_MAPPING])
        location.module =
            resolve_id(&decoder->mapping_ids, &entry, scalars.of[LOCATION_MAPPING], "mapping");
    for (struct pb_field field; pb_next(&entry, &field);) {
        if (field.number == LOCATION_LINE)
            take_line(decoder, pb_content(&field));
    }
    location.frame_count = profile->catalog->frames.count - location.first_frame;
    if (location.frame_count) {
        profile->catalog->frames.items[profile->catalog->frames.count - 1].inlined = false;
    } else {
        location.has_address = true;
        location.address = scalars.of[LOCATION_ADDRESS];
        if (location.module != PROFILE_NONE)
            location.address -= decoder->load_biases.items[location.module];
    }
    VEC_PUSH(&profile->catalog->locations, location);
}

static void add_values(struct decoder *decoder, struct profile_stack *stack,
                       const struct pb_reader *place)
{
    for (int measure = 0; measure < MEASURE_COUNT; measure++) {
        if (decoder->columns[measure] == NO_COLUMN)
            continue;
        int64_t value = (int64_t)decoder->values.items[decoder->columns[measure]];
        if (value < 0)
            pb_fail(place, "a value is negative, as in the difference of two profiles");
        else if (measure == MEASURE_SAMPLES)
            stack->samples += (double)value;
        else if (__builtin_mul_overflow(value, decoder->scales[measure], &value))
            pb_fail(place, "a value is too large");
        else if (__builtin_add_overflow(decoder->totals[measure], value, &decoder->totals[measure]))
            pb_fail(place, "the values of %s add up to more than 63 bits hold",
                    measure_name(measure));
        else
            profile_accumulate(&stack->weights[measure], value);
    }
}

static void take_sample(struct decoder *decoder, struct pb_reader entry)
{
    struct profile *profile = decoder->profile;
    decoder->ids.count = decoder->values.count = decoder->stack.count = 0;
    struct pb_reader rest = entry;
    for (struct pb_field field; pb_next(&rest, &field);) {
        if (field.number == SAMPLE_LOCATIONS)
            pb_append_numbers(&field, READ_MAX_DEPTH, &decoder->ids);
        else if (field.number == SAMPLE_VALUES)
            pb_append_numbers(&field, MAX_SAMPLE_TYPES, &decoder->values);
    }
    if (decoder->values.count != decoder->types.count)
        pb_fail(&entry, "a sample has %zu values for %zu types", decoder->values.count,
                decoder->types.count);
    VEC_FOREACH (id, &decoder->ids)
        VEC_PUSH(&decoder->stack, resolve_id(&decoder->location_ids, &entry, *id, "location"));
    if (entry.input->error ||
        !pb_check(&entry, read_check_stack(profile, decoder->stack.items, decoder->stack.count,
                                           &decoder->frames)))
        return;
    uint32_t stack =
        profile_find_stack(profile, 0, decoder->stack.items, decoder->stack.count, NULL);
    add_values(decoder, &profile->stacks.items[stack], &entry);
}

/** Fields may come in any order, so each kind is read in a pass of its own. */
static void take_each(struct decoder *decoder, struct pb_reader file, unsigned number,
                      void (*take)(struct decoder *, struct pb_reader))
{
    size_t count = 0;
    for (struct pb_field field; pb_next(&file, &field);) {
        if (field.number == number &&
            pb_check(&field.content,
                     read_check_limit(++count, READ_MAX_ENTRIES, "entries in a table")))
            take(decoder, pb_content(&field));
    }
}

static void take_header(struct decoder *decoder, struct pb_reader file)
{
    for (struct pb_field field; pb_next(&file, &field);) {
        bool is_time = field.value > 0 && field.value <= READ_MAX_TIME_NS;
        if (field.number == PPROF_TIME_NS && is_time)
            decoder->profile->start_time_ns = (int64_t)field.value;
        else if (field.number == PPROF_DURATION_NS && is_time)
            decoder->profile->duration_ns = (int64_t)field.value;
        else if (field.number == PPROF_DEFAULT_TYPE)
            decoder->default_type = string_at(decoder, &field.content, pb_number(&field));
    }
    if (!decoder->types.count)
        pb_fail(&file, "there are no sample types");
}

static size_t find_column(const struct decoder *decoder, const char *name, const char *unit)
{
    VEC_FOREACH (type, &decoder->types) {
        if (strcmp(type->name, name) == 0 && (!unit || strcmp(type->unit, unit) == 0))
            return type - decoder->types.items;
    }
    return NO_COLUMN;
}

/** If the profile has none of our weights, its values become counts. */
static void choose_columns(struct decoder *decoder)
{
    static const struct {
        const char *name, *unit;
        enum profile_weight weight;
        int64_t scale;
    } known[] = {
        {"cpu", "nanoseconds", WEIGHT_CPU, 1},     {"cpu", "microseconds", WEIGHT_CPU, NS_PER_US},
        {"wall", "nanoseconds", WEIGHT_WALL, 1},   {"wall", "microseconds", WEIGHT_WALL, NS_PER_US},
        {"alloc_space", "bytes", WEIGHT_ALLOC, 1}, {"inuse_space", "bytes", WEIGHT_LIVE, 1},
    };
    for (int weight = 0; weight < WEIGHT_COUNT; weight++)
        decoder->columns[weight] = NO_COLUMN;
    bool has_weight = false;
    for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
        size_t column = find_column(decoder, known[i].name, known[i].unit);
        if (column == NO_COLUMN)
            continue;
        decoder->columns[known[i].weight] = column;
        decoder->scales[known[i].weight] = known[i].scale;
        has_weight = true;
    }
    if (has_weight) {
        decoder->columns[MEASURE_SAMPLES] = find_column(decoder, "samples", "count");
        return;
    }

    size_t column = find_column(decoder, decoder->default_type ?: "", NULL);
    column = decoder->columns[MEASURE_SAMPLES] = MIN(column, decoder->types.count - 1);
    const struct sample_type *type = &decoder->types.items[column];
    AUTO_FREE char *unit = mem_printf("%s/%s", type->name, type->unit);
    profile_note(decoder->profile, &(struct finding){FINDING_FOREIGN_UNIT, .subject = unit});
}

static void decoder_free(struct decoder *decoder)
{
    VEC_FREE(&decoder->strings);
    VEC_FREE(&decoder->types);
    VEC_FREE(&decoder->functions);
    VEC_FREE(&decoder->load_biases);
    VEC_FREE(&decoder->ids);
    VEC_FREE(&decoder->values);
    VEC_FREE(&decoder->stack);
    int_map_free(&decoder->function_ids);
    int_map_free(&decoder->mapping_ids);
    int_map_free(&decoder->location_ids);
}

static void read_foreign(struct pb_reader file, struct profile *profile)
{
    AUTO(decoder_free) struct decoder decoder = {.profile = profile};
    profile_add_thread(decoder.profile, PROFILE_NONE);
    take_each(&decoder, file, PPROF_STRING, take_string);
    take_each(&decoder, file, PPROF_SAMPLE_TYPE, take_sample_type);
    take_header(&decoder, file);
    if (!decoder.types.count)
        return;
    choose_columns(&decoder);
    take_each(&decoder, file, PPROF_MAPPING, take_mapping);
    take_each(&decoder, file, PPROF_FUNCTION, take_function);
    take_each(&decoder, file, PPROF_LOCATION, take_location);
    take_each(&decoder, file, PPROF_SAMPLE, take_sample);
}

struct error *pprof_read(const uint8_t *bytes, size_t size, struct profile *profile)
{
    struct pb_input input = {bytes, NULL};
    struct pb_reader file = {&input, bytes, bytes + size}, rest = file, recording = {0};
    for (struct pb_field field; pb_next(&rest, &field);) {
        if (field.number != PPROF_RECORDING)
            continue;
        if (recording.input)
            pb_fail(&field.content, "a second recording begins: give each as a file of its own");
        recording = pb_content(&field);
    }
    if (recording.input)
        saved_decode(recording, profile);
    else
        read_foreign(file, profile);
    return input.error;
}

bool pprof_starts_recording(const uint8_t *bytes, size_t size)
{
    struct pb_input input = {bytes, NULL};
    struct pb_reader rest = {&input, bytes, bytes + size};
    bool is_found = false;
    for (struct pb_field field; !is_found && pb_next_start(&rest, &field) <= READ_MAX_BYTES;) {
        is_found = field.number == PPROF_RECORDING;
        rest = is_found ? field.content : rest;
    }
    uint64_t largest = 0;
    for (struct pb_field field; is_found && !input.error && rest.at < rest.end;) {
        uint64_t length = pb_next_start(&rest, &field);
        /* The start may end anywhere, even within a number. */
        largest = input.error ? largest : MAX(largest, length);
    }
    bool is_whole = !input.error || rest.at == rest.end;
    error_free(input.error);
    return is_found && is_whole && largest <= MAX_RECORD_BYTES;
}
