#include "report/wait_groups.h"

#include "report/wording/wording.h"

struct order {
    const struct profile *profile;
    enum wait_grouping grouping;
    const char **objects; /* of each total, in words; those that read the same share an address */
};

static uint32_t thread_of(const struct profile *profile, const struct profile_wait_total *total)
{
    return profile->stacks.items[total->stack].thread;
}

static uint32_t process_of(const struct profile *profile, const struct profile_wait_total *total)
{
    return profile->threads.items[thread_of(profile, total)].process;
}

static bool is_in_memory(const struct finding *object)
{
    return object && object->kind >= FINDING_FUTEX_WORD && object->kind <= FINDING_RUNTIME_LOCK &&
           !object->next;
}

static int compare_subjects(const struct order *order, const struct profile_wait_total *a,
                            const struct profile_wait_total *b)
{
    const struct profile_wait_total *first = order->profile->waits.items;
    bool by_owner = order->grouping == WAITS_BY_OWNER;
    int result = COMPARE((uintptr_t)order->objects[a - first], (uintptr_t)order->objects[b - first])
                     ?: strcmp(a->wait.call ?: "", b->wait.call ?: "");
    if (!result && !by_owner)
        result = COMPARE(is_in_memory(a->wait.object), is_in_memory(b->wait.object));
    if (!result && (by_owner || is_in_memory(a->wait.object)))
        result = COMPARE(process_of(order->profile, a), process_of(order->profile, b));
    return result ?: by_owner ? COMPARE(a->wait.owner_tid, b->wait.owner_tid) : 0;
}

static int compare_totals(const void *left, const void *right, void *opaque)
{
    const struct order *order = opaque;
    const struct profile_wait_total *a = *(const void *const *)left,
                                    *b = *(const void *const *)right;
    return compare_subjects(order, a, b)
               ?: COMPARE(thread_of(order->profile, a), thread_of(order->profile, b)) ?: COMPARE(a, b);
}

static int compare_groups(const void *left, const void *right)
{
    const struct wait_group *a = left, *b = right;
    return COMPARE(b->wait.cause, a->wait.cause)
               ?: COMPARE(b->wall_ns, a->wall_ns) ?: COMPARE(a->totals[0], b->totals[0]);
}

char *wait_object_without_holders(const struct finding *object)
{
    if (!object || !object->next || object->next->kind != FINDING_LOCKED_BY)
        return wording_of(object);
    struct finding bare = *object;
    bare.next = NULL;
    return wording_of(&bare);
}

static const char **word_objects(const struct profile *profile, enum wait_grouping grouping,
                                 struct string_pool *texts)
{
    const char **objects = mem_alloc(profile->waits.count + 1, sizeof(*objects));
    for (size_t i = 0; i < profile->waits.count; i++) {
        const struct finding *object = profile->waits.items[i].wait.object;
        AUTO_FREE char *words =
            grouping == WAITS_BY_OBJECT ? wait_object_without_holders(object) : wording_of(object);
        objects[i] = string_pool_add(texts, words);
    }
    return objects;
}

struct wait_groups wait_groups_of(const struct profile *profile, enum wait_grouping grouping)
{
    struct wait_groups groups = {0};
    AUTO(string_pool_free) struct string_pool texts = {0};
    AUTO_FREE const char **objects = word_objects(profile, grouping, &texts);
    struct order order = {profile, grouping, objects};
    VEC_RESERVE(&groups.totals, profile->waits.count);
    VEC_FOREACH (total, &profile->waits) {
        if (total->wall_ns > 0)
            VEC_PUSH(&groups.totals, total);
    }
    qsort_r(groups.totals.items, groups.totals.count, sizeof(void *), compare_totals, &order);
    struct wait_group *group = NULL;
    VEC_FOREACH (each, &groups.totals) {
        const struct profile_wait_total *total = *each;
        if (!group || compare_subjects(&order, group->totals[0], total))
            group =
                VEC_PUSH(&groups.all, (struct wait_group){total->wait, process_of(profile, total),
                                                          .totals = each});
        group->threads +=
            !group->count || thread_of(profile, each[-1]) != thread_of(profile, total);
        group->count++;
        group->wait.cause = MAX(group->wait.cause, total->wait.cause);
        profile_accumulate(&group->wall_ns, total->wall_ns);
    }
    VEC_SORT(&groups.all, compare_groups);
    return groups;
}

void wait_groups_free(struct wait_groups *groups)
{
    VEC_FREE(&groups->all);
    VEC_FREE(&groups->totals);
}

static int compare_places(const void *left, const void *right)
{
    const struct owner_place *a = left, *b = right;
    return COMPARE(b->wall_ns, a->wall_ns) ?: COMPARE(a->stack, b->stack);
}

void wait_group_list_places(const struct profile *profile, const struct wait_group *group,
                            owner_places *places)
{
    AUTO(int_map_free) struct int_map by_hash = {0};
    VEC_RESERVE(places, 1);
    for (size_t i = 0; i < group->count; i++) {
        const struct profile_stack *stack = &group->totals[i]->owner_stack;
        if (!stack->depth)
            continue;
        uint64_t hash = hash_bytes((uintptr_t)stack->incomplete_reason,
                                   &profile->stack_locations.items[stack->first_location],
                                   stack->depth * sizeof(uint32_t));
        uint64_t position = places->count;
        if (!int_map_get(&by_hash, hash, &position)) {
            int_map_put(&by_hash, hash, position);
            VEC_PUSH(places, (struct owner_place){stack, 0});
        }
        profile_accumulate(&places->items[position].wall_ns, group->totals[i]->wall_ns);
    }
    VEC_SORT(places, compare_places);
}
