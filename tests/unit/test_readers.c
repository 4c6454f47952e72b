/* Seeded properties of the saved format and of both readers. */
#include "../fuzz/render.h"
#include "profile/fields.h"
#include "report/measure.h"
#include "store/pprof.h"
#include "store/protobuf.h"
#include "unit.h"
#include "util/clock.h"
#include "util/gzip.h"
#include "util/random.h"

static const char *random_text(struct profile *profile, uint64_t *seed)
{
    char text[8] = {0};
    for (size_t i = random_below(seed, sizeof(text)); i--;)
        text[i] = (char)(1 + random_below(seed, 255));
    return random_below(seed, 5) ? profile_intern(profile, text) : NULL;
}

static const struct finding *random_finding(struct profile *profile, uint64_t *seed)
{
    struct finding links[3] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        links[i].kind = 1 + random_below(seed, FINDING_KIND_COUNT - 1);
        links[i].subject = random_text(profile, seed);
        links[i].detail = random_text(profile, seed);
        links[i].values[i] = (int64_t)random_next(seed);
    }
    return finding_pool_add_chain(&profile->catalog->findings, links,
                                  random_below(seed, ARRAY_SIZE(links) + 1));
}

static void fill(struct profile *profile, const struct field *fields, void *record, uint64_t *seed)
{
    for (const struct field *field = fields; field->number; field++) {
        if (field->type == FIELD_TEXT)
            FIELD_OF(const char *, record, field) = random_text(profile, seed);
        else if (field->type == FIELD_FINDING)
            FIELD_OF(const struct finding *, record, field) = random_finding(profile, seed);
        else if (field->type == FIELD_STATE)
            FIELD_OF(enum thread_state, record, field) = random_below(seed, THREAD_EXITED + 1);
        else if (field->type == FIELD_ENDING)
            FIELD_OF(enum profile_ending, record, field) = random_below(seed, ENDED_BY_SIGNAL + 1);
        else if (field->type == FIELD_LANGUAGE)
            FIELD_OF(uint8_t, record, field) = random_below(seed, LANGUAGE_COUNT);
        else if (field->type == FIELD_NUMBER)
            FIELD_OF(int64_t, record, field) = random_below(seed, 5)
                                                   ? (int64_t)random_below(seed, 100 * NS_PER_S)
                                                   : PROFILE_UNKNOWN;
    }
}

static void add_history(struct profile *profile, uint64_t *seed)
{
    if (!history_is_known(&profile->history) || profile->duration_ns <= 0)
        return;
    for (int i = 0; i < 12; i++) {
        struct timed_sample sample = {.stack = random_below(seed, profile->stacks.count)};
        fill(profile, sample_fields, &sample, seed);
        sample.start_ns = (int64_t)random_below(seed, profile->duration_ns);
        sample.length_ns = 1 + (int64_t)random_below(seed, profile->duration_ns - sample.start_ns);
        sample.count = (int64_t)random_below(seed, 3);
        history_add(&profile->history, sample, profile->stacks.count);
    }
    profile_add_gap(profile, profile->duration_ns / 2, 1 + (int64_t)random_below(seed, NS_PER_S));
}

