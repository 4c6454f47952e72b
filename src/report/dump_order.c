#include "report/dump_order.h"

#include "report/resting.h"
#include "report/wording/wording.h"

typedef int member_order(const struct profile *profile, const struct dump_member *a,
                         const struct dump_member *b);

static int compare_texts(const char *a, const char *b)
{
    return a == b ? 0 : strcmp(a ?: "", b ?: "");
}

static int compare_stacks(const struct profile *profile, uint32_t left, uint32_t right)
{
    if (left == PROFILE_NONE || right == PROFILE_NONE)
        return COMPARE(left, right);
    const struct profile_stack *a = &profile->stacks.items[left],
                               *b = &profile->stacks.items[right];
    const uint32_t *locations = profile->stack_locations.items;
    int order = COMPARE(a->depth, b->depth)
                    ?: COMPARE((uintptr_t)a->incomplete_reason, (uintptr_t)b->incomplete_reason);
    if (order || !a->depth)
        return order;
    return memcmp(locations + a->first_location, locations + b->first_location,
                  a->depth * sizeof(*locations));
}

static int compare_places(const struct profile *profile, const struct dump_member *left,
                          const struct dump_member *right)
{
    const struct profile_thread *a = left->thread, *b = right->thread;
    int order = compare_stacks(profile, a->last_stack, b->last_stack);
    order = order ?: COMPARE(a->state, b->state);
    order = order ?: COMPARE(a->holds_gil > 0, b->holds_gil > 0);
    order = order ?: compare_texts(a->wait.call, b->wait.call);
    return order ?: compare_texts(a->wait.kernel_function, b->wait.kernel_function);
}

static int compare_objects(const struct profile *profile, const struct dump_member *a,
                           const struct dump_member *b)
{
    (void)profile;
    return compare_texts(a->object, b->object)
               ?: COMPARE(a->thread->wait.owner_tid, b->thread->wait.owner_tid);
}

static int compare_members(const void *left, const void *right, void *profile)
{
    const struct dump_member *a = left, *b = right;
    int order = compare_places(profile, a, b) ?: compare_objects(profile, a, b);
    return order ?: COMPARE(a->thread->tid, b->thread->tid);
}

/** Among equals a thread of its own says more than a pool does. */
static int compare_groups(const void *left, const void *right)
{
    const struct dump_group *a = left, *b = right;
    int order = COMPARE(a->urgency, b->urgency) ?: COMPARE(a->count, b->count);
    return order ?: COMPARE(a->members->thread->tid, b->members->thread->tid);
}

/** Cut @whole into the runs that @order finds equal, and put the most urgent first. */
static void split(const struct profile *profile, const struct dump_group *whole,
                  member_order *order, dump_groups *parts)
{
    struct dump_group *part = NULL;
    for (size_t i = 0; i < whole->count; i++) {
        const struct dump_member *member = &whole->members[i];
        if (!part || order(profile, part->members, member))
            part = VEC_PUSH(parts, (struct dump_group){member, 0, URGENCY_IDLE});
        part->count++;
        part->urgency = MIN(part->urgency, member->urgency);
    }
    VEC_SORT(parts, compare_groups);
}

static enum urgency own_urgency(const struct profile_thread *thread, enum wait_cause cause)
{
    if (thread->state == THREAD_DISK_SLEEP)
        return URGENCY_DISK_SLEEP;
    if (thread->holds_gil > 0)
        return URGENCY_HOLDS_LOCK;
    if (thread->state == THREAD_RUNNING)
        return URGENCY_RUNNING;
    if (cause != WAIT_IDLE || profile_known(thread->wait.owner_tid))
        return URGENCY_HELD_UP;
    return thread->wait.cause == WAIT_FOR_PEER ? URGENCY_AWAITS_PEER : URGENCY_IDLE;
}

/** A capture of `watch` also has threads that had ended long before, or began afterwards. */
static bool was_there(const struct profile *profile, const struct profile_thread *thread)
{
    if (!profile->trigger.condition)
        return true;
    if (thread->process == PROFILE_NONE || thread->tid < 0 || thread->tid > INT32_MAX)
        return false;
    return thread->state != THREAD_STATE_UNKNOWN &&
           (thread->state != THREAD_EXITED || thread->last_stack != PROFILE_NONE);
}

static void list_members(const struct labels *labels, struct dump_order *dump)
{
    const struct profile *profile = labels->profile;
    __typeof__(dump->members) *members = &dump->members;
    AUTO(resting_places_free) struct resting_places rests = resting_places_of(labels, MEASURE_CPU);
    VEC_RESERVE(members, profile->threads.count);
    VEC_FOREACH (thread, &profile->threads) {
        enum wait_cause cause = rests.of_thread[members->count].cause;
        VEC_PUSH(members, (struct dump_member){thread, own_urgency(thread, cause), NULL});
        int_map_put(&dump->by_tid, thread->tid, (uintptr_t)thread);
    }
    VEC_FOREACH (thread, &profile->threads) {
        const struct profile_thread *owner = int_map_pointer(&dump->by_tid, thread->wait.owner_tid);
        struct dump_member *member = owner ? &members->items[owner - profile->threads.items] : NULL;
        if (member)
            member->urgency = MIN(member->urgency, URGENCY_HOLDS_LOCK);
    }
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        VEC_FOREACH (thread, &deadlock->threads)
            members->items[*thread].urgency = URGENCY_DEADLOCKED;
    }
    size_t kept = 0;
    VEC_FOREACH (member, members) {
        if (!was_there(profile, member->thread))
            continue;
        member->object = wording_of(member->thread->wait.object);
        members->items[kept++] = *member;
    }
    members->count = kept;
    qsort_r(members->items, members->count, sizeof(*members->items), compare_members,
            (void *)profile);
}

struct dump_order dump_order_of(const struct profile *profile, const struct report_options *options)
{
    struct dump_order order = {0};
    AUTO_LABELS struct labels *labels = labels_new(profile, options);
    list_members(labels, &order);
    split(profile,
          &(struct dump_group){.members = order.members.items, .count = order.members.count},
          compare_places, &order.places);
    return order;
}

void dump_order_free(struct dump_order *order)
{
    VEC_FOREACH (member, &order->members)
        free(member->object);
    VEC_FREE(&order->members);
    VEC_FREE(&order->places);
    int_map_free(&order->by_tid);
}

void dump_order_split(const struct dump_group *place, dump_groups *parts)
{
    split(NULL, place, compare_objects, parts);
}
