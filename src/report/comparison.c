#include "report/comparison.h"

#include <math.h>

#include "report/emptiness.h"
#include "report/functions.h"
#include "report/wording/wording.h"

uint32_t comparison_label(const struct comparison *comparison, int side, uint32_t number)
{
    const struct label *label = &comparison->sides[side].labels->all.items[number];
    if (side == DIFF_BEFORE)
        return number;
    return labels_add(comparison->sides[DIFF_BEFORE].labels, label);
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(fabs(share_growth(b->self)), fabs(share_growth(a->self)));
    if (!order)
        order = COMPARE(fabs(share_growth(b->total)), fabs(share_growth(a->total)));
    return order ?: strcmp(a->function, b->function);
}

static void find_changes(struct comparison *comparison)
{
    struct int_map rows = {0};
    AUTO_VEC function_totals functions = {0};
    for (int i = 0; i < DIFF_SIDES; i++) {
        const struct side *side = &comparison->sides[i];
        functions_total(side->labels, side->measure, &functions);
        VEC_RESERVE(&comparison->changes, functions.count);
        VEC_FOREACH (function, &functions) {
            uint64_t label = comparison_label(comparison, i, function->label);
            uint64_t row = comparison->changes.count;
            if (!int_map_get(&rows, label, &row)) {
                int_map_put(&rows, label, row);
                VEC_PUSH(&comparison->changes, (struct change){.function = labels_marked_text(
                                                                   side->labels, function->label)});
            }
            comparison->changes.items[row].self[i] = side_share(side, function->self);
            comparison->changes.items[row].total[i] = side_share(side, function->total);
        }
    }
    int_map_free(&rows);
    VEC_SORT(&comparison->changes, compare_changes);
}

void comparison_free(struct comparison *comparison)
{
    for (int i = 0; i < DIFF_SIDES; i++) {
        labels_freep(&comparison->sides[i].labels);
        shown_profile_free(&comparison->shown[i]);
    }
    VEC_FREE(&comparison->changes);
    notices_free(&comparison->notices);
}

static void add_notices(struct comparison *comparison, int i)
{
    const struct side *side = &comparison->sides[i];
    const char *name = i == DIFF_BEFORE ? "before" : "after";
    AUTO_FREE char *doubt = basis_warning(side->basis);
    if (doubt)
        notices_add(&comparison->notices, NOTICE_WARNING, BASIS_FINDING,
                    mem_printf("%s: %s", name, doubt));
    VEC_FOREACH (warning, &side->labels->profile->warnings) {
        AUTO_FREE char *caveat = measure_is_caveat(*warning) ? wording_of(*warning) : NULL;
        if (caveat)
            notices_add(&comparison->notices, NOTICE_WARNING, finding_kind_name((*warning)->kind),
                        mem_printf("%s: %s", name, caveat));
    }
    if (side->total <= 0)
        notices_add(&comparison->notices, NOTICE_WARNING, "idle",
                    mem_printf("%s: no sample has any %s, so all that the other profile has is %s",
                               name, measure_name(side->measure),
                               i == DIFF_BEFORE ? "new" : "gone"));
}

/** Plain samples may be of anything, and so are compared with anything. */
static void compare_units(struct comparison *comparison)
{
    const char *units[DIFF_SIDES];
    for (int i = 0; i < DIFF_SIDES; i++) {
        units[i] =
            measure_name_in(comparison->sides[i].labels->profile, comparison->sides[i].measure);
        if (units[i] == measure_name(MEASURE_SAMPLES))
            return;
    }
    if (strcmp(units[DIFF_BEFORE], units[DIFF_AFTER]) != 0)
        notices_add(&comparison->notices, NOTICE_WARNING, "different_units",
                    mem_printf("shares of %s are compared with shares of %s", units[DIFF_BEFORE],
                               units[DIFF_AFTER]));
}

/** An idle profile has no stacks that could lack them. */
static bool lacks_kernel_frames(const struct profile *profile, enum measure measure)
{
    VEC_FOREACH (stack, &profile->stacks) {
        if (measure_stack(measure, stack) > 0 &&
            profile_user_stack(profile, stack).depth < stack->depth)
            return false;
    }
    return measure_total(measure, profile) > 0;
}

struct error *comparison_make(struct comparison *comparison, const struct diff *diff,
                              const struct report_options *options)
{
    *comparison = (struct comparison){.diff = diff};
    /* Against a profile without them, kernel frames would seem to take their callers' share. */
    struct report_options shown = *options;
    for (int i = 0; i < DIFF_SIDES; i++)
        shown.no_kernel |= lacks_kernel_frames(diff->profiles[i],
                                               measure_choose(diff->profiles[i], options->weight));
    for (int i = 0; i < DIFF_SIDES; i++) {
        comparison->shown[i] = shown_profile_of(diff->profiles[i], options);
        shown.namesakes_in = diff->profiles[DIFF_SIDES - 1 - i]->catalog;
        const struct profile *profile = &comparison->shown[i].profile;
        enum measure measure = measure_choose(profile, options->weight);
        bool may_be_idle = i == DIFF_BEFORE || comparison->sides[DIFF_BEFORE].total > 0;
        struct error *error = may_be_idle && emptiness_is_idleness(measure, profile)
                                  ? NULL
                                  : emptiness_check(measure, profile);
        if (error)
            return error_context(error, "%s", diff->names[i]);
        comparison->sides[i] =
            (struct side){labels_new(profile, &shown), measure, measure_total(measure, profile),
                          basis_of(profile, measure, NULL)};
        add_notices(comparison, i);
    }
    compare_units(comparison);
    find_changes(comparison);
    return NULL;
}
