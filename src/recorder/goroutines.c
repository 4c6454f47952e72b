#include "recorder/goroutines.h"

#include <limits.h>
#include <unistd.h>

#include "runtime/table.h"
#include "util/clock.h"

/* Of CPU time, for the stacks of all processes. Samples queue up meanwhile. */
#define BUDGET_NS (2 * NS_PER_S)
#define BUDGET_WHILE_SAMPLING_NS (250 * NS_PER_MS)

struct listing {
    struct stack_builder *builder;
    struct profile *profile;
    int64_t deadline_ns;
    uint32_t index; /* of the process in the profile */
    struct process *process;
};

/** The present time on the monotonic clock of @process; unknown in another time namespace. */
static int64_t read_its_clock(struct process *process)
{
    char ours[NAME_MAX] = "";
    AUTO_FREE char *theirs = process_read_link(process, "ns/time");
    bool has_namespaces = readlink("/proc/self/ns/time", ours, sizeof(ours) - 1) > 0;
    return !has_namespaces || strcmp(ours, theirs ?: "") == 0 ? clock_now_ns() : PROFILE_UNKNOWN;
}

static void add_groups(struct listing *listing, struct module *module,
                       const struct goroutine_census *census)
{
    struct profile *profile = listing->profile;
    struct stack_builder *builder = listing->builder;
    int64_t now_ns = read_its_clock(listing->process);
    VEC_FOREACH (group, &census->groups) {
        bool is_timed = group->waiting_since_ns && group->waiting_since_ns <= now_ns;
        struct profile_goroutines added = {
            .process = listing->index,
            .count = group->count,
            .lowest_id = group->lowest_id,
            .state = profile_intern(profile, group->state),
            .is_system = group->is_system,
            .waited_ns = is_timed ? now_ns - group->waiting_since_ns : PROFILE_UNKNOWN,
            .created_by = group->created_at
                              ? stack_builder_locate(builder, module, group->created_at, true)
                              : PROFILE_NONE,
            .incomplete_reason = profile_intern_finding(profile, group->incomplete_reason),
        };
        for (size_t level = 0; level < group->depth; level++) {
            const struct goroutine_call *call = &census->calls.items[group->first_call + level];
            VEC_PUSH(&added.locations,
                     stack_builder_locate(builder, module, call->address, call->is_return_address));
        }
        VEC_PUSH(&profile->goroutines, added);
    }
}

static struct error *list_module(struct listing *listing, const struct runtime *runtime,
                                 const struct loaded_module *loaded)
{
    AUTO(goroutine_census_free) struct goroutine_census census = {0};
    TRY(runtime->list_goroutines(listing->process, loaded, listing->deadline_ns, &census));
    add_groups(listing, loaded->module, &census);
    if (census.unread)
        profile_note(listing->profile,
                     &(struct finding){FINDING_GOROUTINES_LEFT_OUT, listing->process->pid,
                                       .values = {census.unread}});
    return NULL;
}

/** A plugin has a copy of the runtime that is not in use, so one success makes up for failures. */
static struct error *list_modules(struct listing *listing, const struct address_space *space)
{
    AUTO_ERROR struct error *failure = NULL;
    bool has_succeeded = false;
    size_t count;
    const struct loaded_module *loaded = address_space_modules(space, &count);
    for (size_t i = 0; i < count; i++) {
        struct image *image = loaded[i].module->image;
        const struct runtime *runtime = image ? runtime_that_compiled(image) : NULL;
        if (!runtime || !runtime->list_goroutines)
            continue;
        AUTO_ERROR struct error *error = list_module(listing, runtime, &loaded[i]);
        has_succeeded |= !error;
        failure = failure ?: TAKE(error);
    }
    return has_succeeded ? NULL : TAKE(failure);
}

void goroutines_add(const struct tree *tree, const struct sum *sum)
{
    struct recording *recording = tree->recording;
    int64_t budget_ns = recording->frequency_hz ? BUDGET_WHILE_SAMPLING_NS : BUDGET_NS;
    struct listing listing = {recording->builder, sum->profile,
                              .deadline_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) + budget_ns};
    VEC_FOREACH (member, &tree->members) {
        const struct waiters *waiters = recorder_process_waiters(member->target);
        listing.process = waiters->process;
        listing.index = sum_process_index(sum, waiters->sampled);
        if (!*waiters->program || listing.index == PROFILE_NONE)
            continue;
        AUTO_ERROR struct error *error = list_modules(&listing, program_space(*waiters->program));
        if (error)
            profile_note(sum->profile, &(struct finding){FINDING_GOROUTINES_UNREADABLE, member->pid,
                                                         .detail = error->message});
    }
    stack_builder_name(recording->builder);
}
