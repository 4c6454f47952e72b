#include "store/pprof_write.h"

#include <inttypes.h>

#include "report/labels.h"
#include "report/measure.h"
#include "report/notices.h"
#include "store/input.h"
#include "store/pprof.h"
#include "store/program.h"
#include "store/saved.h"
#include "util/clock.h"
#include "util/gzip.h"

static const char *const type_names[MEASURE_COUNT] = {"cpu", "wall", "alloc_space", "inuse_space",
                                                      "samples"};

struct encoder {
    const struct profile *profile;
    pb_buffer out, entry, inner;
    struct string_pool strings;
    struct int_map string_indexes, function_ids;
    VEC(enum measure) columns;
};

/** Other readers insist on UTF-8 and print names as they are, so these are the printable ones. */
static uint64_t string_index(struct encoder *encoder, const char *text)
{
    AUTO_FREE char *printable = text_printable(text ?: "");
    uint64_t index = encoder->strings.strings.count;
    uintptr_t key = (uintptr_t)string_pool_add(&encoder->strings, printable);
    if (!int_map_get(&encoder->string_indexes, key, &index))
        int_map_put(&encoder->string_indexes, key, index);
    return index;
}

static void put_value_type(struct encoder *encoder, unsigned field, enum measure measure)
{
    const char *unit = measure == MEASURE_SAMPLES ? "count" : measure_unit(measure);
    pb_put_number(&encoder->entry, VALUE_TYPE_NAME, string_index(encoder, type_names[measure]));
    pb_put_number(&encoder->entry, VALUE_TYPE_UNIT, string_index(encoder, unit));
    pb_put_nested(&encoder->out, field, &encoder->entry);
}

static void put_header(struct encoder *encoder, const struct report_options *options)
{
    enum profile_weight wanted = options->weight;
    const struct profile *profile = encoder->profile;
    VEC_PUSH(&encoder->columns, MEASURE_SAMPLES);
    for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
        if (profile_has_weight(profile, weight))
            VEC_PUSH(&encoder->columns, (enum measure)weight);
    }
    VEC_FOREACH (column, &encoder->columns)
        put_value_type(encoder, PPROF_SAMPLE_TYPE, *column);
    enum measure shown =
        profile_has_weight(profile, wanted) ? (enum measure)wanted : MEASURE_SAMPLES;
    pb_put_number(&encoder->out, PPROF_DEFAULT_TYPE, string_index(encoder, type_names[shown]));
    pb_put_number(&encoder->out, PPROF_TIME_NS, MAX(profile->start_time_ns, 0));
    pb_put_number(&encoder->out, PPROF_DURATION_NS, MAX(profile->duration_ns, 0));
    put_value_type(encoder, PPROF_PERIOD_TYPE, MEASURE_CPU);
    if (profile->frequency_hz > 0)
        pb_put_number(&encoder->out, PPROF_PERIOD, NS_PER_S / profile->frequency_hz);

    AUTO_FREE char *version = mem_printf("attach-prof profile, format version %d", SAVED_VERSION);
    pb_put_number(&encoder->out, PPROF_COMMENT, string_index(encoder, version));
    AUTO_NOTICES struct notices notices = {0};
    notices_collect_of_whole(profile, options, &notices);
    VEC_FOREACH (notice, &notices.all)
        pb_put_number(&encoder->out, PPROF_COMMENT, string_index(encoder, notice->text));
}

/** Addresses are the module's own, so each mapping begins at 0. */
static void put_mapping(struct encoder *encoder, size_t index, const struct profile_module *module)
{
    pb_buffer *entry = &encoder->entry;
    pb_put_number(entry, ENTRY_ID, index + 1);
    pb_put_number(entry, MAPPING_LIMIT, INT64_MAX);
    pb_put_number(entry, MAPPING_FILE, string_index(encoder, module->path));
    pb_put_number(entry, MAPPING_BUILD_ID, string_index(encoder, module->build_id));
    pb_put_number(entry, MAPPING_HAS_FUNCTIONS, 1);
    pb_put_nested(&encoder->out, PPROF_MAPPING, entry);
}

/** The first is the program's. If that is in no stack, the name of the process stands for it. */
static void put_mappings(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    const struct profile_module *modules = profile->catalog->modules.items;
    size_t count = profile->catalog->modules.count, program = program_module_of(profile);
    const char *name = profile->processes.count ? profile->processes.items[0].name : NULL;
    if (program != PROFILE_NONE)
        put_mapping(encoder, program, &modules[program]);
    else if (count)
        put_mapping(encoder, count, &(struct profile_module){.path = name});
    for (size_t i = 0; i < count; i++) {
        if (i != program)
            put_mapping(encoder, i, &modules[i]);
    }
}

