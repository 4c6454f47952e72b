#include "store/perf_samples.h"

#include <ctype.h>

#include "store/input.h"

#define MAX_PREAMBLE_LINES 100000 /* of comments and warnings before the first sample */

enum {
    HAS_ID = 1,
    HAS_TIME = 2,
    HAS_EVENT = 4,
};

static unsigned layout_of(const struct perf_heading *heading)
{
    return (heading->has_id ? HAS_ID : 0) | (profile_known(heading->time_ns) ? HAS_TIME : 0) |
           (slice_length(heading->event) ? HAS_EVENT : 0);
}

/** A thread's name may start with # too. */
static bool is_comment(struct slice line)
{
    return *line.start == '#' && !profile_known(perf_heading_parse(line).time_ns);
}

/** What perf says on standard error, which `&>` puts among the samples. */
static bool is_warning(struct slice line)
{
    static const char *const starts[] = {
        "Warning:", "Processed ", "Check IO/CPU overload", "Failed to open ", "no symbols found",
        "BFD: ",    "addr2line",  "[ perf record: "};
    for (size_t i = 0; i < ARRAY_SIZE(starts); i++) {
        if (slice_starts_with(line, starts[i]))
            return !profile_known(perf_heading_parse(line).time_ns);
    }
    return false;
}

/** --show-task-events and its like add these. */
static bool is_other_record(struct slice line)
{
    static const char mark[] = "PERF_RECORD_";
    const char *at = memmem(line.start, MIN(slice_length(line), 200), mark, strlen(mark));
    return at && (at == line.start || at[-1] == ' ');
}

/** A line of a call chain starts with a tab, unless an editor has made spaces of that. */
static bool is_chain_line(struct slice line)
{
    struct perf_frame frame;
    if (*line.start == '\t')
        return true;
    return slice_starts_with(line, "    ") && perf_frame_parse(line, &frame) &&
           !(layout_of((struct perf_heading[]){perf_heading_parse(line)}) & (HAS_TIME | HAS_EVENT));
}

static bool next_content(struct lines *lines, struct slice *line_ret)
{
    while (lines_next(lines, line_ret) && lines->number < MAX_PREAMBLE_LINES) {
        if (!is_comment(*line_ret) && !is_warning(*line_ret) && !is_other_record(*line_ret))
            return true;
    }
    return false;
}

bool perf_samples_recognize(struct slice text)
{
    struct lines lines = lines_of(text);
    struct slice first, second;
    if (!next_content(&lines, &first) || slice_length(first) > READ_MAX_NAME_BYTES)
        return false;
    struct perf_frame frame;
    bool ends_in_digit = isdigit((unsigned char)first.end[-1]);
    if (*first.start == '\t')
        return perf_frame_parse(first, &frame) &&
               (slice_starts_with(first, "\t ") || !ends_in_digit);
    if (lines_next(&lines, &second) && *second.start == '\t' && perf_frame_parse(second, &frame) &&
        (slice_starts_with(second, "\t ") || slice_starts_with(second, "\tffff") ||
         slice_length(frame.module)))
        return true;
    struct perf_heading heading = perf_heading_parse(first);
    if (profile_known(heading.time_ns))
        return true;
    /* "add 12" may be a frame, or a stack and its count. */
    bool has_frame = perf_frame_parse(heading.frame, &frame) &&
                     !perf_number_parse(frame.function, &(int64_t){0});
    return (*first.start == ' ' || !ends_in_digit) &&
           (has_frame || layout_of(&heading) == (HAS_ID | HAS_EVENT));
}

struct perf_samples perf_samples_of(struct slice text, bool skips_frames)
{
    struct perf_samples samples = {lines_of(text), skips_frames, .host = {text.end, text.end},
                                   .epoch_ns = PROFILE_UNKNOWN};
    VEC_RESERVE(&samples.sample.frames, 1);
    struct lines ahead = samples.lines;
    struct slice first;
    if (next_content(&ahead, &first) && *first.start != '\t')
        samples.layout = layout_of((struct perf_heading[]){perf_heading_parse(first)});
    return samples;
}

void perf_samples_free(struct perf_samples *samples)
{
    VEC_FREE(&samples->sample.frames);
}

/** "2026-03-01 04:12:09.394865 = 1772338329.394865 (TOD) = 905.161926735 (monotonic)" */
static void take_reference_time(struct perf_samples *samples, struct slice line)
{
    struct slice words[7];
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = slice_take_word(&line);
    int64_t day_ns, clock_ns;
    if (perf_time_parse(words[3], &day_ns) && perf_time_parse(words[6], &clock_ns))
        samples->epoch_ns = day_ns - clock_ns;
}

static void take_comment(struct perf_samples *samples, struct slice line)
{
    if (slice_skip(&line, "# hostname : "))
        samples->host = line;
    else if (slice_skip(&line, "# reference time: "))
        take_reference_time(samples, line);
    else if (slice_skip(&line, "# event : name = "))
        samples->announced_events += !slice_starts_with(line, "dummy");
}

static void take_other_record(struct perf_samples *samples, struct slice line)
{
    int64_t count;
    if (perf_number_parse(slice_take_last_word(&line), &count) &&
        slice_drop(&line, "PERF_RECORD_LOST lost"))
        profile_accumulate(&samples->lost_samples, count);
}

