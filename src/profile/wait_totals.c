#include "profile/wait_totals.h"

/** Beyond this many, new entries have only their call. */
#define MAX_DETAILED 100000

struct key {
    const struct profile *profile;
    const struct profile_wait_total *total;
    const uint32_t *owner_locations;
};

static bool has_owner_stack(const struct key *key, const struct profile_wait_total *other)
{
    const struct profile_stack *a = &key->total->owner_stack, *b = &other->owner_stack;
    return a->depth == b->depth && a->incomplete_reason == b->incomplete_reason &&
           (!a->depth ||
            memcmp(key->owner_locations, &key->profile->stack_locations.items[b->first_location],
                   a->depth * sizeof(uint32_t)) == 0);
}

static bool matches(const void *opaque, uint32_t position)
{
    const struct key *key = opaque;
    const struct profile_wait_total *a = key->total, *b = &key->profile->waits.items[position];
    return a->stack == b->stack && a->wait.call == b->wait.call &&
           a->wait.object == b->wait.object && a->wait.owner_tid == b->wait.owner_tid &&
           a->wait.cause == b->wait.cause && has_owner_stack(key, b);
}

static uint64_t hash_key(const struct key *key)
{
    const struct profile_wait_total *total = key->total;
    const uint64_t words[] = {total->stack, (uintptr_t)total->wait.call,
                              (uintptr_t)total->wait.object, total->wait.owner_tid};
    uint64_t hash = hash_bytes(0, words, sizeof(words));
    size_t depth = total->owner_stack.depth;
    return depth ? hash_bytes(hash, key->owner_locations, depth * sizeof(uint32_t)) : hash;
}

static void forget_owner(struct profile_wait_total *total)
{
    total->wait.owner_tid = PROFILE_UNKNOWN;
    total->owner_stack = (struct profile_stack){0};
}

void wait_totals_add(struct profile *profile, const struct profile_wait_total *total,
                     const uint32_t *owner_locations)
{
    struct profile_wait_total entry = *total;
    const struct key key = {profile, &entry, owner_locations};
    uint32_t position = hash_index_find(&profile->wait_index, hash_key(&key), matches, &key);
    if (position == HASH_NONE && profile->waits.count >= MAX_DETAILED) {
        entry.wait.object = NULL;
        forget_owner(&entry);
        position = hash_index_find(&profile->wait_index, hash_key(&key), matches, &key);
    }
    if (position != HASH_NONE) {
        profile_accumulate(&profile->waits.items[position].wall_ns, entry.wall_ns);
        return;
    }
    hash_index_add(&profile->wait_index, hash_key(&key), profile->waits.count);
    entry.owner_stack.first_location = profile->stack_locations.count;
    VEC_APPEND(&profile->stack_locations, owner_locations, entry.owner_stack.depth);
    VEC_PUSH(&profile->waits, entry);
}

void wait_totals_renumber(struct profile *profile, const uint32_t *new_stack)
{
    size_t kept = 0;
    VEC_FOREACH (total, &profile->waits) {
        total->stack = new_stack[total->stack];
        if (total->stack != PROFILE_NONE)
            profile->waits.items[kept++] = *total;
    }
    profile->waits.count = kept;
    hash_index_free(&profile->wait_index);
}

static void keep_common(const struct profile *profile, struct profile_wait_total *sum,
                        const struct profile_wait_total *other)
{
    const struct profile_stack *stack = &sum->owner_stack;
    const struct key key = {
        profile, sum, stack->depth ? &profile->stack_locations.items[stack->first_location] : NULL};
    if (!has_owner_stack(&key, other))
        sum->owner_stack = (struct profile_stack){0};
    if (sum->wait.owner_tid != other->wait.owner_tid)
        forget_owner(sum);
    if (sum->wait.object != other->wait.object)
        sum->wait.object = NULL;
    if (sum->wait.call != other->wait.call)
        sum->wait.call = NULL;
    sum->wait.cause = MIN(sum->wait.cause, other->wait.cause);
    profile_accumulate(&sum->wall_ns, other->wall_ns);
}

void wait_totals_narrow(struct profile *profile, const int64_t *before_ns)
{
    AUTO(int_map_free) struct int_map by_stack = {0};
    size_t kept = 0;
    VEC_FOREACH (total, &profile->waits) {
        uint64_t position = kept;
        if (int_map_get(&by_stack, total->stack, &position))
            keep_common(profile, &profile->waits.items[position], total);
        else
            profile->waits.items[kept++] = *total;
        int_map_put(&by_stack, profile->waits.items[position].stack, position);
    }
    profile->waits.count = kept;
    hash_index_free(&profile->wait_index);
    VEC_FOREACH (total, &profile->waits) {
        int64_t whole_ns = before_ns[total->stack];
        int64_t left_ns = MIN(profile->stacks.items[total->stack].weights[WEIGHT_WALL], whole_ns);
        total->wall_ns =
            left_ns > 0 ? (int64_t)((__int128_t)total->wall_ns * left_ns / whole_ns) : 0;
    }
}
