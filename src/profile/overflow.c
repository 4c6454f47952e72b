#include "profile/overflow.h"

#include "profile/fields.h"

static bool has_full_sum(const struct field *fields, const void *record)
{
    for (const struct field *field = fields; field->number; field++) {
        if (field->type == FIELD_NUMBER && field->merge == MERGE_SUM &&
            FIELD_OF(int64_t, record, field) == INT64_MAX)
            return true;
    }
    return false;
}

bool profile_has_overflowed(const struct profile *profile)
{
    struct profile_stack total = {.weights = PROFILE_UNKNOWN_WEIGHTS};
    VEC_FOREACH (stack, &profile->stacks) {
        total.samples += stack->samples;
        for (int weight = 0; weight < WEIGHT_COUNT; weight++)
            profile_accumulate(&total.weights[weight], MAX(stack->weights[weight], 0));
    }
    bool is_full = total.samples >= 0x1p63 || has_full_sum(stack_fields, &total) ||
                   has_full_sum(profile_fields, profile) || profile->duration_ns == INT64_MAX;
    VEC_FOREACH (process, &profile->processes)
        is_full |= has_full_sum(process_fields, process);
    VEC_FOREACH (thread, &profile->threads)
        is_full |= has_full_sum(thread_fields, thread);
    return is_full;
}