static struct profile *random_profile(uint64_t *seed)
{
    struct profile *profile = profile_new();
    fill(profile, profile_fields, profile, seed);
    for (uint32_t i = 0; i < 3; i++) {
        profile_add_process(profile);
        fill(profile, process_fields, &profile->processes.items[i], seed);
        profile_add_thread(profile, random_below(seed, i + 1));
        struct profile_thread *thread = &profile->threads.items[i];
        fill(profile, thread_fields, thread, seed);
        thread->timeline.bucket_ns = 0;
        thread->last_stack = 0;
        timeline_add(&thread->timeline, i % TIMELINE_SERIES_COUNT, 0, NS_PER_S, 12345);
        fill(profile, module_fields,
             VEC_PUSH(&profile->catalog->modules, (struct profile_module){0}), seed);
    }
    for (uint32_t i = 0; i < 8; i++) {
        struct profile_frame frames[2] = {{.inlined = true}, {0}};
        fill(profile, frame_fields, &frames[0], seed);
        fill(profile, frame_fields, &frames[1], seed);
        catalog_locate(profile->catalog, i % 4 ? i % 3 : PROFILE_NONE, random_next(seed), i & 1);
        catalog_name_location(profile->catalog, i, frames, i % 3);
        fill(profile, location_fields, &profile->catalog->locations.items[i], seed);

        uint32_t locations[] = {i, random_below(seed, i + 1), random_below(seed, i + 1)};
        uint32_t index = profile_find_stack(profile, i % 3, locations, i % 4, NULL);
        fill(profile, stack_fields, &profile->stacks.items[index], seed);
        profile->stacks.items[index].samples = 100 * random_unit(seed);
    }
    add_history(profile, seed);
    struct profile_deadlock deadlock = {.description = random_finding(profile, seed)};
    VEC_PUSH(&deadlock.threads, 1);
    VEC_PUSH(&profile->deadlocks, deadlock);
    profile_note(profile, &(struct finding){FINDING_TEXT, .subject = "a warning"});
    profile_note(profile, random_finding(profile, seed));
    return profile;
}

static pb_buffer written(const struct profile *profile, const char *format)
{
    char *bytes;
    size_t size;
    FILE *out = open_memstream(&bytes, &size);
    error_free(report_format_named(format)->write(out, profile, &(struct report_options){0}));
    fclose(out);
    return (pb_buffer){(uint8_t *)bytes, size, size};
}

static struct profile *read_back(const pb_buffer *file)
{
    struct loaded_profile loaded;
    struct error *error = profile_read(file->items, file->count, &loaded);
    ck_assert_msg(!error, "%s", error ? error->message : "");
    return loaded.profile;
}

static void assert_same_report(const struct profile *a, const struct profile *b, const char *format)
{
    AUTO_VEC pb_buffer first = written(a, format), second = written(b, format);
    ck_assert_uint_eq(first.count, second.count);
    ck_assert_mem_eq(first.items, second.items, first.count);
}

/** The plain pprof bytes of @profile, with or without our own field. */
static pb_buffer plain_pprof(const struct profile *profile, bool as_foreign)
{
    AUTO_VEC pb_buffer zipped = written(profile, "pprof");
    AUTO_VEC byte_list plain = {0};
    ck_assert_ptr_null(gzip_inflate(zipped.items, zipped.count, MIB, &plain));
    struct pb_input input = {plain.items, NULL};
    struct pb_reader reader = {&input, plain.items, plain.items + plain.count};
    pb_buffer kept = {0};
    const uint8_t *start = reader.at;
    for (struct pb_field field; pb_next(&reader, &field); start = reader.at) {
        if (!as_foreign || field.number != PPROF_RECORDING)
            VEC_APPEND(&kept, start, reader.at - start);
    }
    return kept;
}

/** The bytes of a record that @fields cover, rounded up as the size of a struct is. */
static size_t covered(const struct field *fields)
{
    size_t bytes = 0;
    for (; fields->number; fields++) {
        bool is_byte = fields->type == FIELD_FLAG || fields->type == FIELD_LANGUAGE;
        bytes += is_byte ? 1 : fields->type == FIELD_INDEX ? 4 : 8;
    }
    return (bytes + 7) / 8 * 8;
}

START_TEST(no_member_is_missing_from_the_field_tables)
{
    struct profile profile;
    ck_assert_uint_eq(covered(profile_fields), offsetof(struct profile, processes) +
                                                   sizeof(profile.quality) +
                                                   sizeof(profile.history.resolution_ns));
    ck_assert_uint_eq(covered(sample_fields) - 8, sizeof(struct timed_sample));
    ck_assert_uint_eq(covered(process_fields), sizeof(struct profile_process));
    /* Beside the timeline's series, there is the padding behind each of two indexes. */
    ck_assert_uint_eq(covered(thread_fields) + TIMELINE_SERIES_COUNT * sizeof(int64_t *) + 8,
                      sizeof(struct profile_thread));
    ck_assert_uint_eq(covered(module_fields), sizeof(struct profile_module));
    ck_assert_uint_eq(covered(frame_fields), sizeof(struct profile_frame));
    ck_assert_uint_eq(covered(location_fields), sizeof(struct profile_location));
    ck_assert_uint_eq(covered(stack_fields) + 2 * sizeof(uint32_t), sizeof(struct profile_stack));
}
END_TEST

