#include "store/saved.h"

#include <inttypes.h>

#include "profile/fields.h"
#include "report/repeats.h"
#include "report/wording/wording.h"
#include "store/annotation.h"
#include "store/input.h"

/* In this order in a file, so that every index but a thread's last stack points backwards. */
enum {
    SAVED_FORMAT_VERSION = 1,
    SAVED_HEADER = 2,
    SAVED_PROCESS = 3,
    SAVED_THREAD = 4,
    SAVED_MODULE = 5,
    SAVED_FRAME = 6,
    SAVED_LOCATION = 7,
    SAVED_STACK = 8,
    SAVED_DEADLOCK = 9,
    SAVED_WARNING = 10,
    SAVED_WARNING_ANNOTATION = 11, /* one for each warning */
    SAVED_SAMPLE = 12,
    SAVED_GAP = 13,
    SAVED_WAIT = 14,
    SAVED_GOROUTINES = 40,
    SAVED_LAST = SAVED_GOROUTINES,

    /* Within a record: a stack's locations, a deadlock's threads, or a thread's first series. */
    RECORD_LIST = 100,
    /* Added to the number of a finding's sentence, this gives that of its annotation. */
    RECORD_ANNOTATION = 200,
};

#define MAX_BUCKET (INT64_C(1) << 53) /* for its length and its amount, so that sums fit */
#define MAX_SAMPLES 1e30

static void put_finding(pb_buffer *out, unsigned number, const struct finding *finding)
{
    AUTO_FREE char *sentence = wording_of(finding);
    pb_put_text(out, number, sentence);
    if (finding && finding->kind != FINDING_TEXT)
        annotation_put(out, RECORD_ANNOTATION + number, finding);
}

static void put_field(pb_buffer *out, const struct field *field, const void *record)
{
    uint64_t bits;
    switch (field->type) {
    case FIELD_NUMBER:
        if (profile_known(FIELD_OF(int64_t, record, field)))
            pb_put_number(out, field->number, pb_zigzag(FIELD_OF(int64_t, record, field)));
        break;
    case FIELD_TEXT:
        pb_put_text(out, field->number, FIELD_OF(const char *, record, field));
        break;
    case FIELD_FINDING:
        put_finding(out, field->number, FIELD_OF(const struct finding *, record, field));
        break;
    case FIELD_STATE:
        pb_put_text(out, field->number,
                    thread_state_name(FIELD_OF(enum thread_state, record, field)));
        break;
    case FIELD_ENDING:
        pb_put_text(out, field->number,
                    profile_ending_name(FIELD_OF(enum profile_ending, record, field)));
        break;
    case FIELD_LANGUAGE:
        pb_put_text(out, field->number, language_name(FIELD_OF(uint8_t, record, field)));
        break;
    case FIELD_INDEX:
        if (FIELD_OF(uint32_t, record, field) != PROFILE_NONE)
            pb_put_number(out, field->number, FIELD_OF(uint32_t, record, field));
        break;
    case FIELD_FLAG:
        if (FIELD_OF(bool, record, field))
            pb_put_number(out, field->number, 1);
        break;
    case FIELD_ADDRESS:
    case FIELD_REAL:
        memcpy(&bits, &FIELD_OF(char, record, field), sizeof(bits));
        if (bits)
            pb_put_number(out, field->number, bits);
        break;
    }
}

/** @lists holds the record's lists, if it has any, and is emptied. */
static void put_record(pb_buffer *out, unsigned number, const struct field *fields,
                       const void *record, pb_buffer *lists)
{
    for (const struct field *field = fields; field->number; field++)
        put_field(lists, field, record);
    pb_put_nested(out, number, lists);
}

static void put_indexes(pb_buffer *out, const uint32_t *indexes, size_t first, size_t count)
{
    AUTO_VEC pb_buffer packed = {0};
    for (size_t i = first; i < first + count; i++)
        pb_put_varint(&packed, indexes[i]);
    pb_put_nested(out, RECORD_LIST, &packed);
}

static void put_timeline(pb_buffer *out, const struct timeline *timeline)
{
    AUTO_VEC pb_buffer packed = {0};
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
        if (!timeline->series[series])
            continue;
        for (int i = 0; i < TIMELINE_BUCKETS; i++)
            pb_put_varint(&packed, pb_zigzag(timeline->series[series][i]));
        pb_put_nested(out, RECORD_LIST + series, &packed);
    }
}

