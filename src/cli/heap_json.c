#include "cli/heap_json.h"

#include "report/json/value.h"

/** Fields of growth are left out without -d, and are null where it could not be measured. */
struct writer {
    const struct heap_subject *subject;
    bool wants_growth;
    bool knows_blocks_growth;
};

static void put(json_t *object, const char *key, int64_t value)
{
    json_object_set_new(object, key, json_known(value));
}

static void put_if(json_t *object, const char *key, bool is_known, int64_t value)
{
    put(object, key, is_known ? value : PROFILE_UNKNOWN);
}

static void put_growth(const struct writer *writer, json_t *object, const char *key, int64_t value)
{
    if (writer->wants_growth)
        put_if(object, key, writer->knows_blocks_growth, value);
}

static void put_figures(json_t *object, bool are_known, const struct heap_figures *figures)
{
    put_if(object, "system_bytes", are_known, figures->system_bytes);
    put_if(object, "in_use_bytes", are_known, figures->in_use_bytes);
    put_if(object, "free_bytes", are_known, figures->free_bytes);
    put_if(object, "unwalked_bytes", are_known, figures->unwalked_bytes);
}

static json_t *address_json(uint64_t address)
{
    return json_integer((json_int_t)address);
}

static json_t *sentences_json(sentence_list sentences)
{
    json_t *array = json_array();
    VEC_FOREACH (sentence, &sentences)
        json_array_append_new(array, json_text(*sentence));
    sentence_list_free(&sentences);
    return array;
}

static json_t *arena_json(const struct writer *writer, const struct heap_arena *arena)
{
    json_t *threads = json_array();
    VEC_FOREACH (thread, &writer->subject->survey.threads) {
        if (thread->arena == arena->address)
            json_array_append_new(threads, json_pack("{s:i, s:o}", "tid", thread->tid, "name",
                                                     json_text(thread->name)));
    }
    json_t *object =
        json_pack("{s:o, s:b}", "address", address_json(arena->address), "main", arena->is_main);
    put_figures(object, true, &arena->figures);
    put_growth(writer, object, "growth_bytes", arena->growth.in_use_bytes);
    if (writer->wants_growth) {
        json_t *growth = json_object();
        put_figures(growth, writer->knows_blocks_growth, &arena->growth);
        json_object_set_new(object, "growth", growth);
    }
    json_object_set_new(object, "threads", threads);
    return object;
}

static json_t *rows_json(const struct writer *writer, const heap_row_list *rows)
{
    json_t *array = json_array();
    VEC_FOREACH (row, rows) {
        json_t *object = json_object();
        if (row->name)
            json_object_set_new(object, "name", json_text(row->name));
        else
            put(object, "size", row->size);
        put(object, "count", row->count);
        put(object, "bytes", row->bytes);
        put_growth(writer, object, "growth_count", row->growth_count);
        put_growth(writer, object, "growth_bytes", row->growth_bytes);
        json_array_append_new(array, object);
    }
    return array;
}

static void put_contents(const struct writer *writer, json_t *object)
{
    const struct heap_survey *survey = &writer->subject->survey;
    const struct heap_contents *contents = &survey->contents;
    bool is_read = survey->has_contents;
    put_figures(object, is_read, &contents->total);
    if (!is_read)
        put(object, "system_bytes", survey->other_system_bytes);
    put_if(object, "mapped_bytes", is_read, contents->mapped_bytes);
    put_if(object, "mapped_count", is_read, contents->mapped_count);
    put_if(object, "cached_bytes", is_read, contents->cached_bytes);
    put_if(object, "live_bytes", is_read, heap_contents_live_bytes(contents));
    json_object_set_new(object, "unwalked_share",
                        is_read ? json_amount(heap_contents_unwalked_share(contents))
                                : json_null());

    json_t *arenas = is_read ? json_array() : json_null();
    for (size_t i = 0; is_read && i < contents->arenas.count; i++)
        json_array_append_new(arenas, arena_json(writer, &contents->arenas.items[i]));
    json_object_set_new(object, "arenas", arenas);
    json_object_set_new(object, "sizes",
                        is_read ? rows_json(writer, &contents->sizes) : json_null());
    json_object_set_new(object, "types",
                        is_read ? rows_json(writer, &contents->types) : json_null());
}

