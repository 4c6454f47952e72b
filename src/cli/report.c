/* attach-prof report FILE... */
#include <sys/stat.h>

#include "cli/commands.h"
#include "cli/fail_on.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/time_range.h"
#include "profile/merge.h"
#include "profile/overflow.h"
#include "report/repeats.h"

struct parts {
    VEC(struct profile *) all;
};

static void parts_free(struct parts *parts)
{
    VEC_FOREACH (part, &parts->all)
        profile_freep(part);
    VEC_FREE(&parts->all);
}

static struct error *load_all(const struct options *options, struct profile **profile_ret)
{
    AUTO(parts_free) struct parts parts = {0};
    const char *unit = NULL;
    for (size_t i = 0; i < options->operand_count; i++) {
        struct loaded_profile loaded;
        TRY(input_load(options, options->operands[i], &loaded));
        VEC_PUSH(&parts.all, loaded.profile);
        unit = unit ?: loaded.unit;
        if (strcmp(unit, loaded.unit) != 0)
            return error_hint(error_new(ERROR_FAILURE,
                                        "cannot add up different units: %s has %s, and %s has %s",
                                        input_name(options->operands[0]), unit,
                                        input_name(options->operands[i]), loaded.unit),
                              "report them separately, or compare them with attach-prof diff");
    }
    if (parts.all.count == 1) {
        *profile_ret = TAKE(parts.all.items[0]);
        return NULL;
    }
    *profile_ret = profile_merge(parts.all.items, parts.all.count);
    repeats_drop_deadlocks(*profile_ret);
    if (profile_has_overflowed(*profile_ret))
        profile_note(*profile_ret, &(struct finding){.kind = FINDING_SUMS_OVERFLOWED});
    return NULL;
}

static struct error *narrow(const struct options *options, struct profile *profile)
{
    struct error *error = time_range_apply(options, profile);
    return error ? error_context(error, "cannot take a part of %s",
                                 options->operand_count > 1 ? "the merged profile"
                                                            : input_name(options->operands[0]))
                 : NULL;
}

static struct error *check_usage(const struct options *options)
{
    if (!options->operand_count)
        return error_new(ERROR_USAGE, "report needs a file, or - for standard input");
    return NULL;
}

int command_report(const struct options *options)
{
    struct options settled = *options;
    char *standard_input[] = {"-", NULL};
    struct stat input;
    if (!settled.operand_count && fstat(STDIN_FILENO, &input) == 0 && !S_ISCHR(input.st_mode)) {
        settled.operands = standard_input;
        settled.operand_count = 1;
    }
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    AUTO(profile_freep) struct profile *profile = NULL;
    struct error *error = check_usage(&settled);
    if (!error)
        error = outputs_prepare(&settled, &outputs);
    if (!error)
        error = load_all(&settled, &profile);
    if (!error)
        error = narrow(&settled, profile);
    if (error)
        return message_error(error);

    input_tell_caveats(&settled, profile);
    input_symbolize(&settled, profile);
    input_choose_weight(&settled, profile);
    input_note_mode(&settled, profile);
    return fail_on_status(&settled, profile, outputs_write(outputs, profile));
}
