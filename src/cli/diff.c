/* attach-prof diff BEFORE AFTER */
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/outputs.h"

static struct error *write_diff(FILE *out, const struct report_format *format,
                                const struct report_options *options, const void *diff)
{
    return diff_write(out, diff, format, options);
}

static struct error *load(const struct options *options, const char *path,
                          struct profile **profile_ret)
{
    struct loaded_profile loaded;
    TRY(input_load(options, path, &loaded));
    *profile_ret = loaded.profile;
    if (options->thread_filters.count && !loaded.profile->threads.count)
        return error_new(ERROR_EMPTY, "no thread in %s matches --thread", input_name(path));
    input_symbolize(options, loaded.profile);
    return NULL;
}

static struct error *compare(struct options *options, int *status_ret)
{
    if (options->operand_count != DIFF_SIDES)
        return error_new(ERROR_USAGE, "diff needs two files: BEFORE and AFTER");
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    TRY(outputs_prepare(options, &outputs));
    TRY(outputs_restrict(outputs, "diff", DIFF_FORMATS));

    char **paths = options->operands;
    AUTO(profile_freep) struct profile *before = NULL, *after = NULL;
    TRY(load(options, paths[DIFF_BEFORE], &before));
    TRY(load(options, paths[DIFF_AFTER], &after));
    input_choose_weight(options, before);
    struct diff diff = {{before, after},
                        {input_name(paths[DIFF_BEFORE]), input_name(paths[DIFF_AFTER])}};
    *status_ret = outputs_write_with(outputs, after, write_diff, &diff);
    return NULL;
}

int command_diff(const struct options *options)
{
    struct options settled = *options;
    int status = 0;
    return message_error(compare(&settled, &status)) ?: status;
}
