#include "report/web/diff.h"

#include "report/web/svg.h"

/** Ids differ from one recording to the next, so the only roots are the names of threads. */
static void add_paths(struct paths *paths, const struct comparison *comparison, int i,
                      const struct report_options *options)
{
    const struct side *side = &comparison->sides[i];
    const struct profile *profile = side->labels->profile;
    AUTO_VEC label_path steps = {0}, common = {0}; /* the latter for each label of this side */
    VEC_FOREACH (stack, &profile->stacks) {
        double share = side_share(side, measure_stack(side->measure, stack));
        if (share <= 0)
            continue;
        const char *thread = profile_thread_name(&profile->threads.items[stack->thread]);
        steps.count = 0;
        if (options->per_thread && thread)
            VEC_PUSH(&steps, labels_add_marker(side->labels, thread));
        path_append_frames(side->labels, stack, options->reverse, &steps);
        VEC_FOREACH (step, &steps) {
            while (common.count <= *step)
                VEC_PUSH(&common, PROFILE_NONE);
            if (common.items[*step] == PROFILE_NONE)
                common.items[*step] = comparison_label(comparison, i, *step);
            *step = common.items[*step];
        }
        uint32_t path = paths_add(paths, &steps, share / DIFF_SIDES);
        paths->all.items[path].growth += i == DIFF_AFTER ? share : -share;
    }
}

void diff_write_svg(FILE *out, const struct comparison *comparison,
                    const struct report_options *options)
{
    const struct side *first = &comparison->sides[DIFF_BEFORE];
    AUTO_PATHS struct paths paths = {0};
    for (int i = 0; i < DIFF_SIDES; i++)
        add_paths(&paths, comparison, i, options);
    paths_sort(&paths, first->labels);

    const char *const *names = comparison->diff->names;
    AUTO_FREE char *title = mem_printf("From %s to %s", names[DIFF_BEFORE], names[DIFF_AFTER]);
    AUTO_FREE char *subtitle =
        mem_printf("Red grew and blue shrank  |  Width is the mean share of %s",
                   measure_name_in(first->labels->profile, first->measure));
    VEC_FOREACH (notice, &comparison->notices.all) {
        AUTO_FREE char *start = subtitle;
        subtitle = mem_printf("%s  |  %s", start, notice->text);
    }
    struct flame_graph graph = {
        .labels = first->labels,
        .paths = &paths,
        .title = options->title ?: title,
        .subtitle = subtitle,
        .is_comparison = true,
        .inverted = options->inverted,
    };
    flame_graph_write(out, &graph);
}