START_TEST(a_saved_profile_gives_the_same_reports)
{
    for (uint64_t round = 0, seed = 1; round < 200; round++) {
        AUTO(profile_freep) struct profile *profile = random_profile(&seed);
        AUTO_VEC pb_buffer file = written(profile, "pprof");
        AUTO(profile_freep) struct profile *copy = read_back(&file);
        assert_same_report(profile, copy, "json");
        assert_same_report(profile, copy, "html");
        assert_same_report(profile, copy, "trace");
        assert_same_report(profile, copy, "pprof");
    }
}
END_TEST

START_TEST(the_standard_fields_and_a_merge_keep_every_weight)
{
    for (uint64_t round = 0, seed = 2; round < 200; round++) {
        AUTO(profile_freep) struct profile *profile = random_profile(&seed);
        AUTO_VEC pb_buffer file = plain_pprof(profile, true);
        AUTO(profile_freep) struct profile *foreign = read_back(&file);
        AUTO(profile_freep)
        struct profile *merged = profile_merge((struct profile *[]){profile, foreign, profile}, 3);
        for (int weight = 0; weight < WEIGHT_COUNT; weight++) {
            ck_assert_double_eq(measure_total(weight, foreign), measure_total(weight, profile));
            ck_assert_double_eq(measure_total(weight, merged), 3 * measure_total(weight, profile));
        }
    }
}
END_TEST

START_TEST(folded_stacks_are_written_back_unchanged)
{
    for (uint64_t round = 0, seed = 3; round < 200; round++) {
        AUTO_VEC pb_buffer file = {0};
        for (int root = 'a'; root < 'h'; root++) {
            AUTO_FREE char *line = mem_printf(
                "%c;f(%d, x);g%d %.10g\n", root, (int)random_below(&seed, 3),
                (int)random_below(&seed, 3), (double)(1 + random_below(&seed, 99999)) / 100);
            VEC_APPEND(&file, line, strlen(line));
        }
        AUTO(profile_freep) struct profile *profile = read_back(&file);
        AUTO_VEC pb_buffer again = written(profile, "folded");
        ck_assert_uint_eq(again.count, file.count);
        ck_assert_mem_eq(again.items, file.items, file.count);
    }
}
END_TEST

START_TEST(a_damaged_file_is_refused_or_can_be_reported)
{
    int accepted = 0, refused = 0;
    for (uint64_t round = 0, seed = 4; round < 1500; round++) {
        AUTO(profile_freep) struct profile *profile = random_profile(&seed);
        AUTO_VEC pb_buffer file =
            round % 3 ? plain_pprof(profile, round % 3 == 1) : written(profile, "folded");
        for (int i = 0; file.count && i < 2; i++)
            file.items[random_below(&seed, file.count)] = random_next(&seed);
        size_t size = round % 10 ? file.count : random_below(&seed, file.count);
        struct loaded_profile loaded;
        AUTO_ERROR struct error *error = profile_read(file.items, size, &loaded);
        refused += error != NULL;
        accepted += error == NULL;
        if (!error) {
            render_every_way(loaded.profile);
            profile_free(loaded.profile);
        }
    }
    ck_assert_int_gt(accepted, 100);
    ck_assert_int_gt(refused, 100);
}
END_TEST

UNIT_MAIN("readers", no_member_is_missing_from_the_field_tables,
          a_saved_profile_gives_the_same_reports, the_standard_fields_and_a_merge_keep_every_weight,
          folded_stacks_are_written_back_unchanged, a_damaged_file_is_refused_or_can_be_reported)
