/* Folded stacks, as people really save them. */
#include "store/folded_read.h"

#include "report/labels.h"
#include "util/text.h"

#define MAX_COUNT 1e30 /* of a line, and of all together */

struct folded_reader {
    struct profile *profile;
    struct int_map locations; /* by the address of the interned name */
    VEC(uint32_t) stack;
    size_t frames;
    double total;
    bool has_single_count; /* on some line, so this is no differential file */
    bool has_narrow_gap;   /* some line lacks FOLDED_WIDE_GAP */
};

static bool parse_count(struct slice word, double *count_ret)
{
    char text[400], *end;
    size_t length = word.end - word.start;
    if (!length || length >= sizeof(text))
        return false;
    memcpy(text, word.start, length);
    text[length] = '\0';
    *count_ret = strtod(text, &end);
    return !*end && *text != '-' && strspn(text, "0123456789.eE+-") == length &&
           *count_ret <= MAX_COUNT;
}

static void add_location(struct catalog *catalog, const char *name)
{
    struct profile_location location = {.module = PROFILE_NONE};
    size_t length = strlen(name), mark = strlen(LABEL_KERNEL_MARK);
    if (length > mark && text_ends_with(name, LABEL_KERNEL_MARK)) {
        name = string_pool_add_bytes(&catalog->strings, name, length - mark);
        /* Such a file has no other module. */
        if (!catalog->modules.count)
            catalog_add_module(catalog, &(struct profile_module){.path = CATALOG_KERNEL_PATH});
        location = (struct profile_location){.module = 0, .language = LANGUAGE_KERNEL};
    }
    struct profile_frame frame = {*name ? name : NULL, NULL, PROFILE_UNKNOWN, false};
    VEC_PUSH(&catalog->locations, location);
    catalog_name_location(catalog, catalog->locations.count - 1, &frame, 1);
}

static uint32_t locate_name(struct folded_reader *reader, struct slice name)
{
    struct profile *profile = reader->profile;
    const char *function =
        string_pool_add_bytes(&profile->catalog->strings, name.start, name.end - name.start);
    uint64_t location = profile->catalog->locations.count;
    if (!int_map_get(&reader->locations, (uintptr_t)function, &location)) {
        add_location(profile->catalog, function);
        int_map_put(&reader->locations, (uintptr_t)function, location);
    }
    return location;
}

static struct error *add_stack(struct folded_reader *reader, struct slice names, double count)
{
    static const char truncated[] = "[truncated];";
    struct profile *profile = reader->profile;
    bool is_truncated = slice_starts_with(names, truncated);
    names.start += is_truncated ? strlen(truncated) : 0;

    reader->stack.count = 0;
    for (const char *separator = names.end; separator && reader->stack.count <= READ_MAX_DEPTH;) {
        const char *end = separator;
        separator = memrchr(names.start, ';', end - names.start);
        struct slice name = {separator ? separator + 1 : names.start, end};
        TRY(read_check_name(slice_length(name)));
        VEC_PUSH(&reader->stack, locate_name(reader, name));
    }
    TRY(read_check_limit(profile->catalog->locations.count, READ_MAX_ENTRIES, "functions"));
    static const struct finding marked = {.kind = FINDING_STACK_MARKED};
    size_t known = profile->stacks.count;
    uint32_t stack = profile_find_stack(profile, 0, reader->stack.items, reader->stack.count,
                                        is_truncated ? &marked : NULL);
    profile->stacks.items[stack].samples += count;
    reader->total += count;
    if (reader->total > MAX_COUNT)
        return error_new(ERROR_FAILURE, "the counts add up to more than %g", MAX_COUNT);
    return stack < known ? NULL
                         : read_check_stack(profile, reader->stack.items, reader->stack.count,
                                            &reader->frames);
}

bool folded_ends_in_count(struct slice names)
{
    double count;
    return parse_count(slice_take_last_word(&names), &count) && slice_length(names);
}

static struct error *read_line(struct folded_reader *reader, struct slice line)
{
    line = slice_trim(line);
    if (*line.start == '#')
        return NULL;
    if (memchr(line.start, '\0', slice_length(line)))
        return error_new(ERROR_FAILURE, "it holds a NUL byte");

    double count;
    struct slice word = slice_take_last_word(&line);
    if (!parse_count(word, &count))
        return error_new(ERROR_FAILURE, "it ends in \"%.*s\", not in a count from 0 to %g",
                         SLICE_QUOTED(word), MAX_COUNT);
    if (!slice_length(line))
        return error_new(ERROR_FAILURE, "there is a count but no stack");
    reader->has_single_count = reader->has_single_count || !folded_ends_in_count(line);
    reader->has_narrow_gap |= !slice_is((struct slice){line.end, word.start}, FOLDED_WIDE_GAP);
    return add_stack(reader, line, count);
}

static struct error *read_lines(struct folded_reader *reader, struct slice text)
{
    struct lines lines = lines_of(text);
    for (struct slice line; lines_next(&lines, &line);) {
        struct error *error = read_line(reader, line);
        if (error)
            return error_context(error, "line %zu", lines.number);
    }
    if (!reader->profile->stacks.count)
        return error_new(ERROR_FAILURE, "it holds no stacks");
    if (!reader->has_single_count && reader->has_narrow_gap)
        return error_hint(
            error_new(ERROR_FAILURE, "every line has two counts: this is a differential file"),
            "give the two files that it was made from to attach-prof diff; or, if the first count "
            "belongs to the name, put two spaces before the second");
    return NULL;
}

struct error *folded_read(struct slice text, struct profile *profile)
{
    struct folded_reader reader = {.profile = profile};
    profile_add_thread(profile, PROFILE_NONE);
    struct error *error = read_lines(&reader, text);
    int_map_free(&reader.locations);
    VEC_FREE(&reader.stack);
    return error;
}
