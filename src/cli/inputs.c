#include "cli/inputs.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "cli/messages.h"
#include "profile/select.h"
#include "report/measure.h"
#include "report/wording/wording.h"
#include "symbolize/saved.h"
#include "util/file.h"

const char *input_name(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

static struct error *read_path(const char *path, const char *event,
                               struct loaded_profile *loaded_ret)
{
    AUTO_CLOSE int fd =
        strcmp(path, "-") == 0 ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
    struct stat status;
    if (fd < 0 || fstat(fd, &status) != 0)
        return error_new(ERROR_FAILURE, "%s", strerror(errno));

    size_t size = 0;
    errno = EFBIG;
    AUTO_FREE char *bytes =
        (size_t)status.st_size > READ_MAX_BYTES ? NULL : file_read_all(fd, READ_MAX_BYTES, &size);
    if (!bytes && errno == EFBIG)
        return error_new(ERROR_FAILURE, "it is larger than the limit of %s",
                         text_bytes(READ_MAX_BYTES).text);
    if (!bytes)
        return error_new(ERROR_FAILURE, "%s", strerror(errno));
    return profile_read_event(bytes, size, event, loaded_ret);
}

struct error *input_load(const struct options *options, const char *path,
                         struct loaded_profile *loaded_ret)
{
    struct error *error = read_path(path, options->event, loaded_ret);
    if (error)
        return error_context(error, "cannot read %s", input_name(path));
    profile_keep_threads(loaded_ret->profile, options->thread_filters.items,
                         options->thread_filters.count);
    return NULL;
}

/** Whether the summary, or another format that has the findings, is among the outputs. */
static bool shows_findings(const struct options *options)
{
    const struct report_format *format = options->format ?: report_format_named("text");
    bool has_summary = options->outputs.count > 0;
    VEC_FOREACH (name, &options->outputs)
        has_summary &= strcmp(*name, "-") != 0 && strcmp(*name, "/dev/stdout") != 0;
    return has_summary || format == report_format_named("text") ||
           format == report_format_named("json");
}

void input_tell_caveats(const struct options *options, const struct profile *profile)
{
    if (options->quiet || shows_findings(options))
        return;
    VEC_FOREACH (warning, &profile->warnings) {
        AUTO_FREE char *sentence = measure_is_caveat(*warning) ? wording_of(*warning) : NULL;
        if (sentence)
            message_note("%s", sentence);
    }
}

void input_symbolize(const struct options *options, struct profile *profile)
{
    struct debug_search search = {options->debug_directories.items,
                                  options->debug_directories.count,
                                  .debuginfod = options->debuginfod};
    if (search.directory_count || search.debuginfod)
        symbolize_profile(profile, &search);
}

void input_choose_weight(struct options *options, const struct profile *profile)
{
    if (options->mode_given || (profile_mode_named(profile->mode, &options->report.weight) &&
                                profile_has_weight(profile, options->report.weight)))
        return;
    options->report.weight = WEIGHT_CPU;
    for (int weight = WEIGHT_COUNT; weight--;) {
        if (profile_has_weight(profile, weight))
            options->report.weight = weight;
    }
}

void input_note_mode(const struct options *options, struct profile *profile)
{
    if (options->mode_given)
        profile->mode = profile_intern(profile, profile_mode_name(options->report.weight));
}