/** Only glibc's heap can be told from other anonymous memory. */
static void put_rss(const struct writer *writer, json_t *object, int64_t total_bytes,
                    const int64_t *kinds, int64_t swapped_bytes)
{
    json_t *by_kind = json_object();
    for (enum memory_kind kind = 0; kind < MEMORY_KINDS; kind++)
        put_if(by_kind, heap_wording_kind(kind),
               kind != MEMORY_HEAP || writer->subject->survey.has_contents, kinds[kind]);
    put(object, "rss_bytes", total_bytes);
    json_object_set_new(object, "rss_by_kind", by_kind);
    put(object, "swapped_bytes", swapped_bytes);
}

static json_t *regions_json(const struct writer *writer)
{
    json_t *array = json_array();
    VEC_FOREACH (region, &writer->subject->survey.residency.regions) {
        json_t *object =
            json_pack("{s:s, s:o, s:o}", "kind", heap_wording_kind(region->kind), "name",
                      json_text(region->name), "address", address_json(region->start));
        put(object, "rss_bytes", region->resident_bytes);
        if (writer->wants_growth)
            put_if(object, "growth_bytes", writer->subject->was_resurveyed, region->growth_bytes);
        json_array_append_new(array, object);
    }
    return array;
}

static json_t *growth_json(const struct writer *writer)
{
    const struct heap_growth *growth = &writer->subject->growth;
    json_t *object = json_object();
    put(object, "duration_ns", growth->duration_ns);
    json_object_set_new(object, "trend", json_text(heap_wording_trend(growth->trend)));
    put(object, "noise_bytes", growth->noise_bytes);
    put(object, "total_bytes", growth->total_bytes);
    put_figures(object, true, &growth->figures);
    put(object, "mapped_bytes", growth->mapped_bytes);
    put_rss(writer, object, growth->resident_bytes, growth->kinds, growth->swapped_bytes);
    return object;
}

static json_t *heap_json(const struct heap_report *report, const struct heap_subject *subject)
{
    const struct heap_survey *survey = &subject->survey;
    struct writer writer = {subject, profile_known(report->duration_ns),
                            profile_known(subject->growth.live_bytes)};
    json_t *runtimes = json_array();
    RUNTIME_FOREACH (runtime, &survey->runtimes)
        json_array_append_new(runtimes, json_text(runtime->name));
    AUTO_FREE char *verdict = heap_wording_verdict(subject);
    json_t *object = json_pack(
        "{s:i, s:o, s:o, s:o, s:o, s:o, s:o, s:o}", "pid", subject->process.pid, "name",
        json_text(survey->name), "command_line", json_text(survey->command_line), "allocator",
        json_text(heap_survey_allocator(survey)), "other_allocator",
        json_text(survey->has_glibc ? survey->other_allocator : NULL), "runtimes", runtimes,
        "summary", json_text(verdict), "warnings", sentences_json(heap_wording_warnings(subject)));
    if (writer.wants_growth) {
        json_object_set_new(object, "exited", json_boolean(subject->fate == SUBJECT_EXITED));
        put(object, "execs", subject->execs + (subject->fate == SUBJECT_CALLED_EXEC));
        put(object, "growth_bytes", subject->growth.live_bytes);
        json_object_set_new(object, "growth", growth_json(&writer));
    }
    put_contents(&writer, object);
    put_rss(&writer, object, survey->residency.total_bytes, survey->residency.bytes,
            survey->residency.swapped_bytes);
    json_object_set_new(object, "regions", regions_json(&writer));
    return object;
}

void heap_write_json(FILE *out, const struct heap_report *report)
{
    json_t *heaps = json_array();
    VEC_FOREACH (subject, &report->group->subjects)
        json_array_append_new(heaps, heap_json(report, *subject));
    json_write_document(
        out, json_pack("{s:i, s:o, s:o, s:o, s:o, s:o}", "schema_version", JSON_SCHEMA_VERSION,
                       "start_time", json_time(report->start_time_ns), "duration_ns",
                       json_known(report->duration_ns), "ended_by",
                       json_text(profile_ending_name(report->ended_by)), "heaps", heaps, "warnings",
                       sentences_json(heap_wording_left_out(report->group))));
}
