#include "cli/outputs.h"

#include <inttypes.h>
#include <limits.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "cli/delivery.h"
#include "cli/messages.h"
#include "cli/output_file.h"
#include "util/clock.h"
#include "util/text.h"

struct output {
    const char *pattern; /* as given to -o, or NULL for a stream */
    FILE *stream;
    const struct report_format *format;
    bool is_beside_files; /* the summary, which nobody asked for */
};

struct outputs {
    const struct options *options;
    VEC(struct output) all;
    struct int_map uses; /* how often each output has had a path, by a hash of both */
    struct deliveries deliveries;
};

/** What %p, %t and %h stand for. */
struct placeholders {
    int64_t pid, time_ns;
    char host[HOST_NAME_MAX + 1];
};

static struct placeholders placeholders_of(const struct options *options,
                                           const struct profile *profile)
{
    struct placeholders values = {
        .pid = options->pids.count ? options->pids.items[0] : 0,
        .time_ns = clock_read_ns(CLOCK_REALTIME),
    };
    gethostname(values.host, sizeof(values.host) - 1);
    if (profile && profile->start_time_ns > 0)
        values.time_ns = profile->start_time_ns;
    if (profile && profile->trigger.condition && profile->trigger.time_ns > 0)
        values.time_ns = profile->trigger.time_ns;
    if (profile && profile->processes.count) {
        const struct profile_process *first = &profile->processes.items[0];
        values.pid = MAX(first->pid, 0);
        if (first->host)
            snprintf(values.host, sizeof(values.host), "%s", first->host);
    }
    if (profile && profile->trigger.condition && profile->trigger.pid > 0)
        values.pid = profile->trigger.pid;
    /* The host may come from someone else's file, and must not lead out of the directory. */
    for (char *at = values.host; *at; at++) {
        if (*at == '/' || (unsigned char)*at <= ' ' || (*at == '.' && at == values.host))
            *at = '_';
    }
    return values;
}

static char *expand(const char *pattern, const struct placeholders *values)
{
    VEC(char) path = {0};
    for (const char *at = pattern; *at; at++) {
        char piece[sizeof(values->host)] = {*at};
        char letter = *at == '%' && at[1] && strchr("pth%", at[1]) ? *++at : '\0';
        time_t seconds = values->time_ns / NS_PER_S;
        struct tm parts;
        if (letter == 'p')
            snprintf(piece, sizeof(piece), "%" PRId64, values->pid);
        else if (letter == 't')
            strftime(piece, sizeof(piece), "%Y%m%dT%H%M%SZ", gmtime_r(&seconds, &parts));
        else if (letter == 'h')
            memcpy(piece, values->host, sizeof(piece));
        VEC_APPEND(&path, piece, strlen(piece));
    }
    VEC_PUSH(&path, '\0');
    return path.items;
}

static struct error *add_stream(struct outputs *outputs, FILE *stream,
                                const struct report_format *format)
{
    if (format->is_binary && isatty(fileno(stream)))
        return error_hint(error_new(ERROR_USAGE,
                                    "%s is a binary format, and standard output is a "
                                    "terminal",
                                    format->name),
                          "write it to a file with -o profile%s", format->extensions[0]);
    VEC_PUSH(&outputs->all, (struct output){.stream = stream, .format = format});
    return NULL;
}

static struct error *add_file(struct outputs *outputs, const char *pattern,
                              const struct report_format *format)
{
    if (!*pattern)
        return error_new(ERROR_USAGE, "the name of an output file is empty");
    struct placeholders values = placeholders_of(outputs->options, NULL);
    AUTO_FREE char *path = expand(pattern, &values);
    struct error *error = output_file_check(path);
    if (error)
        return error_context(error, "cannot write %s", path);
    VEC_PUSH(&outputs->all, (struct output){pattern, .format = format});
    return NULL;
}

static bool is_standard_output(const char *path)
{
    return strcmp(path, "-") == 0 ||
           (strcmp(path, "/dev/null") != 0 && output_file_is(path, STDOUT_FILENO));
}

/** Whether a reader would expect a file of this name to be in a format that we do not write. */
static bool suggests_other_format(const char *path)
{
    static const char *const extensions[] = {
        "png",      "jpg",        "jpeg",       "gif",   "webp",   "bmp",    "tiff", "svgz",
        "pdf",      "ps",         "eps",        "dot",   "htm",    "xhtml",  "xml",  "csv",
        "tsv",      "xlsx",       "yaml",       "yml",   "jsonl",  "ndjson", "gz",   "tgz",
        "bz2",      "xz",         "zst",        "zip",   "tar",    "pb",     "prof", "jfr",
        "nettrace", "cpuprofile", "speedscope", "trace", "pftrace"};
    const char *dot = strrchr(text_base_name(path), '.');
    for (size_t i = 0; dot && i < ARRAY_SIZE(extensions); i++) {
        if (strcasecmp(dot + 1, extensions[i]) == 0)
            return true;
    }
    return false;
}