static void put_warnings(pb_buffer *out, const struct profile *profile)
{
    AUTO_DISTINCT_WARNINGS struct distinct_warnings warnings = {0};
    distinct_warnings_list(&warnings, profile);
    VEC_FOREACH (sentence, &warnings.sentences.strings)
        pb_put_text(out, SAVED_WARNING, *sentence);
    VEC_FOREACH (finding, &warnings.findings)
        annotation_put(out, SAVED_WARNING_ANNOTATION, *finding);
}

void saved_encode(pb_buffer *out, const struct profile *profile)
{
    AUTO_VEC pb_buffer record = {0};
    pb_put_number(out, SAVED_FORMAT_VERSION, SAVED_VERSION);
    put_record(out, SAVED_HEADER, profile_fields, profile, &record);
    VEC_FOREACH (process, &profile->processes)
        put_record(out, SAVED_PROCESS, process_fields, process, &record);
    VEC_FOREACH (thread, &profile->threads) {
        put_timeline(&record, &thread->timeline);
        put_record(out, SAVED_THREAD, thread_fields, thread, &record);
    }
    VEC_FOREACH (module, &profile->catalog->modules)
        put_record(out, SAVED_MODULE, module_fields, module, &record);
    VEC_FOREACH (frame, &profile->catalog->frames)
        put_record(out, SAVED_FRAME, frame_fields, frame, &record);
    VEC_FOREACH (location, &profile->catalog->locations)
        put_record(out, SAVED_LOCATION, location_fields, location, &record);
    VEC_FOREACH (stack, &profile->stacks) {
        put_indexes(&record, profile->stack_locations.items, stack->first_location, stack->depth);
        put_record(out, SAVED_STACK, stack_fields, stack, &record);
    }
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        put_indexes(&record, deadlock->threads.items, 0, deadlock->threads.count);
        put_record(out, SAVED_DEADLOCK, deadlock_fields, deadlock, &record);
    }
    put_warnings(out, profile);
    VEC_FOREACH (sample, &profile->history.samples)
        put_record(out, SAVED_SAMPLE, sample_fields, sample, &record);
    VEC_FOREACH (gap, &profile->gaps)
        put_record(out, SAVED_GAP, gap_fields, gap, &record);
    VEC_FOREACH (total, &profile->waits) {
        put_indexes(&record, profile->stack_locations.items, total->owner_stack.first_location,
                    total->owner_stack.depth);
        put_record(out, SAVED_WAIT, wait_fields, total, &record);
    }
    VEC_FOREACH (group, &profile->goroutines) {
        put_indexes(&record, group->locations.items, 0, group->locations.count);
        put_record(out, SAVED_GOROUTINES, goroutine_fields, group, &record);
    }
}

struct decoder {
    struct profile *profile;
    struct pb_reader record;                 /* the one being read */
    pb_numbers lists[TIMELINE_SERIES_COUNT]; /* its lists */
    size_t frames, annotated_warnings;
};

static const char *take_text(struct profile *profile, const struct pb_field *value)
{
    return value ? pb_intern(pb_content(value), &profile->catalog->strings) : NULL;
}

/** Set @field of @record to @value, or to unknown for NULL. */
static void set_field(struct profile *profile, const struct field *field, void *record,
                      const struct pb_field *value)
{
    switch (field->type) {
    case FIELD_NUMBER:
        FIELD_OF(int64_t, record, field) = value ? pb_unzigzag(pb_number(value)) : PROFILE_UNKNOWN;
        break;
    case FIELD_TEXT:
        FIELD_OF(const char *, record, field) = take_text(profile, value);
        break;
    case FIELD_FINDING:
        FIELD_OF(const struct finding *, record, field) =
            value ? annotation_infer(&profile->catalog->findings, pb_content(value)) : NULL;
        break;
    case FIELD_STATE:
        FIELD_OF(enum thread_state, record, field) = thread_state_named(take_text(profile, value));
        break;
    case FIELD_ENDING:
        FIELD_OF(enum profile_ending, record, field) =
            profile_ending_named(take_text(profile, value));
        break;
    case FIELD_LANGUAGE:
        FIELD_OF(uint8_t, record, field) = language_named(take_text(profile, value));
        break;
    case FIELD_INDEX:
        FIELD_OF(uint32_t, record, field) =
            value ? MIN(pb_number(value), PROFILE_NONE - 1) : PROFILE_NONE;
        break;
    case FIELD_FLAG:
        FIELD_OF(bool, record, field) = value && pb_number(value);
        break;
    case FIELD_ADDRESS:
    case FIELD_REAL: {
        uint64_t bits = value ? pb_number(value) : 0;
        memcpy(&FIELD_OF(char, record, field), &bits, sizeof(bits));
        break;
    }
    }
}

