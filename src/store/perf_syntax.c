#include "store/perf_syntax.h"

#include <ctype.h>

#include "store/input.h"
#include "util/clock.h"

#define MAX_NAME_BYTES 64      /* of a thread; the kernel's own have 15 */
#define MAX_HEADING_BYTES 1024 /* up to the end of the event */

/* perf pads numbers on the left, which is all that tells some apart. These include one space. */
#define ID_WIDTH 6
#define PERIOD_WIDTH 11
#define ADDRESS_WIDTH 17

bool perf_number_parse(struct slice word, int64_t *number_ret)
{
    int64_t number = 0;
    for (const char *at = word.start; at < word.end; at++) {
        if (!isdigit((unsigned char)*at) || __builtin_mul_overflow(number, 10, &number) ||
            __builtin_add_overflow(number, *at - '0', &number))
            return false;
    }
    *number_ret = number;
    return word.start < word.end;
}

static bool parse_hex(struct slice word, uint64_t *number_ret)
{
    if (!slice_length(word) || slice_length(word) > 16)
        return false;
    *number_ret = 0;
    for (const char *at = word.start; at < word.end; at++) {
        if (!isdigit((unsigned char)*at) && (*at < 'a' || *at > 'f'))
            return false;
        *number_ret = *number_ret << 4 | (*at <= '9' ? *at - '0' : *at - 'a' + 10);
    }
    return true;
}

/** Cut @word at its last @separator, and leave it with what is before that. */
static bool split(struct slice *word, char separator, struct slice *after_ret)
{
    const char *at = memrchr(word->start, separator, slice_length(*word));
    if (!at)
        return false;
    *after_ret = (struct slice){at + 1, word->end};
    word->end = at;
    return true;
}

bool perf_time_parse(struct slice word, int64_t *ns_ret)
{
    struct slice decimals;
    int64_t seconds, fraction;
    if (!split(&word, '.', &decimals) || slice_length(decimals) < 6 || slice_length(decimals) > 9 ||
        !perf_number_parse(word, &seconds) || !perf_number_parse(decimals, &fraction) ||
        seconds >= READ_MAX_TIME_NS / NS_PER_S / 2)
        return false;
    for (size_t digits = slice_length(decimals); digits < 9; digits++)
        fraction *= 10;
    *ns_ret = seconds * NS_PER_S + fraction;
    return true;
}

static bool parse_id(struct slice word, int64_t *id_ret)
{
    *id_ret = PROFILE_UNKNOWN;
    return slice_is(word, "-1") || (perf_number_parse(word, id_ret) && *id_ret <= INT32_MAX);
}

static bool consists_of(struct slice word, const char *characters)
{
    for (const char *at = word.start; at < word.end; at++) {
        if (!*at || !strchr(characters, *at))
            return false;
    }
    return word.start < word.end;
}

/** A word of a heading, with its padding and what follows it. */
struct cursor {
    struct slice word, rest;
    size_t width;
};

static struct cursor next_word(struct slice rest)
{
    const char *start = rest.start;
    struct slice word = slice_take_word(&rest);
    return (struct cursor){word, rest, word.end - start};
}

static bool is_cpu(struct slice word)
{
    return slice_skip(&word, "[") && slice_drop(&word, "]") && consists_of(word, "-0123456789");
}

static bool is_time(struct slice word, int64_t *ns_ret)
{
    return slice_drop(&word, ":") && perf_time_parse(word, ns_ret);
}

static bool is_event(struct slice word)
{
    return slice_drop(&word, ":") && slice_length(word) && !consists_of(word, "0123456789.") &&
           !slice_starts_with(word, "PERF_RECORD_");
}

/** At the start of the @line no space sets a word off. */
static size_t padded_width(struct cursor at, const char *line)
{
    return at.width + (at.word.end - at.width == line);
}

static bool is_padded_address(struct cursor at, const char *line)
{
    uint64_t address;
    return padded_width(at, line) >= ADDRESS_WIDTH && parse_hex(at.word, &address);
}

/** Before a CPU or a time, any number is an id. Elsewhere it may end the name, or be the period. */
static bool stands_as_id(struct cursor at, const char *line)
{
    struct slice following = next_word(at.rest).word;
    int64_t time_ns;
    size_t width = padded_width(at, line);
    return (width >= ID_WIDTH && width < PERIOD_WIDTH) || is_cpu(following) ||
           is_time(following, &time_ns);
}

static bool take_ids(struct cursor at, const char *line, struct perf_heading *heading)
{
    struct slice first = at.word, second;
    int64_t pid = PROFILE_UNKNOWN, tid;
    if (split(&first, '/', &second) ? !parse_id(first, &pid) || !parse_id(second, &tid)
                                    : !parse_id(first, &tid) || !stands_as_id(at, line))
        return false;
    heading->pid = pid;
    heading->tid = tid;
    return heading->has_id = true;
}

static bool take_period(struct cursor at, const char *line, struct perf_heading *heading)
{
    int64_t period;
    if (!perf_number_parse(at.word, &period))
        return false;
    struct cursor next = next_word(at.rest);
    bool is_padded = padded_width(at, line) >= PERIOD_WIDTH;
    bool fits = is_event(next.word)       ? is_padded || profile_known(heading->time_ns)
                : slice_length(next.word) ? is_padded && is_padded_address(next, line)
                                          : is_padded && !is_padded_address(at, line);
    if (fits)
        heading->period = period;
    return fits;
}

