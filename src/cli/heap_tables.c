#include "cli/heap_tables.h"

#include <ctype.h>
#include <inttypes.h>

#include "cli/heap_wording.h"
#include "profile/unknown.h"
#include "report/title.h"
#include "util/text_stream.h"

#define MAX_NAMED_THREADS 3
/* A size has a row to itself if it has this fraction of the bytes, or of the growth. */
#define OWN_ROW_DIVISOR 20
/* A row with less than this fraction of what the first has is left out. */
#define NEGLIGIBLE_DIVISOR 1000
#define LEAST_REGION_GROWTH ((int64_t)(32 * KIB))
#define MAX_TYPE_BYTES 56
#define SIZE_CLASSES 64
#define MAX_EXACT_BYTES ((int64_t)MIB)

static void add_bytes(struct table *table, int64_t bytes)
{
    table_add(table, profile_known(bytes) ? text_bytes((double)bytes).text : "-");
}

static void add_change(struct table *table, int64_t bytes)
{
    table_add(table, heap_wording_change(bytes).text);
}

static void add_number_columns(struct table *table, const char *const *headings)
{
    for (; *headings; headings++)
        table_add_column(table, *headings, COLUMN_NUMBER);
}

#define ADD_NUMBER_COLUMNS(table, ...)                                                             \
    add_number_columns(table, (const char *[]){__VA_ARGS__, NULL})

static bool has_blocks_growth(const struct heap_subject *subject)
{
    return profile_known(subject->growth.live_bytes);
}

static const char *describe_process(const struct heap_subject *subject)
{
    if (subject->fate != SUBJECT_RUNS)
        return subject->fate == SUBJECT_EXITED ? "exited" : "called exec";
    return heap_wording_trend(subject->growth.trend)
               ?: heap_survey_allocator(&subject->survey) ?: "";
}

void heap_table_processes(struct table *table, const struct heap_group *group, size_t rows)
{
    bool has_growth = profile_known(group->subjects.items[0]->growth.duration_ns);
    table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "PROCESS", COLUMN_TEXT);
    ADD_NUMBER_COLUMNS(table, "RSS", has_growth ? "GROWTH" : NULL);
    ADD_NUMBER_COLUMNS(table, "LIVE", has_growth ? "GROWTH" : NULL);
    ADD_NUMBER_COLUMNS(table, "FREE");
    table_add_column(table, "HEAP", COLUMN_DETAIL);
    for (size_t i = 0; i < MIN(group->subjects.count, rows); i++) {
        const struct heap_subject *subject = group->subjects.items[i];
        const struct heap_survey *survey = &subject->survey;
        table_addf(table, "%d", subject->process.pid);
        AUTO_FREE char *title = title_shorten(survey->name, survey->command_line);
        table_add(table, title);
        add_bytes(table, survey->residency.total_bytes);
        if (has_growth)
            add_change(table, subject->growth.resident_bytes);
        add_bytes(table, survey->has_contents ? heap_contents_live_bytes(&survey->contents)
                                              : PROFILE_UNKNOWN);
        if (has_growth)
            add_change(table, subject->growth.live_bytes);
        add_bytes(table,
                  survey->has_contents ? survey->contents.total.free_bytes : PROFILE_UNKNOWN);
        table_add(table, describe_process(subject));
    }
}

static void add_figures(struct table *table, const struct heap_figures *figures,
                        const struct heap_figures *growth)
{
    add_bytes(table, figures->system_bytes);
    add_bytes(table, figures->in_use_bytes);
    if (growth)
        add_change(table, growth->in_use_bytes);
    add_bytes(table, figures->free_bytes);
    if (growth)
        add_change(table, growth->free_bytes);
}

static void add_threads(struct table *table, const heap_thread_list *threads, uint64_t arena)
{
    struct text_stream stream;
    FILE *out = text_stream_open(&stream);
    size_t count = 0, named = 0;
    VEC_FOREACH (thread, threads)
        count += thread->arena == arena;
    if (count > MAX_NAMED_THREADS)
        fprintf(out, "%zu: ", count);
    VEC_FOREACH (thread, threads) {
        if (thread->arena == arena && named < MAX_NAMED_THREADS)
            fprintf(out, "%s%s (%d)", named++ ? ", " : "", thread->name, thread->tid);
    }
    fputs(count > named ? ", ..." : count ? "" : "-", out);
    AUTO_FREE char *text = text_stream_close(&stream);
    table_add(table, text);
}

static int compare_arenas(const void *left, const void *right)
{
    const struct heap_arena *const *a = left, *const *b = right;
    int64_t a_growth = MAX((*a)->growth.in_use_bytes, (*a)->growth.system_bytes);
    int64_t b_growth = MAX((*b)->growth.in_use_bytes, (*b)->growth.system_bytes);
    if (a_growth != b_growth)
        return COMPARE(b_growth, a_growth);
    return COMPARE((*b)->figures.system_bytes, (*a)->figures.system_bytes) ?: COMPARE(*a, *b);
}