/** Replace what was inferred from a sentence, if its annotation is of use. */
static void annotate(struct profile *profile, const struct finding **finding,
                     struct pb_reader annotation)
{
    *finding = annotation_take(&profile->catalog->findings, annotation) ?: *finding;
}

static const struct field *find_field(const struct field *fields, uint64_t number)
{
    while (fields->number && fields->number != number)
        fields++;
    return fields->number ? fields : NULL;
}

static void take_record(struct decoder *decoder, const struct field *fields, void *record)
{
    for (const struct field *field = fields; field->number; field++)
        set_field(decoder->profile, field, record, NULL);
    for (size_t i = 0; i < ARRAY_SIZE(decoder->lists); i++)
        decoder->lists[i].count = 0;

    struct pb_reader reader = decoder->record;
    for (struct pb_field value; pb_next(&reader, &value);) {
        bool is_annotation = value.number > RECORD_ANNOTATION;
        const struct field *field =
            find_field(fields, value.number - (is_annotation ? RECORD_ANNOTATION : 0));
        if (field && !is_annotation)
            set_field(decoder->profile, field, record, &value);
        else if (field && field->type == FIELD_FINDING)
            annotate(decoder->profile, &FIELD_OF(const struct finding *, record, field),
                     value.content);
        else if (value.number - RECORD_LIST < ARRAY_SIZE(decoder->lists))
            pb_append_numbers(&value, READ_MAX_DEPTH, &decoder->lists[value.number - RECORD_LIST]);
    }
}

/** Returns whether all is still well. */
static bool require(const struct decoder *decoder, bool holds, const char *what)
{
    if (!holds)
        pb_fail(&decoder->record, "%s is out of range", what);
    return !decoder->record.input->error;
}

static bool is_index_or_none(uint32_t index, size_t count)
{
    return index == PROFILE_NONE || index < count;
}

static bool is_within(int64_t value, int64_t limit)
{
    return !profile_known(value) || (value >= 0 && value <= limit);
}

static void take_header(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    take_record(decoder, profile_fields, profile);
    require(decoder, is_within(profile->start_time_ns, READ_MAX_TIME_NS), "the start time");
    require(decoder, is_within(profile->duration_ns, READ_MAX_TIME_NS), "the duration");
    require(decoder, is_within(profile->trigger.time_ns, READ_MAX_TIME_NS), "the trigger's time");
    require(decoder, is_within(profile->history.resolution_ns, HISTORY_COARSEST_NS),
            "the resolution of time");
}

static void take_process(struct decoder *decoder)
{
    struct profile_process *process =
        VEC_PUSH(&decoder->profile->processes, (struct profile_process){0});
    take_record(decoder, process_fields, process);
    require(decoder,
            is_within(process->first_seen_ns, READ_MAX_TIME_NS) &&
                is_within(process->last_seen_ns, READ_MAX_TIME_NS) &&
                is_within(process->exit_lag_ns, READ_MAX_TIME_NS),
            "a process's time");
}

static void take_thread(struct decoder *decoder)
{
    struct profile_thread *thread =
        VEC_PUSH(&decoder->profile->threads, (struct profile_thread){0});
    take_record(decoder, thread_fields, thread);
    require(decoder, is_index_or_none(thread->process, decoder->profile->processes.count),
            "a thread's process");
    struct timeline *timeline = &thread->timeline;
    timeline->bucket_ns = MAX(timeline->bucket_ns, 0);
    require(decoder, timeline->bucket_ns <= MAX_BUCKET, "a timeline");
    for (int series = 0; series < TIMELINE_SERIES_COUNT; series++) {
        const pb_numbers *list = &decoder->lists[series];
        if (!list->count ||
            !require(decoder, list->count == TIMELINE_BUCKETS && timeline->bucket_ns, "a timeline"))
            continue;
        timeline->series[series] = mem_alloc(TIMELINE_BUCKETS, sizeof(int64_t));
        for (int i = 0; i < TIMELINE_BUCKETS; i++) {
            require(decoder, list->items[i] / 2 <= MAX_BUCKET, "an amount in a timeline");
            timeline->series[series][i] = pb_unzigzag(list->items[i]);
        }
    }
}