/** Like lines_next(). A last line without an ending is whole only if it ends with its module. */
static bool next_whole_line(struct perf_samples *samples, struct lines *lines,
                            struct slice *line_ret)
{
    if (!lines_next(lines, line_ret))
        return false;
    struct perf_frame frame;
    if (!lines->is_unended ||
        (line_ret->end[-1] == ')' &&
         perf_frame_parse(
             is_chain_line(*line_ret) ? *line_ret : perf_heading_parse(*line_ret).frame, &frame) &&
         (slice_length(frame.module) || frame.is_unmapped)))
        return true;
    samples->is_cut = true;
    return false;
}

/** Without any of the fields that make up a layout, it takes a frame or a chain to show one. */
static bool is_heading(const struct perf_samples *samples, struct slice line,
                       const struct perf_heading *heading)
{
    if (samples->layout)
        return (layout_of(heading) & samples->layout) == samples->layout;
    return slice_length(heading->frame) || *line.start != ' ' || profile_known(heading->period);
}

/** Source lines and their text, registers and instructions stand a little to the right. */
static bool is_detail(struct slice line)
{
    size_t indent = slice_trim(line).start - line.start;
    return *line.start == '|' || (*line.start == ' ' && indent <= 2);
}

static struct error *add_frame(struct perf_samples *samples, struct slice line)
{
    struct perf_sample *sample = &samples->sample;
    struct perf_frame frame;
    if (samples->skips_frames)
        return NULL;
    if (!perf_frame_parse(line, &frame))
        return error_new(ERROR_FAILURE, "\"%.*s\" is no frame", SLICE_QUOTED(slice_trim(line)));
    VEC_PUSH(&sample->frames, frame);
    return read_check_limit(sample->frames.count, READ_MAX_DEPTH, "frames in one stack");
}

/** A tracepoint's arguments may hold any text, such as what write() was given. */
static bool continues_arguments(const struct perf_samples *samples, struct slice line)
{
    const struct perf_sample *sample = &samples->sample;
    struct perf_frame frame;
    bool is_frame =
        slice_length(line) > 16 && is_chain_line(line) && perf_frame_parse(line, &frame);
    return samples->layout & HAS_TIME && !sample->has_chain && slice_length(sample->heading.rest) &&
           !slice_length(sample->heading.frame) && !is_frame &&
           !profile_known(perf_heading_parse(line).time_ns);
}

/** Take the lines that belong to the heading before them. */
static struct error *take_body(struct perf_samples *samples)
{
    struct perf_sample *sample = &samples->sample;
    struct lines ahead = samples->lines;
    for (struct slice line; next_whole_line(samples, &ahead, &line); samples->lines = ahead) {
        if (continues_arguments(samples, line))
            continue;
        bool is_flat = slice_length(sample->heading.frame) && !sample->has_chain;
        if (ahead.follows_gap && (sample->has_chain || *line.start != '\t'))
            break;
        if (*line.start == '\t' || (!is_flat && is_chain_line(line))) {
            samples->lines = ahead;
            sample->frames.count *= sample->has_chain; /* that of the heading was the data's */
            sample->has_chain = true;
            TRY(add_frame(samples, line));
        } else if (!is_detail(line) ||
                   is_heading(samples, line, (struct perf_heading[]){perf_heading_parse(line)})) {
            return NULL;
        } else if (sample->frames.count) {
            perf_frame_add_source(&sample->frames.items[sample->frames.count - 1], line);
        }
    }
    /* Only call chains are followed by an empty line, even those without a frame. */
    sample->is_unended = sample->has_chain && !ahead.follows_gap;
    sample->has_chain |= ahead.follows_gap && !slice_length(sample->heading.frame);
    return NULL;
}

static struct error *take_sample(struct perf_samples *samples, struct slice line)
{
    struct perf_sample *sample = &samples->sample;
    bool is_bare_chain = *line.start == '\t';
    sample->heading = perf_heading_parse(is_bare_chain ? (struct slice){line.end, line.end} : line);
    if (is_bare_chain ? samples->layout : !is_heading(samples, line, &sample->heading))
        return error_new(ERROR_FAILURE, "\"%.*s\" does not begin a sample as the first one does",
                         SLICE_QUOTED(slice_trim(line)));
    sample->frames.count = 0;
    sample->line = samples->lines.number;
    sample->has_chain = is_bare_chain;
    sample->is_unended = false;
    if (is_bare_chain || slice_length(sample->heading.frame))
        TRY(add_frame(samples, is_bare_chain ? line : sample->heading.frame));
    return take_body(samples);
}

struct error *perf_samples_next(struct perf_samples *samples, bool *found_ret)
{
    *found_ret = false;
    for (struct slice line; !*found_ret && next_whole_line(samples, &samples->lines, &line);) {
        if (is_comment(line)) {
            take_comment(samples, line);
        } else if (is_other_record(line)) {
            take_other_record(samples, line);
        } else if (!is_warning(line) && *line.start != '|') { /* -F +srccode */
            struct error *error = take_sample(samples, line);
            if (error)
                return error_context(error, "line %zu", samples->lines.number);
            *found_ret = true;
        }
    }
    return NULL;
}