/** Read what follows the first @name_length bytes of @line. Returns how well it fits. */
static int parse_fields(struct slice line, size_t name_length, struct perf_heading *heading)
{
    const int64_t unknown = PROFILE_UNKNOWN;
    struct slice none = {line.end, line.end};
    *heading =
        (struct perf_heading){slice_trim((struct slice){line.start, line.start + name_length}),
                              false,
                              unknown,
                              unknown,
                              unknown,
                              unknown,
                              none,
                              none,
                              none};
    struct cursor at = next_word((struct slice){line.start + name_length, line.end});
    int score = 0;
    if (take_ids(at, line.start, heading)) {
        score += 2;
        at = next_word(at.rest);
    }
    if (is_cpu(at.word)) {
        score++;
        at = next_word(at.rest);
    }
    if (score && consists_of(at.word, "KUHGgMESp")) /* -F +misc */
        at = next_word(at.rest);
    struct cursor clock = next_word(at.rest); /* -F +tod, in a time zone that it does not name */
    if (slice_length(at.word) == strlen("2026-03-01") && at.word.start[4] == '-' &&
        consists_of(clock.word, "0123456789:."))
        at = next_word(clock.rest);
    if (is_time(at.word, &heading->time_ns)) {
        score += 8;
        at = next_word(at.rest);
    }
    if (take_period(at, line.start, heading)) {
        score += 2;
        at = next_word(at.rest);
    }
    if (is_event(at.word)) {
        score += 2;
        heading->event = (struct slice){at.word.start, at.word.end - 1};
        at = next_word(at.rest);
    }
    heading->rest.start = at.word.end - at.width;
    return score + (!slice_length(at.word) || is_padded_address(at, line.start));
}

/** The address of the data or a tracepoint's arguments may come first. */
static struct slice find_frame(struct slice rest, const char *line)
{
    struct slice frame = {rest.end, rest.end};
    for (struct cursor at = next_word(rest); slice_length(at.word); at = next_word(at.rest)) {
        if (is_padded_address(at, line))
            frame.start = at.word.start;
    }
    struct perf_frame parsed;
    bool has_lost_padding = !slice_length(frame) && perf_frame_parse(rest, &parsed) &&
                            (slice_length(parsed.module) || parsed.is_unmapped);
    return has_lost_padding ? rest : frame;
}

struct perf_heading perf_heading_parse(struct slice line)
{
    struct slice start = {line.start, line.start + MIN(slice_length(line), MAX_HEADING_BYTES)};
    struct perf_heading best, other;
    int best_score = parse_fields(start, 0, &best);
    const char *name = slice_trim(start).start;
    for (struct cursor at = next_word(start);
         slice_length(at.word) && at.word.end - name <= MAX_NAME_BYTES; at = next_word(at.rest)) {
        int score = parse_fields(start, at.word.end - line.start, &other);
        /* A name is padded like an address, and may be "cc1" or "dd". */
        bool is_address = is_padded_address(at, line.start);
        if (score > best_score || (score == best_score && !is_address)) {
            best = other;
            best_score = score;
        }
        if (is_address && (at.word.start != name || slice_length(at.word) > 5) && score <= 1)
            break;
    }
    best.rest.end = line.end;
    best.frame = find_frame(best.rest, line.start);
    return best;
}

/** Take a "+0x1f" off the end of @text. */
static bool drop_offset(struct slice *text)
{
    struct slice before = *text, offset;
    uint64_t number;
    if (!split(&before, '+', &offset) || !slice_skip(&offset, "0x") || !parse_hex(offset, &number))
        return false;
    *text = before;
    return true;
}

/** Take the module off @text. Functions and paths may both hold spaces and parentheses. */
static struct slice take_module(struct slice *text)
{
    const char *close = memrchr(text->start, ')', slice_length(*text));
    for (const char *open = close;
         open && (open = memrchr(text->start, '(', open - text->start));) {
        if (open == text->start || !isspace((unsigned char)open[-1]))
            continue;
        struct slice before = {text->start, open - 1}, tail = before;
        tail.start = tail.end - MIN(slice_length(tail), strlen("+0x") + 16);
        if (open[1] == '/' || open[1] == '[' || drop_offset(&tail) ||
            slice_drop(&tail, "[unknown]")) {
            *text = before;
            return (struct slice){open + 1, close};
        }
    }
    return (struct slice){text->end, text->end};
}

bool perf_frame_parse(struct slice line, struct perf_frame *frame_ret)
{
    struct perf_frame frame = {.file = {line.end, line.end}, .line = PROFILE_UNKNOWN};
    if (!parse_hex(slice_take_word(&line), &frame.address))
        return false;
    frame.is_inlined = slice_drop(&line, " (inlined)");
    bool lacks_module = frame.is_inlined || slice_drop(&line, " ()");
    frame.module = lacks_module ? frame.file : take_module(&line);
    drop_offset(&frame.module);
    slice_drop(&frame.module, " (deleted)");
    frame.is_unmapped = slice_drop(&frame.module, "[unknown]");
    frame.function = slice_trim(line);
    frame.has_symbol = slice_length(frame.function) > 0;
    drop_offset(&frame.function);
    if (slice_is(frame.function, "[unknown]"))
        frame.function.end = frame.function.start;
    *frame_ret = frame;
    return true;
}

void perf_frame_add_source(struct perf_frame *frame, struct slice line)
{
    struct slice number;
    int64_t value;
    frame->is_inlined |= slice_drop(&line, " (inlined)");
    if (slice_skip(&line, "  ") && split(&line, ':', &number) &&
        perf_number_parse(number, &value) && value > 0 && !slice_is(line, "??")) {
        frame->file = line;
        frame->line = value;
    }
}