static void take_location(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct profile_location *location =
        VEC_PUSH(&profile->catalog->locations, (struct profile_location){0});
    take_record(decoder, location_fields, location);
    require(decoder, is_index_or_none(location->module, profile->catalog->modules.count),
            "a location's module");
    /* Locations may share frames, which must not multiply the work without bound. */
    decoder->frames += location->frame_count;
    require(decoder,
            (uint64_t)location->first_frame + location->frame_count <=
                    profile->catalog->frames.count &&
                decoder->frames <= READ_MAX_FRAMES,
            "a location's frame");
}

/** Give @stack the list of the record that was just taken. */
static void take_locations(struct decoder *decoder, struct profile_stack *stack)
{
    struct profile *profile = decoder->profile;
    stack->first_location = profile->stack_locations.count;
    VEC_RESERVE(&profile->stack_locations, decoder->lists[0].count);
    VEC_FOREACH (location, &decoder->lists[0]) {
        if (!require(decoder, *location < profile->catalog->locations.count, "a stack's location"))
            return;
        VEC_PUSH(&profile->stack_locations, *location);
        stack->depth++;
    }
    pb_check(&decoder->record,
             read_check_stack(profile, profile->stack_locations.items + stack->first_location,
                              stack->depth, &decoder->frames));
}

static void take_stack(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct profile_stack *stack = VEC_PUSH(&profile->stacks, (struct profile_stack){0});
    take_record(decoder, stack_fields, stack);
    require(decoder, stack->thread < profile->threads.count, "a stack's thread");
    require(decoder, stack->samples >= 0 && stack->samples <= MAX_SAMPLES, "a count of samples");
    take_locations(decoder, stack);
}

static void take_wait(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct profile_wait_total *total = VEC_PUSH(&profile->waits, (struct profile_wait_total){0});
    take_record(decoder, wait_fields, total);
    require(decoder, total->stack < profile->stacks.count, "a wait's stack");
    require(decoder, total->wall_ns >= 0, "a wait's time");
    take_locations(decoder, &total->owner_stack);
}

static void take_deadlock(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct profile_deadlock *deadlock = VEC_PUSH(&profile->deadlocks, (struct profile_deadlock){0});
    take_record(decoder, deadlock_fields, deadlock);
    require(decoder, is_index_or_none(deadlock->process, profile->processes.count),
            "a deadlock's process");
    VEC_FOREACH (thread, &decoder->lists[0]) {
        require(decoder, *thread < profile->threads.count, "a deadlock's thread");
        VEC_PUSH(&deadlock->threads, *thread);
    }
}

static void take_goroutines(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    size_t locations = profile->catalog->locations.count;
    struct profile_goroutines group = {0};
    take_record(decoder, goroutine_fields, &group);
    require(decoder, group.process < profile->processes.count, "the goroutines' process");
    require(decoder, group.count > 0 && group.count <= UINT32_MAX, "a count of goroutines");
    require(decoder, is_within(group.waited_ns, INT64_MAX), "a goroutine's wait");
    require(decoder, is_index_or_none(group.created_by, locations), "a goroutine's creator");
    VEC_FOREACH (location, &decoder->lists[0]) {
        if (require(decoder, *location < locations, "a goroutine's location"))
            VEC_PUSH(&group.locations, *location);
    }
    pb_check(&decoder->record, read_check_stack(profile, group.locations.items,
                                                group.locations.count, &decoder->frames));
    VEC_PUSH(&profile->goroutines, group);
}

static void take_sample(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct timed_sample *sample = VEC_PUSH(&profile->history.samples, (struct timed_sample){0});
    take_record(decoder, sample_fields, sample);
    require(decoder, sample->stack < profile->stacks.count, "a sample's stack");
    require(decoder, sample->start_ns >= 0 && sample->length_ns > 0, "a sample's time");
    bool is_sound = sample->count >= 0 && is_within(sample->system_ns, INT64_MAX);
    for (int weight = 0; weight < WEIGHT_COUNT; weight++)
        is_sound &= is_within(sample->weights[weight], INT64_MAX);
    require(decoder, is_sound, "a sample's weight");
}