static const struct report_format *format_of_file(const struct options *options, const char *path)
{
    const struct report_format *format = report_format_for_path(path) ?: options->format;
    if (format)
        return format;
    bool draws = options->command != COMMAND_CHECK && options->command != COMMAND_HEAP;
    if (suggests_other_format(path))
        message_warning(
            error_hint(error_new(ERROR_USAGE, "%s will hold text: attach-prof writes no %s files",
                                 path, strrchr(path, '.')),
                       "%s",
                       draws ? "for a flame graph use .svg; --help lists the formats that -f takes"
                             : "the other format is .json"));
    return report_format_named("text");
}

static struct error *check_top_applies(const struct outputs *outputs)
{
    VEC_FOREACH (output, &outputs->all) {
        if (output->format == report_format_named("text") ||
            output->format == report_format_named("html"))
            return NULL;
    }
    return error_hint(error_new(ERROR_USAGE, "--top does not apply to these outputs"),
                      "it sets the rows of the tables in text and HTML");
}

struct error *outputs_prepare(const struct options *options, struct outputs **outputs_ret)
{
    AUTO(outputs_freep) struct outputs *outputs = MEM_NEW(struct outputs);
    outputs->options = options;
    outputs->deliveries.is_quiet = options->quiet;
    const struct report_format *text = report_format_named("text");
    const struct report_format *fallback = options->format ?: text;
    bool runs_command = options->command == COMMAND_RECORD && options->operand_count;
    FILE *summary_stream = runs_command ? stderr : stdout;

    bool wants_summary = !options->quiet;
    VEC_FOREACH (name, &options->outputs) {
        const struct report_format *format = format_of_file(options, *name);
        bool to_stdout = is_standard_output(*name);
        TRY(to_stdout ? add_stream(outputs, stdout, format) : add_file(outputs, *name, format));
        wants_summary &= !to_stdout;
    }
    if (!options->outputs.count)
        TRY(add_stream(outputs, fallback == text ? summary_stream : stdout, fallback));
    else if (wants_summary)
        VEC_PUSH(&outputs->all,
                 (struct output){.stream = summary_stream, text, .is_beside_files = true});
    if (options->report.top)
        TRY(check_top_applies(outputs));
    *outputs_ret = TAKE(outputs);
    return NULL;
}

void outputs_free(struct outputs *outputs)
{
    deliveries_free(&outputs->deliveries);
    int_map_free(&outputs->uses);
    VEC_FREE(&outputs->all);
    free(outputs);
}

struct error *outputs_restrict(const struct outputs *outputs, const char *command,
                               const char *formats)
{
    VEC_FOREACH (output, &outputs->all) {
        if (!strstr(formats, output->format->name))
            return error_hint(
                error_new(ERROR_USAGE, "%s cannot write %s", command, output->format->name),
                "its formats are %s", formats);
    }
    return NULL;
}

static struct report_options options_for(FILE *stream, const struct options *options)
{
    struct report_options report = options->report;
    const char *no_color = getenv("NO_COLOR"), *terminal = getenv("TERM");
    struct winsize size = {0};
    bool is_terminal = ioctl(fileno(stream), TIOCGWINSZ, &size) == 0;
    report.columns = size.ws_col;
    report.color =
        is_terminal && !(no_color && *no_color) && !(terminal && strcmp(terminal, "dumb") == 0);
    return report;
}

/** One call of outputs_write_with(). */
struct job {
    struct outputs *outputs;
    output_writer *write;
    const void *subject;
};

static struct error *render(const struct job *job, FILE *stream, const struct output *output)
{
    struct report_options report = options_for(stream, job->outputs->options);
    report.is_brief = output->is_beside_files;
    return job->write(stream, output->format, &report, job->subject);
}

static struct error *write_stream(const struct job *job, FILE *stream, const struct output *output)
{
    TRY(render(job, stream, output));
    return output_flush(stream);
}

static struct error *write_file(const struct job *job, const char *path,
                                const struct output *output)
{
    AUTO(output_file_close) struct output_file file;
    TRY(output_file_open(path, &file));
    TRY(write_stream(job, file.stream, output));
    TRY(output_file_commit(&file));
    if (!job->outputs->options->quiet)
        message_note("wrote %s (%s)", path, output->format->name);
    return NULL;
}

DEFINE_CLEANUP(FILE *, fclose)

/** Hand the report to delivery.h. Where a limit leaves no room for that, it is written directly. */
static struct error *post(const struct job *job, const char *name, const struct output *output)
{
    AUTO(fclosep) FILE *spool = delivery_new_spool();
    if (spool)
        TRY(render(job, spool, output));
    if (!spool || fflush(spool) || ferror(spool))
        return output->stream ? write_stream(job, output->stream, output)
                              : write_file(job, name, output);
    deliveries_add(&job->outputs->deliveries, TAKE(spool), output->format, name,
                   output->stream ? fileno(output->stream) : -1);
    return NULL;
}

