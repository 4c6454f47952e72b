/* attach-prof diff BEFORE AFTER, or diff FILE --from TIME */
#include "cli/commands.h"
#include "cli/inputs.h"
#include "cli/messages.h"
#include "cli/outputs.h"
#include "cli/time_range.h"
#include "profile/merge.h"
#include "profile/narrow.h"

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
    input_tell_caveats(options, loaded.profile);
    input_symbolize(options, loaded.profile);
    return NULL;
}

struct sides {
    struct profile *profiles[DIFF_SIDES];
    char *names[DIFF_SIDES];
};

static void sides_free(struct sides *sides)
{
    for (int i = 0; i < DIFF_SIDES; i++) {
        profile_freep(&sides->profiles[i]);
        free(sides->names[i]);
    }
}

static struct error *find_range(const struct options *options, const char *path,
                                const struct profile *profile, struct time_range *range_ret)
{
    struct error *error = time_range_find(options, profile, range_ret);
    return error ? error_context(error, "cannot take a part of %s", input_name(path)) : NULL;
}

static void narrow(struct sides *sides, int side, const char *path, struct time_range range)
{
    profile_narrow(sides->profiles[side], range.from_ns, range.to_ns);
    sides->names[side] =
        mem_printf("%s from %s to %s", input_name(path), times_offset_text(range.from_ns).text,
                   times_offset_text(range.to_ns).text);
}

static struct error *load_two(const struct options *options, struct sides *sides)
{
    for (int i = 0; i < DIFF_SIDES; i++) {
        const char *path = options->operands[i];
        struct time_range range = {0};
        TRY(load(options, path, &sides->profiles[i]));
        if (!time_range_is_given(options)) {
            sides->names[i] = mem_strdup(input_name(path));
            continue;
        }
        TRY(find_range(options, path, sides->profiles[i], &range));
        narrow(sides, i, path, range);
    }
    catalog_agree_on_aliases(sides->profiles[DIFF_BEFORE]->catalog,
                             sides->profiles[DIFF_AFTER]->catalog);
    return NULL;
}

/** The part that is asked for, against all the time before it. */
static struct error *load_one(const struct options *options, struct sides *sides)
{
    const char *path = options->operands[0];
    struct time_range range = {0};
    TRY(load(options, path, &sides->profiles[DIFF_AFTER]));
    TRY(find_range(options, path, sides->profiles[DIFF_AFTER], &range));
    if (!range.from_ns)
        return error_hint(error_new(ERROR_EMPTY, "%s has nothing before --from", input_name(path)),
                          "give a later time, or a second file");
    sides->profiles[DIFF_BEFORE] = profile_merge(&sides->profiles[DIFF_AFTER], 1); /* a copy */
    narrow(sides, DIFF_BEFORE, path, (struct time_range){0, range.from_ns});
    narrow(sides, DIFF_AFTER, path, range);
    return NULL;
}

static struct error *compare(struct options *options, int *status_ret)
{
    bool has_one = options->operand_count == 1 && options->from.kind != TIME_NOT_GIVEN;
    if (options->operand_count != DIFF_SIDES && !has_one)
        return error_hint(error_new(ERROR_USAGE, "diff needs two files: BEFORE and AFTER"),
                          "or one, and --from for the part to compare with the time before it");
    AUTO(outputs_freep) struct outputs *outputs = NULL;
    TRY(outputs_prepare(options, &outputs));
    TRY(outputs_restrict(outputs, "diff", DIFF_FORMATS));

    AUTO(sides_free) struct sides sides = {0};
    TRY(has_one ? load_one(options, &sides) : load_two(options, &sides));
    input_choose_weight(options, sides.profiles[DIFF_BEFORE]);
    struct diff diff = {{sides.profiles[DIFF_BEFORE], sides.profiles[DIFF_AFTER]},
                        {sides.names[DIFF_BEFORE], sides.names[DIFF_AFTER]}};
    *status_ret = outputs_write_with(outputs, sides.profiles[DIFF_AFTER], write_diff, &diff);
    return NULL;
}

int command_diff(const struct options *options)
{
    struct options settled = *options;
    int status = 0;
    return message_error(compare(&settled, &status)) ?: status;
}