static void take_gap(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    struct profile_gap gap = {0}, last = {0};
    take_record(decoder, gap_fields, &gap);
    if (profile->gaps.count)
        last = profile->gaps.items[profile->gaps.count - 1];
    if (require(decoder, gap.at_ns >= last.at_ns && gap.length_ns > 0, "a gap"))
        profile_add_gap(profile, gap.at_ns, gap.length_ns);
}

/** Call once all is read, since nothing makes a file have its header first, or only once. */
static void check_times(struct decoder *decoder)
{
    struct profile *profile = decoder->profile;
    if (decoder->record.input->error)
        return;
    history_clip(&profile->history, profile->duration_ns);
    require(decoder,
            !profile->history.samples.count ||
                (history_is_known(&profile->history) && profile_known(profile->duration_ns)),
            "a sample's time");
    VEC_FOREACH (gap, &profile->gaps)
        require(decoder,
                gap->at_ns <= profile->duration_ns &&
                    gap->skipped_ns <= READ_MAX_TIME_NS - profile->duration_ns,
                "a gap");
}

static void take_entry(struct decoder *decoder, uint64_t number)
{
    struct profile *profile = decoder->profile;
    switch (number) {
    case SAVED_HEADER:
        take_header(decoder);
        break;
    case SAVED_PROCESS:
        take_process(decoder);
        break;
    case SAVED_THREAD:
        take_thread(decoder);
        break;
    case SAVED_MODULE:
        take_record(decoder, module_fields,
                    VEC_PUSH(&profile->catalog->modules, (struct profile_module){0}));
        break;
    case SAVED_FRAME:
        take_record(decoder, frame_fields,
                    VEC_PUSH(&profile->catalog->frames, (struct profile_frame){0}));
        break;
    case SAVED_LOCATION:
        take_location(decoder);
        break;
    case SAVED_STACK:
        take_stack(decoder);
        break;
    case SAVED_DEADLOCK:
        take_deadlock(decoder);
        break;
    case SAVED_WARNING:
        VEC_PUSH(&profile->warnings,
                 annotation_infer(&profile->catalog->findings, decoder->record));
        break;
    case SAVED_WARNING_ANNOTATION:
        if (decoder->annotated_warnings < profile->warnings.count)
            annotate(profile, &profile->warnings.items[decoder->annotated_warnings],
                     decoder->record);
        decoder->annotated_warnings++;
        break;
    case SAVED_SAMPLE:
        take_sample(decoder);
        break;
    case SAVED_GAP:
        take_gap(decoder);
        break;
    case SAVED_WAIT:
        take_wait(decoder);
        break;
    case SAVED_GOROUTINES:
        take_goroutines(decoder);
        break;
    }
}

static void take_version(struct pb_reader *reader)
{
    struct pb_field field;
    if (!pb_next(reader, &field) || field.number != SAVED_FORMAT_VERSION)
        pb_fail(reader, "the recording has no format version");
    else if (pb_number(&field) != SAVED_VERSION)
        pb_check(&field.content, error_hint(error_new(ERROR_FAILURE,
                                                      "its format version is %" PRIu64
                                                      ", and this program reads %d",
                                                      field.value, SAVED_VERSION),
                                            "read it with a newer attach-prof"));
}

void saved_decode(struct pb_reader reader, struct profile *profile)
{
    struct decoder decoder = {.profile = profile, .record = reader};
    size_t counts[SAVED_LAST + 1] = {0};
    take_version(&reader);
    for (struct pb_field field; pb_next(&reader, &field);) {
        if (field.number > SAVED_LAST)
            continue;
        decoder.record = pb_content(&field);
        size_t limit = field.number <= SAVED_THREAD ? READ_MAX_THREADS : READ_MAX_ENTRIES;
        if (pb_check(&decoder.record,
                     read_check_limit(++counts[field.number], limit, "entries in a table")))
            take_entry(&decoder, field.number);
    }
    VEC_FOREACH (thread, &profile->threads)
        require(&decoder, is_index_or_none(thread->last_stack, profile->stacks.count),
                "a thread's last stack");
    check_times(&decoder);
    for (size_t i = 0; i < ARRAY_SIZE(decoder.lists); i++)
        VEC_FREE(&decoder.lists[i]);
}