static bool is_pipe_or_socket(FILE *stream)
{
    struct stat status;
    return fstat(fileno(stream), &status) == 0 &&
           (S_ISFIFO(status.st_mode) || S_ISSOCK(status.st_mode));
}

/** One capture of `watch` must not replace another: after a.pb.gz comes a-2.pb.gz. */
static char *next_path(struct outputs *outputs, const struct output *output,
                       const struct placeholders *values)
{
    AUTO_FREE char *path = expand(output->pattern, values);
    uint64_t key = hash_bytes(output - outputs->all.items, path, strlen(path)), uses = 0;
    int_map_get(&outputs->uses, key, &uses);
    int_map_put(&outputs->uses, key, ++uses);
    enum output_kind kind = output_file_kind(path);
    if (uses == 1 || kind == OUTPUT_PIPE || kind == OUTPUT_DEVICE)
        return TAKE(path);
    int stem = (int)(strlen(path) - report_format_extension_length(path));
    return mem_printf("%.*s-%" PRIu64 "%s", stem, path, uses, path + stem);
}

/** A failure outranks an output that is merely empty. */
static int report_failure(int status, struct error *error, const char *name)
{
    if (!error)
        return status;
    int failure = message_error(error->kind == ERROR_EMPTY
                                    ? error_context(error, "nothing to write to %s", name)
                                    : error_context(error, "cannot write %s", name));
    return status == ERROR_FAILURE ? status : failure;
}

static int write_named_outputs(const struct job *job, const struct profile *profile)
{
    struct outputs *outputs = job->outputs;
    struct placeholders values = placeholders_of(outputs->options, profile);
    struct destination {
        const struct output *output;
        char *path;
        enum output_kind kind;
    };
    AUTO_VEC VEC(struct destination) destinations = {0};
    VEC_FOREACH (output, &outputs->all) {
        char *path = output->pattern ? next_path(outputs, output, &values) : NULL;
        if (path)
            VEC_PUSH(&destinations, (struct destination){output, path, output_file_kind(path)});
    }
    int status = 0;
    for (enum output_kind kind = 0; kind < OUTPUT_KINDS; kind++) {
        VEC_FOREACH (to, &destinations) {
            if (to->kind != kind)
                continue;
            /* Delivery refuses what was planted since our check, and saves the report. */
            bool is_posted = kind == OUTPUT_PIPE || kind == OUTPUT_PLANTED;
            struct error *error = (is_posted ? post : write_file)(job, to->path, to->output);
            status = report_failure(status, error, to->path);
            free(to->path);
        }
    }
    return status;
}

/** Write to every output, except for what the readers of pipes have yet to take. */
static int write_all(const struct job *job, const struct profile *profile)
{
    /* Files go first: a blocked or lost terminal must not cost them. */
    int status = write_named_outputs(job, profile);
    VEC_FOREACH (output, &job->outputs->all) {
        if (!output->stream)
            continue;
        const char *name = output->stream == stdout ? "standard output" : "the summary";
        struct error *error = is_pipe_or_socket(output->stream)
                                  ? post(job, name, output)
                                  : write_stream(job, output->stream, output);
        status = report_failure(status, error, name);
    }
    return status;
}

int outputs_write_with(struct outputs *outputs, const struct profile *profile, output_writer *write,
                       const void *subject)
{
    int status = write_all(&(struct job){outputs, write, subject}, profile);
    return outputs_finish(outputs) ?: status;
}

static struct error *write_profile(FILE *out, const struct report_format *format,
                                   const struct report_options *options, const void *profile)
{
    return report_write(out, format->write, profile, format, options);
}

int outputs_start(struct outputs *outputs, const struct profile *profile)
{
    if (outputs->options->thread_filters.count && !profile->threads.count)
        return message_error(
            error_hint(error_new(ERROR_EMPTY, "no thread matches --thread"),
                       "give a thread id or a pattern such as 'worker-*'; without --thread the "
                       "summary lists the threads"));
    return write_all(&(struct job){outputs, write_profile, profile}, profile);
}

int outputs_advance(struct outputs *outputs)
{
    return deliveries_advance(&outputs->deliveries);
}

bool outputs_are_flowing(const struct outputs *outputs)
{
    return deliveries_are_flowing(&outputs->deliveries);
}

int outputs_finish(struct outputs *outputs)
{
    return deliveries_finish(&outputs->deliveries);
}

int outputs_write(struct outputs *outputs, const struct profile *profile)
{
    int status = outputs_start(outputs, profile);
    return outputs_finish(outputs) ?: status;
}
