#include "inspect/deadlocks.h"

#include "inspect/deadlock_links.h"
#include "inspect/holders.h"
#include "util/clock.h"

#define ATTEMPTS 8 /* at one reading: a signal may wake a thread that is stuck all the same */

struct suspect {
    waiter_list shown;  /* a cycle, or all who wait for one abandoned lock; empty once cleared */
    waiter_list all;    /* those, and everybody else who could end one of their waits */
    struct waiter root; /* the inspected thread that led to it */
    bool is_abandoned;
};

typedef VEC(struct suspect) suspect_list;

struct search {
    struct scene *scene;
    suspect_list suspects;
    waiter_list order;
    struct int_map visited; /* the place in `order`, by tid */
    struct int_map by_lock; /* the suspect for each abandoned one */
};

static bool is_abandoned(struct waiter waiter)
{
    const struct lock *lock = &waiter_thread(waiter)->lock;
    return !lock->has_timeout && holder_of(waiter.inspection, lock).kind == HOLDER_EXITED;
}

static void add_abandoned(struct search *search, struct waiter root, struct waiter waiter)
{
    uint64_t key = hash_mix((uintptr_t)waiter.inspection, 0) ^ waiter_thread(waiter)->lock.address;
    uint64_t index = search->suspects.count;
    if (!int_map_get(&search->by_lock, key, &index)) {
        int_map_put(&search->by_lock, key, index);
        VEC_PUSH(&search->suspects, (struct suspect){.root = root, .is_abandoned = true});
    }
    VEC_PUSH(&search->suspects.items[index].shown, waiter);
}

static bool is_held_up(enum dependence dependence)
{
    return dependence != DEPENDS_ON_WRITER && dependence != DEPENDS_ON_CHILD;
}

/**
 * A cycle of reads and waits for children alone is how many an idle daemon waits for a signal,
 * whose handler then writes to the pipe.
 */
static void add_cycle(struct search *search, struct waiter root, size_t first)
{
    struct suspect suspect = {.root = root};
    for (size_t i = first; i < search->order.count && !suspect.shown.count; i++) {
        if (is_held_up(wait_graph_dependence(search->order.items[i])))
            VEC_APPEND(&suspect.shown, search->order.items + first, search->order.count - first);
    }
    if (suspect.shown.count)
        VEC_PUSH(&search->suspects, suspect);
}

/** Go from each thread to the first that it depends on: a walk that meets itself is a cycle. */
static void walk(struct search *search, struct waiter root)
{
    size_t start = search->order.count;
    bool has_reason = false;
    struct waiter waiter = root;
    uint64_t place;
    while (!int_map_get(&search->visited, waiter_thread(waiter)->tid, &place)) {
        enum dependence dependence = wait_graph_dependence(waiter);
        has_reason |= is_held_up(dependence);
        /* Finding who writes means looking into every process, and most readers are just idle. */
        if (dependence == DEPENDS_ON_WRITER && !has_reason) {
            for (; search->order.count > start; search->order.count--)
                int_map_remove(&search->visited,
                               waiter_thread(search->order.items[search->order.count - 1])->tid);
            if (!wait_graph_first_child(search->scene, waiter, &waiter))
                return;
            continue;
        }
        int_map_put(&search->visited, waiter_thread(waiter)->tid, search->order.count);
        VEC_PUSH(&search->order, waiter);
        AUTO_VEC waiter_list awaited = {0};
        if (!wait_graph_list_awaited(search->scene, waiter, &awaited)) {
            if (dependence == DEPENDS_ON_LOCK && is_abandoned(waiter))
                add_abandoned(search, root, waiter);
            return;
        }
        waiter = awaited.items[0];
    }
    if (place >= start)
        add_cycle(search, root, place);
}

/** List all that the @suspect's cycle depends on. False if any of them could get on. */
static bool list_all(struct scene *scene, const struct suspect *suspect, waiter_list *all)
{
    AUTO(int_map_free) struct int_map listed = {0};
    VEC_APPEND(all, suspect->shown.items, suspect->shown.count);
    VEC_FOREACH (waiter, all)
        int_map_put(&listed, waiter_thread(*waiter)->tid, 0);
    for (size_t i = 0; i < all->count; i++) {
        AUTO_VEC waiter_list awaited = {0};
        if (suspect->is_abandoned ? !is_abandoned(all->items[i])
                                  : !wait_graph_list_awaited(scene, all->items[i], &awaited))
            return false;
        VEC_FOREACH (next, &awaited) {
            uint64_t unused;
            if (!int_map_get(&listed, waiter_thread(*next)->tid, &unused))
                VEC_PUSH(all, *next);
            int_map_put(&listed, waiter_thread(*next)->tid, 0);
        }
    }
    return true;
}

/** How often the threads have been on a core, or -1 if one is gone. */
static int64_t count_runs(const waiter_list *waiters)
{
    int64_t runs = 0;
    VEC_FOREACH (waiter, waiters) {
        int64_t own =
            process_count_runs(inspection_process(waiter->inspection), waiter_thread(*waiter)->tid);
        if (own < 0)
            return -1;
        runs += own;
    }
    return runs;
}

