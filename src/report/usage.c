#include "report/usage.h"

#include <math.h>

#include "report/title.h"
#include "util/clock.h"

static double known_or_nan(int64_t value)
{
    return profile_known(value) ? (double)value : NAN;
}

static void add_known(double *sum, double part)
{
    if (!isnan(part))
        *sum = isnan(*sum) ? part : *sum + part;
}

struct usage usage_none(void)
{
    return (struct usage){0,   NAN, NAN, NAN, NAN, NAN, NAN,          NAN,
                          NAN, NAN, NAN, NAN, NAN, NAN, PROFILE_NONE, NAN};
}

static void spread_over_profile(struct usage *usage)
{
    double *rates[] = {&usage->cores,      &usage->alloc_rate,  &usage->net_rate,
                       &usage->fault_rate, &usage->split_cores, &usage->system_cores};
    for (size_t i = 0; i < ARRAY_SIZE(rates); i++)
        *rates[i] *= usage->presence;
    usage->process = PROFILE_NONE;
    usage->presence = 1;
}

void usage_add(struct usage *sum, const struct usage *added)
{
    struct usage copy = *added, *part = &copy;
    if (isnan(sum->presence)) {
        sum->process = part->process;
        sum->presence = part->presence;
    } else if (!isnan(part->presence) && sum->process != part->process) {
        spread_over_profile(sum);
        spread_over_profile(part);
    }
    sum->threads += part->threads;
    add_known(&sum->cores, part->cores);
    add_known(&sum->alloc_rate, part->alloc_rate);
    add_known(&sum->net_rate, part->net_rate);
    add_known(&sum->fault_rate, part->fault_rate);
    add_known(&sum->alloc_bytes, part->alloc_bytes);
    add_known(&sum->net_bytes, part->net_bytes);
    add_known(&sum->site_bytes, part->site_bytes);
    add_known(&sum->heap_growth_bytes, part->heap_growth_bytes);
    add_known(&sum->rss_bytes, part->rss_bytes);
    add_known(&sum->rss_growth_bytes, part->rss_growth_bytes);
    add_known(&sum->split_ns, part->split_ns);
    add_known(&sum->split_cores, part->split_cores);
    add_known(&sum->system_cores, part->system_cores);
}

double usage_observed_ns(const struct profile *profile, uint32_t process)
{
    if (process != PROFILE_NONE && profile->processes.items[process].observed_ns > 0)
        return (double)profile->processes.items[process].observed_ns;
    return profile->duration_ns > 0 ? (double)profile->duration_ns : NAN;
}

char *usage_process_title(const struct profile_process *process)
{
    return title_shorten(process->name, process->command_line);
}

static struct usage usage_during(const struct profile *profile, uint32_t process)
{
    struct usage usage = usage_none();
    usage.process = process;
    usage.presence =
        fmin(usage_observed_ns(profile, process) / usage_observed_ns(profile, PROFILE_NONE), 1);
    return usage;
}

struct usage usage_of_thread(const struct profile *profile, const struct profile_thread *thread)
{
    double observed_ns = usage_observed_ns(profile, thread->process);
    double seconds = observed_ns / NS_PER_S;
    struct usage usage = usage_during(profile, thread->process);
    usage.threads = 1;
    usage.cores = known_or_nan(thread->cpu_ns) / observed_ns;
    usage.alloc_bytes = known_or_nan(thread->alloc.bytes);
    usage.alloc_rate = usage.alloc_bytes / seconds;
    usage.net_bytes = usage.alloc_bytes - known_or_nan(thread->alloc.freed_bytes);
    usage.net_rate = usage.net_bytes / seconds;
    usage.fault_rate = known_or_nan(thread->minor_faults) / seconds;
    add_known(&usage.fault_rate, known_or_nan(thread->major_faults) / seconds);
    if (thread->system_ns >= 0 && thread->system_ns <= thread->cpu_ns) {
        usage.split_ns = (double)thread->cpu_ns;
        usage.split_cores = usage.cores;
        usage.system_cores = (double)thread->system_ns / observed_ns;
    }
    return usage;
}

struct usage *usage_of_processes(const struct profile *profile)
{
    struct usage *usages = mem_alloc(profile->processes.count, sizeof(*usages));
    for (size_t i = 0; i < profile->processes.count; i++)
        usages[i] = usage_during(profile, i);
    VEC_FOREACH (thread, &profile->threads) {
        struct usage usage = usage_of_thread(profile, thread);
        usage.threads = profile_known(thread->tid); /* else it only holds allocation sites */
        if (thread->process != PROFILE_NONE)
            usage_add(&usages[thread->process], &usage);
    }
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (profile_known(process->cpu_ns))
            usages[i].cores = (double)process->cpu_ns / usage_observed_ns(profile, i);
        usages[i].rss_bytes = known_or_nan(process->rss_end_bytes);
        usages[i].rss_growth_bytes = usages[i].rss_bytes - known_or_nan(process->rss_start_bytes);
        usages[i].heap_growth_bytes =
            known_or_nan(process->heap_end_bytes) - known_or_nan(process->heap_start_bytes);
    }
    return usages;
}

