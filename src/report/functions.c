#include "report/functions.h"

#include <inttypes.h>
#include <math.h>

#define LEAST_SPLIT_SAMPLES 10
#define LEAST_COVERAGE 0.8

static int compare_totals(const void *left, const void *right, void *labels)
{
    const struct function_total *a = left, *b = right;
    return COMPARE(b->self, a->self)
               ?: COMPARE(b->total, a->total)
                      ?: strcmp(labels_marked_text(labels, a->label), labels_marked_text(labels, b->label));
}

void functions_total(const struct labels *labels, enum measure measure, function_totals *totals)
{
    AUTO_FREE struct function_total *by_label = mem_alloc(labels->all.count, sizeof(*by_label));
    AUTO_FREE const struct profile_stack **counted_in =
        mem_alloc(labels->all.count, sizeof(void *));
    AUTO_VEC label_path path = {0};
    VEC_FOREACH (stack, &labels->profile->stacks) {
        double weight = measure_stack(measure, stack);
        if (weight <= 0)
            continue;
        path.count = 0;
        labels_append_stack(labels, stack, &path);
        VEC_FOREACH (label, &path) {
            if (counted_in[*label] != stack)
                by_label[*label].total += weight;
            counted_in[*label] = stack;
        }
        struct function_total *leaf = &by_label[labels_leaf(labels, stack)];
        leaf->self += weight;
        if (measure == MEASURE_CPU && stack->system_ns >= 0) {
            leaf->split_ns += weight;
            leaf->split_samples += stack->samples;
            leaf->system_ns += MIN((double)stack->system_ns, weight);
        }
        if (!leaf->heaviest || weight > measure_stack(measure, leaf->heaviest))
            leaf->heaviest = stack;
    }

    totals->count = 0;
    for (uint32_t label = 0; label < labels->all.count; label++) {
        by_label[label].label = label;
        if (by_label[label].total > 0)
            VEC_PUSH(totals, by_label[label]);
    }
    if (totals->count)
        qsort_r(totals->items, totals->count, sizeof(*by_label), compare_totals, (void *)labels);
}

double function_kernel_share(const struct function_total *function)
{
    bool is_sure = function->split_samples >= LEAST_SPLIT_SAMPLES &&
                   function->split_ns >= function->self * LEAST_COVERAGE;
    return is_sure ? function->system_ns / function->split_ns : NAN;
}

char *function_line(const struct labels *labels, const struct profile_stack *stack, size_t inner)
{
    for (size_t level = 0; level < stack->depth && !labels->lines; level++) {
        size_t count;
        const struct profile_frame *frames = location_shown_frames(
            labels->profile, profile_stack_location(labels->profile, stack, level),
            labels->no_inline, &count);
        if (inner >= MAX(count, 1)) {
            inner -= MAX(count, 1);
            continue;
        }
        if (!count || !frames[inner].file || frames[inner].line <= 0)
            break;
        return mem_printf("%s:%" PRId64, text_base_name(frames[inner].file), frames[inner].line);
    }
    return NULL;
}

char *function_place(const struct labels *labels, const struct function_total *function)
{
    char *line = function->heaviest ? function_line(labels, function->heaviest, 0) : NULL;
    if (line)
        return line;
    const struct label *label = &labels->all.items[function->label];
    return mem_strdup(label->module && label->kind != LABEL_UNNAMED ? label->module : "");
}
