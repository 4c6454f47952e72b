/* Folded stacks, as people really save them. */
#include <ctype.h>

#include "report/labels.h"
#include "store/folded_read.h"
#include "util/text.h"

#define MAX_COUNT 1e19
#define QUOTED_BYTES 40

struct slice {
    const char *start, *end;
};

struct folded_reader {
    struct profile *profile;
    struct int_map locations; /* by the address of the interned name */
    VEC(uint32_t) stack;
    size_t frames;
    bool has_single_count; /* on some line, so this is no differential file */
};

typedef VEC(char) text_buffer;

static void append_utf8(text_buffer *out, uint32_t code)
{
    static const uint8_t leads[] = {0x00, 0xc0, 0xe0, 0xf0};
    int more = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    VEC_PUSH(out, (char)(leads[more] | code >> 6 * more));
    while (more--)
        VEC_PUSH(out, (char)(0x80 | (code >> 6 * more & 0x3f)));
}

/* Not iconv(), which loads modules and so does not work in a static binary. */
static struct error *decode_utf16(const uint8_t *bytes, size_t size, text_buffer *out)
{
    if (size % 2)
        return error_new(ERROR_FAILURE, "at byte %zu: the UTF-16 text is cut short", size);
    int high = bytes[0] == 0xff;
    for (size_t i = 0; i < size; i += 2) {
        uint32_t code = bytes[i + high] << 8 | bytes[i + !high];
        uint32_t next = i + 2 < size ? bytes[i + 2 + high] << 8 | bytes[i + 2 + !high] : 0;
        if ((code & 0xfc00) == 0xd800 && (next & 0xfc00) == 0xdc00) {
            code = 0x10000 + ((code & 0x3ff) << 10 | (next & 0x3ff));
            i += 2;
        }
        append_utf8(out, code);
    }
    return NULL;
}

static bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(slice.end - slice.start) >= length && memcmp(slice.start, prefix, length) == 0;
}

static struct slice trim(struct slice slice)
{
    while (slice.start < slice.end && isspace((unsigned char)*slice.start))
        slice.start++;
    while (slice.start < slice.end && isspace((unsigned char)slice.end[-1]))
        slice.end--;
    return slice;
}

/** Cut the last word off the trimmed @line. */
static struct slice take_last_word(struct slice *line)
{
    struct slice word = {line->end, line->end};
    while (word.start > line->start && !isspace((unsigned char)word.start[-1]))
        word.start--;
    *line = trim((struct slice){line->start, word.start});
    return word;
}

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
        VEC_PUSH(&reader->stack, locate_name(reader, name));
    }
    TRY(read_check_limit(profile->catalog->locations.count, READ_MAX_ENTRIES, "functions"));
    TRY(read_check_stack(profile, reader->stack.items, reader->stack.count, &reader->frames));
    static const struct finding marked = {.kind = FINDING_STACK_MARKED};
    uint32_t stack = profile_find_stack(profile, 0, reader->stack.items, reader->stack.count,
                                        is_truncated ? &marked : NULL);
    profile->stacks.items[stack].samples += count;
    return NULL;
}

static struct error *read_line(struct folded_reader *reader, struct slice line)
{
    /* Files that were joined with cat have a byte order mark at the start of each part. */
    if (slice_starts_with(line, "\xef\xbb\xbf"))
        line.start += 3;
    line = trim(line);
    if (line.start == line.end || *line.start == '#')
        return NULL;
    if (memchr(line.start, '\0', line.end - line.start))
        return error_new(ERROR_FAILURE, "it holds a NUL byte");

    double count, earlier_count;
    struct slice word = take_last_word(&line);
    if (!parse_count(word, &count))
        return error_new(ERROR_FAILURE, "it ends in \"%.*s\", not in a count from 0 to %g",
                         (int)MIN(word.end - word.start, QUOTED_BYTES), word.start, MAX_COUNT);
    if (line.start == line.end)
        return error_new(ERROR_FAILURE, "there is a count but no stack");
    struct slice rest = line;
    if (!reader->has_single_count)
        reader->has_single_count =
            !parse_count(take_last_word(&rest), &earlier_count) || rest.start == rest.end;
    return add_stack(reader, line, count);
}

static struct error *read_lines(struct folded_reader *reader, struct slice text)
{
    if (!text.start || text.start == text.end)
        return error_new(ERROR_FAILURE, "it is empty");
    size_t number = 1;
    char ending = memchr(text.start, '\n', text.end - text.start) ? '\n' : '\r';
    for (const char *start = text.start; start < text.end; number++) {
        const char *end = memchr(start, ending, text.end - start) ?: text.end;
        struct error *error = read_line(reader, (struct slice){start, end});
        if (error)
            return error_context(error, "line %zu", number);
        start = end + (end < text.end);
    }
    if (!reader->profile->stacks.count)
        return error_new(ERROR_FAILURE, "it holds no stacks");
    if (!reader->has_single_count)
        return error_hint(
            error_new(ERROR_FAILURE, "every line has two counts: this is a differential file"),
            "give the two files that it was made from to attach-prof diff");
    return NULL;
}

struct error *folded_read(const char *bytes, size_t size, struct loaded_profile *loaded)
{
    struct slice text = {bytes, bytes + size};
    AUTO_VEC text_buffer decoded = {0};
    if (slice_starts_with(text, "\xff\xfe") || slice_starts_with(text, "\xfe\xff")) {
        TRY(decode_utf16((const uint8_t *)bytes, size, &decoded));
        text = (struct slice){decoded.items, decoded.items + decoded.count};
    }
    struct folded_reader reader = {.profile = loaded->profile};
    profile_add_thread(reader.profile, PROFILE_NONE);
    struct error *error = read_lines(&reader, text);
    int_map_free(&reader.locations);
    VEC_FREE(&reader.stack);
    return error;
}