/** Mapped blocks are all in use. */
static struct heap_figures with_mapped(struct heap_figures figures, int64_t mapped_bytes)
{
    figures.system_bytes += mapped_bytes;
    figures.in_use_bytes += mapped_bytes;
    return figures;
}

static void add_arena_totals(struct table *table, const struct heap_subject *subject)
{
    const struct heap_contents *contents = &subject->survey.contents;
    bool has_growth = has_blocks_growth(subject);
    struct heap_figures figures = with_mapped((struct heap_figures){0}, contents->mapped_bytes);
    struct heap_figures growth = {.in_use_bytes = has_growth ? subject->growth.mapped_bytes : 0};
    if (contents->mapped_bytes || growth.in_use_bytes) {
        table_add(table, "mapped");
        add_figures(table, &figures, has_growth ? &growth : NULL);
        table_addf(table, "any: %s large block%s", text_count(contents->mapped_count).text,
                   text_plural(contents->mapped_count));
    }
    if (table_row_count(table) > 1) {
        figures = with_mapped(contents->total, contents->mapped_bytes);
        growth = with_mapped(subject->growth.figures, growth.in_use_bytes);
        table_add(table, "total");
        add_figures(table, &figures, has_growth ? &growth : NULL);
        table_add(table, "");
    }
}

void heap_table_arenas(struct table *table, const struct heap_subject *subject,
                       struct heap_table_limit limit)
{
    const struct heap_contents *contents = &subject->survey.contents;
    if (!subject->survey.has_contents)
        return;
    bool has_growth = has_blocks_growth(subject);
    table_add_column(table, "ARENA", COLUMN_TEXT);
    ADD_NUMBER_COLUMNS(table, "SYSTEM", "IN USE", has_growth ? "GROWTH" : NULL);
    ADD_NUMBER_COLUMNS(table, "FREE", has_growth ? "GROWTH" : NULL);
    table_add_column(table, "THREADS", COLUMN_DETAIL);

    AUTO_VEC VEC(const struct heap_arena *) ranked = {0};
    VEC_FOREACH (arena, &contents->arenas)
        VEC_PUSH(&ranked, arena);
    VEC_SORT(&ranked, compare_arenas);
    size_t shown = ranked.count > limit.rows ? limit.rows - !limit.is_asked_for : ranked.count;
    struct heap_arena rest = {0};
    for (size_t i = 0; i < ranked.count; i++) {
        const struct heap_arena *arena = ranked.items[i];
        if (i >= shown) {
            heap_figures_add(&rest.figures, &arena->figures);
            heap_figures_add(&rest.growth, &arena->growth);
            continue;
        }
        /* The numbers are those of malloc_info(). */
        if (arena->is_main)
            table_add(table, "main");
        else
            table_addf(table, "%td", arena - contents->arenas.items);
        add_figures(table, &arena->figures, has_growth ? &arena->growth : NULL);
        add_threads(table, &subject->survey.threads, arena->address);
    }
    if (shown < ranked.count) {
        table_addf(table, "%zu more", ranked.count - shown);
        add_figures(table, &rest.figures, has_growth ? &rest.growth : NULL);
        table_add(table, "");
    }
    add_arena_totals(table, subject);
}

static void add_to_row(struct heap_row *sum, const struct heap_row *row)
{
    sum->count += row->count;
    sum->bytes += row->bytes;
    sum->growth_count += row->growth_count;
    sum->growth_bytes += row->growth_bytes;
}

static void add_row(struct table *table, const struct heap_row *row, bool has_growth)
{
    if (has_growth) {
        add_change(table, row->growth_bytes);
        table_addf(table, "%s%s", row->growth_count > 0 ? "+" : "",
                   text_count(row->growth_count).text);
    }
    add_bytes(table, row->bytes);
    table_add(table, text_count(row->count).text);
}

static int64_t weight_of(const struct heap_row *row, bool has_growth)
{
    return has_growth ? row->growth_bytes : row->bytes;
}

/** The ranked and named @rows. Those that did not grow, or do not fit, are summed up in one. */
static void add_rows(struct table *table, const heap_row_list *rows, struct heap_table_limit limit,
                     bool has_growth, const char *unit, const char *heading)
{
    if (has_growth)
        ADD_NUMBER_COLUMNS(table, "GROWTH", unit);
    ADD_NUMBER_COLUMNS(table, "LIVE", unit);
    table_add_column(table, heading, COLUMN_TEXT);
    int64_t least = rows->count && !limit.is_asked_for
                        ? weight_of(rows->items, has_growth) / NEGLIGIBLE_DIVISOR
                        : 0;
    size_t shown = 0, most = limit.rows;
    while (shown < MIN(rows->count, most) &&
           weight_of(&rows->items[shown], has_growth) > MAX(least, 0))
        shown++;
    if (!shown)
        return;
    if (rows->count == shown + 1 && shown < most)
        shown++;
    else if (rows->count > shown && shown == most && !limit.is_asked_for)
        shown--;

    struct heap_row rest = {0};
    for (size_t i = 0; i < rows->count; i++) {
        if (i >= shown) {
            add_to_row(&rest, &rows->items[i]);
            continue;
        }
        add_row(table, &rows->items[i], has_growth);
        table_add(table, rows->items[i].name);
    }
    if (shown < rows->count) {
        table->dim = true;
        add_row(table, &rest, has_growth);
        table_add(table, "all others");
    }
}