static bool waits_as_before(struct waiter waiter)
{
    const struct inspection_thread *thread = waiter_thread(waiter);
    if (thread->lock.kind == LOCK_NONE)
        return inspection_is_current(waiter.inspection, thread);
    struct lock now = inspection_current_lock(waiter.inspection, thread);
    return now.kind == thread->lock.kind && now.address == thread->lock.address &&
           now.owner == thread->lock.owner && !now.has_timeout;
}

static bool all_wait_as_before(const waiter_list *waiters)
{
    VEC_FOREACH (waiter, waiters) {
        if (!waits_as_before(*waiter))
            return false;
    }
    return true;
}

static bool depends_as_before(struct scene *scene, const struct suspect *suspect)
{
    AUTO_VEC waiter_list now = {0};
    return list_all(scene, suspect, &now) && now.count == suspect->all.count &&
           memcmp(now.items, suspect->all.items, now.count * sizeof(*now.items)) == 0;
}

/*
 * Locks that are read one by one can show a cycle that never was. So all the threads must be
 * blocked before the reading, and none may have run by its end: then it is true of one instant.
 */
static bool is_stuck(struct scene *scene, const struct suspect *suspect)
{
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        /* One that waits for the GIL wakes every 5 ms, and may need our core to block again. */
        if (attempt)
            nanosleep(&(struct timespec){.tv_nsec = NS_PER_MS}, NULL);
        int64_t runs = count_runs(&suspect->all);
        bool were_blocked = runs >= 0 && all_wait_as_before(&suspect->all);
        if (were_blocked && depends_as_before(scene, suspect) &&
            all_wait_as_before(&suspect->all) && count_runs(&suspect->all) == runs)
            return true;
    }
    return false;
}

static bool may_time_out(const struct suspect *suspect)
{
    VEC_FOREACH (waiter, &suspect->all) {
        if (wait_graph_dependence(*waiter) == DEPENDS_ON_FILE_LOCK &&
            wait_graph_may_time_out(*waiter))
            return true;
    }
    return false;
}

/** A process of @suspect that is neither chosen nor a descendant of one, or 0. */
static pid_t find_stranger(struct scene *scene, const struct suspect *suspect)
{
    VEC_FOREACH (waiter, &suspect->shown) {
        if (!scene_descends_from_chosen(scene, waiter->inspection))
            return inspection_process(waiter->inspection)->pid;
    }
    return 0;
}

static void add_member(struct profile_deadlock *deadlock, struct waiter waiter)
{
    if (waiter_thread(waiter)->entry == PROFILE_NONE)
        return;
    if (!deadlock->threads.count)
        deadlock->process = waiter.inspection->subject.entry;
    VEC_PUSH(&deadlock->threads, waiter_thread(waiter)->entry);
}

/** Without its stacks, too little is known of a stranger to be sure. */
static void report(struct scene *scene, const struct suspect *suspect, struct profile *profile)
{
    struct profile_deadlock deadlock = {
        .process = suspect->root.inspection->subject.entry,
        .description = suspect->is_abandoned ? deadlock_links_of_abandoned(&suspect->shown)
                                             : deadlock_links_of_cycle(&suspect->shown),
    };
    pid_t stranger = find_stranger(scene, suspect);
    if (stranger && suspect->is_abandoned)
        return;
    if (stranger || may_time_out(suspect)) {
        struct finding doubt = {FINDING_UNCLEAR_CYCLE, stranger,
                                .next = deadlock.description->next};
        suspect->root.inspection->unclear = profile_intern_finding(profile, &doubt);
        return;
    }
    VEC_FOREACH (waiter, &suspect->shown)
        add_member(&deadlock, *waiter);
    if (!deadlock.threads.count)
        add_member(&deadlock, suspect->root);
    VEC_PUSH(&profile->deadlocks, deadlock);
}

/** Clears those that it does not uphold. Returns since when the others are known to wait, or 0. */
static int64_t take_first_reading(struct scene *scene, suspect_list *suspects)
{
    int64_t since_ns = 0;
    VEC_FOREACH (suspect, suspects) {
        if (!list_all(scene, suspect, &suspect->all) || !is_stuck(scene, suspect)) {
            VEC_FREE(&suspect->shown);
            continue;
        }
        VEC_FOREACH (waiter, &suspect->all)
            since_ns = MAX(since_ns, waiter_thread(*waiter)->since_ns ?: clock_now_ns());
    }
    return since_ns;
}

void deadlocks_find(struct scene *scene, struct profile *profile)
{
    struct search search = {.scene = scene};
    VEC_FOREACH (each, &scene->chosen) {
        for (size_t position = 0; position < (*each)->threads.count; position++)
            walk(&search, (struct waiter){*each, position});
    }
    int64_t since_ns = take_first_reading(scene, &search.suspects);
    if (since_ns) {
        inspection_await_second_reading(since_ns);
        /* An owner, or a reader, may only have been newer than our lists. */
        open_files_free(scene->context.files);
        VEC_FOREACH (each, &scene->chosen)
            (*each)->has_listed_threads = false;
    }
    VEC_FOREACH (suspect, &search.suspects) {
        if (suspect->shown.count && is_stuck(scene, suspect))
            report(scene, suspect, profile);
        VEC_FREE(&suspect->shown);
        VEC_FREE(&suspect->all);
    }
    VEC_FREE(&search.suspects);
    VEC_FREE(&search.order);
    int_map_free(&search.visited);
    int_map_free(&search.by_lock);
}
