#include "report/text/goroutines.h"

#include <inttypes.h>

#include "report/text/stack.h"
#include "report/text/terminal.h"
#include "util/clock.h"
#include "util/text.h"
#include "util/text_stream.h"

#define DEFAULT_GROUPS 20

typedef VEC(const struct profile_goroutines *) group_list;

static int compare_groups(const void *left, const void *right)
{
    const struct profile_goroutines *const *a = left, *const *b = right;
    int order = COMPARE((*a)->is_system, (*b)->is_system) ?: COMPARE((*b)->count, (*a)->count);
    order = order ?: COMPARE((*a)->lowest_id, (*b)->lowest_id);
    return order ?: COMPARE(*a, *b);
}

static bool some_are_missing(const struct profile *profile)
{
    VEC_FOREACH (warning, &profile->warnings) {
        if ((*warning)->kind == FINDING_GOROUTINES_LEFT_OUT ||
            (*warning)->kind == FINDING_GOROUTINES_UNREADABLE)
            return true;
    }
    return false;
}

static void print_totals(FILE *out, const struct profile *profile,
                         const struct report_options *options)
{
    int64_t all = 0, system = 0;
    VEC_FOREACH (group, &profile->goroutines) {
        profile_accumulate(&all, group->count);
        profile_accumulate(&system, group->is_system ? group->count : 0);
    }
    fprintf(out, "\n%s%s goroutine%s", some_are_missing(profile) ? "At least " : "",
            text_count(all).text, text_plural(all));
    if (system)
        fprintf(out, ", %s of them the runtime's own%s", text_count(system).text,
                options->native ? "" : " (--native lists those)");
    fputc('\n', out);
}

/** Rounded down, since it is a lower bound. */
static void print_wait(FILE *out, const struct profile_goroutines *group)
{
    static const struct {
        int64_t seconds;
        const char *name;
    } units[] = {{86400, "days"}, {3600, "hours"}, {60, "minutes"}, {1, "seconds"}};
    for (size_t i = 0; i < ARRAY_SIZE(units); i++) {
        int64_t amount = group->waited_ns / NS_PER_S / units[i].seconds;
        if (amount < 2)
            continue;
        fprintf(out, ",%s for at least %" PRId64 " %s", group->count > 1 ? " the longest" : "",
                amount, units[i].name);
        return;
    }
}

static void print_heading(FILE *out, const struct profile *profile,
                          const struct profile_goroutines *group,
                          const struct report_options *options)
{
    struct text_stream stream;
    FILE *line = text_stream_open(&stream);
    fprintf(line, "%s goroutine%s", text_count(group->count).text, text_plural(group->count));
    if (group->is_system)
        fputs(" of the runtime", line);
    if (profile->processes.count > 1)
        fprintf(line, " in process %" PRId64, profile->processes.items[group->process].pid);
    fprintf(line, ": %s", group->state ?: "unknown state");
    print_wait(line, group);
    AUTO_FREE char *raw = text_stream_close(&stream), *heading = text_printable(raw);
    fputc('\n', out);
    terminal_print(out, options->color, TERMINAL_BOLD, heading);
    fputc('\n', out);
}

void goroutines_text_print(FILE *out, const struct profile *profile,
                           const struct report_options *options)
{
    if (!profile->goroutines.count)
        return;
    AUTO_VEC group_list groups = {0};
    VEC_FOREACH (group, &profile->goroutines) {
        if (!group->is_system || options->native)
            VEC_PUSH(&groups, group);
    }
    VEC_SORT(&groups, compare_groups);
    print_totals(out, profile, options);
    int64_t rest = 0, rest_groups = 0;
    VEC_FOREACH (group, &groups) {
        if (group - groups.items < (options->top ?: DEFAULT_GROUPS)) {
            print_heading(out, profile, *group, options);
            stack_text_print_goroutines(out, profile, *group, options);
        } else {
            profile_accumulate(&rest, (*group)->count);
            rest_groups++;
        }
    }
    if (rest_groups)
        fprintf(out, "\nand %s more goroutine%s in %s group%s, which -f json lists\n",
                text_count(rest).text, text_plural(rest), text_count(rest_groups).text,
                text_plural(rest_groups));
}