/** A process comes or goes. */
struct change {
    int64_t at_ns;
    bool comes;
    double rss_bytes;
};

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    return COMPARE(a->at_ns, b->at_ns) ?: COMPARE(a->comes, b->comes);
}

/** A file of an earlier release does not say when, so all its processes count as there together. */
static int64_t comes_ns(const struct profile_process *process)
{
    return MAX(process->first_seen_ns, 0);
}

/** By the time that an exit is noticed, the process that takes its place has often begun. */
static int64_t goes_ns(const struct profile_process *process)
{
    if (!profile_known(process->last_seen_ns))
        return INT64_MAX;
    return MAX(process->last_seen_ns - MAX(process->exit_lag_ns, 0), comes_ns(process) + 1);
}

static int64_t fullest_moment_ns(const struct profile *profile, const struct usage *usages,
                                 const bool *chosen)
{
    AUTO_VEC VEC(struct change) changes = {0};
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        if (isnan(usages[i].rss_bytes) || (chosen && !chosen[i]))
            continue;
        VEC_PUSH(&changes, (struct change){comes_ns(process), true, usages[i].rss_bytes});
        VEC_PUSH(&changes, (struct change){goes_ns(process), false, -usages[i].rss_bytes});
    }
    VEC_SORT(&changes, compare_changes);
    struct change fullest = {0};
    double rss_bytes = 0;
    VEC_FOREACH (change, &changes) {
        rss_bytes += change->rss_bytes;
        if (change->comes && rss_bytes >= fullest.rss_bytes)
            fullest = (struct change){change->at_ns, true, rss_bytes};
    }
    return fullest.at_ns;
}

struct usage usage_of_all(const struct profile *profile, const struct usage *usages,
                          const bool *chosen)
{
    int64_t moment_ns = fullest_moment_ns(profile, usages, chosen);
    struct usage total = usage_none();
    for (size_t i = 0; i < profile->processes.count; i++) {
        const struct profile_process *process = &profile->processes.items[i];
        struct usage part = usages[i];
        if (moment_ns < comes_ns(process) || moment_ns >= goes_ns(process))
            part.rss_bytes = part.rss_growth_bytes = part.heap_growth_bytes = NAN;
        if (!chosen || chosen[i])
            usage_add(&total, &part);
    }
    return total;
}

double *usage_site_bytes(const struct profile *profile, enum profile_weight weight)
{
    double *bytes = mem_alloc(profile->threads.count, sizeof(double));
    for (size_t i = 0; i < profile->threads.count; i++)
        bytes[i] = NAN;
    /* A thread without sites has none only if those of its process are told apart by thread. */
    AUTO_FREE bool *is_by_thread = mem_alloc(profile->processes.count, sizeof(bool));
    for (size_t i = 0; i < profile->processes.count; i++)
        is_by_thread[i] = profile_site_samples(&profile->processes.items[i], weight) == 0;
    VEC_FOREACH (stack, &profile->stacks) {
        const struct profile_thread *thread = &profile->threads.items[stack->thread];
        add_known(&bytes[stack->thread], known_or_nan(stack->weights[weight]));
        if (thread->process != PROFILE_NONE && profile_known(thread->tid))
            is_by_thread[thread->process] |= profile_known(stack->weights[weight]);
    }
    for (size_t i = 0; i < profile->threads.count; i++) {
        uint32_t process = profile->threads.items[i].process;
        if (process != PROFILE_NONE && is_by_thread[process])
            add_known(&bytes[i], 0);
    }
    return bytes;
}

struct sample_totals sample_totals(const struct profile *profile, enum measure measure)
{
    struct sample_totals totals = {0};
    VEC_FOREACH (whole, &profile->stacks) {
        const struct profile_stack user = profile_user_stack(profile, whole), *stack = &user;
        size_t frames = 0, unnamed = 0;
        for (size_t level = 0; level < stack->depth; level++) {
            const struct profile_location *location = profile_stack_location(profile, stack, level);
            frames += MAX(location->frame_count, 1);
            unnamed += !location->frame_count;
            for (size_t i = 0; i < location->frame_count; i++)
                unnamed += !profile->catalog->frames.items[location->first_frame + i].function;
        }
        double weight = measure_stack(measure, stack);
        totals.samples += weight;
        totals.incomplete += stack->incomplete_reason ? weight : 0;
        totals.frames += weight * (double)frames;
        totals.unnamed_frames += weight * (double)unnamed;
    }
    return totals;
}