/** Sizes from @least to `row.size`. */
struct size_class {
    struct heap_row row;
    int64_t least, sizes;
};

static void add_to_class(struct size_class *class, const struct heap_row *row)
{
    class->least = class->sizes++ ? MIN(class->least, row->size) : row->size;
    class->row.size = MAX(class->row.size, row->size);
    add_to_row(&class->row, row);
}

static char *name_size(int64_t size)
{
    return size < MAX_EXACT_BYTES ? mem_printf("%s B", text_count(size).text)
                                  : mem_strdup(text_bytes((double)size).text);
}

static void push_class(heap_row_list *rows, const struct size_class *class)
{
    AUTO_FREE char *least = name_size(class->least), *most = name_size(class->row.size);
    VEC_PUSH(rows, class->row)->name =
        class->sizes == 1
            ? TAKE(least)
            : mem_printf("%s sizes from %s to %s", text_count(class->sizes).text, least, most);
}

void heap_table_sizes(struct table *table, const struct heap_subject *subject,
                      struct heap_table_limit limit)
{
    const heap_row_list *sizes = &subject->survey.contents.sizes;
    bool has_growth = has_blocks_growth(subject);
    int64_t total = 0;
    VEC_FOREACH (row, sizes)
        total += MAX(weight_of(row, has_growth), 0);

    AUTO(heap_rows_free) heap_row_list merged = {0};
    struct size_class classes[SIZE_CLASSES] = {0};
    VEC_FOREACH (row, sizes) {
        if (limit.is_asked_for || weight_of(row, has_growth) > total / OWN_ROW_DIVISOR)
            push_class(&merged, &(struct size_class){*row, row->size, 1});
        else
            add_to_class(&classes[__builtin_clzll((uint64_t)row->size - 1)], row);
    }
    for (size_t i = 0; i < SIZE_CLASSES; i++) {
        if (classes[i].sizes)
            push_class(&merged, &classes[i]);
    }
    heap_rows_rank(&merged);
    add_rows(table, &merged, limit, has_growth, "BLOCKS", "SIZE, WITH OVERHEAD");
}

/**
 * A table would drop all the arguments of a long template, though they tell one row from the next.
 * So they lose their namespaces first, and then their end.
 */
static char *shorten_type(const char *name)
{
    if (strlen(name) <= MAX_TYPE_BYTES)
        return mem_strdup(name);
    char *text = mem_strdup(name), *arguments = strchr(text, '<'), *to = arguments;
    if (!arguments)
        return text;
    for (const char *from = arguments; *from; from++) {
        if (!text_starts_with(from, "::") || to[-1] == '>' || to[-1] == ')') {
            *to++ = *from;
            continue;
        }
        while (isalnum((unsigned char)to[-1]) || to[-1] == '_')
            to--;
        from++;
    }
    *to = '\0';
    if (to - text > MAX_TYPE_BYTES && arguments - text < MAX_TYPE_BYTES - 8)
        memcpy(text + MAX_TYPE_BYTES - 2, "..", sizeof(".."));
    return text;
}

void heap_table_types(struct table *table, const struct heap_subject *subject,
                      struct heap_table_limit limit)
{
    AUTO(heap_rows_free) heap_row_list shortened = {0};
    VEC_FOREACH (row, &subject->survey.contents.types)
        VEC_PUSH(&shortened, *row)->name = shorten_type(row->name);
    add_rows(table, &shortened, limit, has_blocks_growth(subject), "BLOCKS", "C++ TYPE");
}

void heap_table_regions(struct table *table, const struct heap_subject *subject,
                        struct heap_table_limit limit)
{
    const struct residency *residency = &subject->survey.residency;
    bool has_growth = subject->was_resurveyed;
    if (has_growth)
        ADD_NUMBER_COLUMNS(table, "GROWTH");
    ADD_NUMBER_COLUMNS(table, "RSS");
    table_add_column(table, subject->survey.has_contents ? "OUTSIDE THE HEAP" : "MAPPING",
                     COLUMN_TEXT);
    int64_t least = has_growth ? MAX(subject->growth.resident_bytes / 100, LEAST_REGION_GROWTH)
                               : residency->total_bytes / OWN_ROW_DIVISOR;
    if (limit.is_asked_for)
        least = 1;
    VEC_FOREACH (region, &residency->regions) {
        if (table_row_count(table) == limit.rows ||
            (has_growth ? region->growth_bytes : region->resident_bytes) < least)
            break;
        if (has_growth)
            add_change(table, region->growth_bytes);
        add_bytes(table, region->resident_bytes);
        if (region->name)
            table_add(table, region->name);
        else
            table_addf(table, "anonymous, %s at %#" PRIx64,
                       text_bytes((double)(region->end - region->start)).text, region->start);
    }
}