/** Add a line to the location being built, and its function to the file if that is new. */
static void put_line(struct encoder *encoder, const char *function, const char *file, int64_t line)
{
    pb_buffer *inner = &encoder->inner;
    uint64_t name_index = string_index(encoder, function), file_index = string_index(encoder, file);
    uint64_t key = name_index << 32 | file_index, id = encoder->function_ids.count + 1;
    if (!int_map_get(&encoder->function_ids, key, &id)) {
        int_map_put(&encoder->function_ids, key, id);
        pb_put_number(inner, ENTRY_ID, id);
        pb_put_number(inner, FUNCTION_NAME, name_index);
        pb_put_number(inner, FUNCTION_FILE, file_index);
        pb_put_nested(&encoder->out, PPROF_FUNCTION, inner);
    }
    pb_put_number(inner, LINE_FUNCTION, id);
    pb_put_number(inner, LINE_NUMBER, MAX(line, 0));
    pb_put_nested(&encoder->entry, LOCATION_LINE, inner);
}

static void put_locations(struct encoder *encoder)
{
    const struct profile *profile = encoder->profile;
    VEC_FOREACH (location, &profile->catalog->locations) {
        pb_put_number(&encoder->entry, ENTRY_ID, location - profile->catalog->locations.items + 1);
        if (location->module != PROFILE_NONE)
            pb_put_number(&encoder->entry, LOCATION_MAPPING, location->module + 1);
        pb_put_number(&encoder->entry, LOCATION_ADDRESS, location->address);
        AUTO_FREE char *placeholder = location_placeholder(profile, location);
        size_t count;
        const struct profile_frame *frames = location_frames(profile, location, false, &count);
        if (!count)
            put_line(encoder, placeholder, NULL, 0);
        for (size_t i = 0; i < count; i++)
            put_line(encoder, frames[i].function ?: placeholder, frames[i].file, frames[i].line);
        pb_put_nested(&encoder->out, PPROF_LOCATION, &encoder->entry);
    }
    pb_put_number(&encoder->entry, ENTRY_ID, profile->catalog->locations.count + 1);
    put_line(encoder, "[truncated]", NULL, 0);
    pb_put_nested(&encoder->out, PPROF_LOCATION, &encoder->entry);
}

static void put_label(struct encoder *encoder, const char *key, const char *text)
{
    if (!text)
        return;
    pb_put_number(&encoder->inner, LABEL_KEY, string_index(encoder, key));
    pb_put_number(&encoder->inner, LABEL_TEXT, string_index(encoder, text));
    pb_put_nested(&encoder->entry, SAMPLE_LABEL, &encoder->inner);
}

/** As text: pprof would show a number as a quantity, such as 4.12k. */
static void put_id_label(struct encoder *encoder, const char *key, int64_t id)
{
    AUTO_FREE char *text = profile_known(id) ? mem_printf("%" PRId64, id) : NULL;
    put_label(encoder, key, text);
}

static void put_sample(struct encoder *encoder, const struct profile_stack *stack)
{
    const struct profile *profile = encoder->profile;
    pb_buffer *packed = &encoder->inner;
    for (size_t level = 0; level < stack->depth; level++)
        pb_put_varint(packed, profile->stack_locations.items[stack->first_location + level] + 1);
    if (stack->incomplete_reason)
        pb_put_varint(packed, profile->catalog->locations.count + 1);
    pb_put_nested(&encoder->entry, SAMPLE_LOCATIONS, packed);
    VEC_FOREACH (column, &encoder->columns)
        pb_put_varint(packed, *column == MEASURE_SAMPLES ? round_to_int64(stack->samples)
                                                         : MAX(stack->weights[*column], 0));
    pb_put_nested(&encoder->entry, SAMPLE_VALUES, packed);

    const struct profile_thread *thread = &profile->threads.items[stack->thread];
    if (thread->process != PROFILE_NONE) {
        const struct profile_process *process = &profile->processes.items[thread->process];
        put_label(encoder, "host", process->host);
        put_label(encoder, "process", process->name);
        put_id_label(encoder, "pid", process->pid);
    }
    put_label(encoder, "thread", profile_thread_name(thread));
    put_id_label(encoder, "tid", thread->tid);
    pb_put_nested(&encoder->out, PPROF_SAMPLE, &encoder->entry);
}

static void encoder_free(struct encoder *encoder)
{
    VEC_FREE(&encoder->out);
    VEC_FREE(&encoder->entry);
    VEC_FREE(&encoder->inner);
    VEC_FREE(&encoder->columns);
    string_pool_free(&encoder->strings);
    int_map_free(&encoder->string_indexes);
    int_map_free(&encoder->function_ids);
}

struct error *report_write_pprof(FILE *out, const struct profile *profile,
                                 const struct report_options *options)
{
    AUTO(encoder_free) struct encoder encoder = {.profile = profile};
    string_index(&encoder, "");
    put_header(&encoder, options);
    /* Early in the file, so that one that is cut short cannot pass for another tool's. */
    saved_encode(&encoder.entry, profile);
    pb_put_nested(&encoder.out, PPROF_RECORDING, &encoder.entry);
    put_mappings(&encoder);
    put_locations(&encoder);
    VEC_FOREACH (stack, &profile->stacks)
        put_sample(&encoder, stack);
    VEC_FOREACH (text, &encoder.strings.strings)
        pb_put_bytes(&encoder.out, PPROF_STRING, *text, strlen(*text));
    TRY(read_check_limit(encoder.out.count, READ_MAX_BYTES, "bytes that can be read back"));
    return gzip_write(out, encoder.out.items, encoder.out.count);
}
