#include "runtime/go/census.h"

#include "runtime/go/traceback.h"
#include "util/clock.h"

#define MAX_REASON_BYTES 64
#define REASON_COUNT 256
#define MAX_LIST_ATTEMPTS 8
#define CREATOR_SLOTS 4096
#define MANY 10000

struct slice {
    uint64_t items, count, capacity;
};

struct taker {
    const struct go_target *target;
    const struct go_globals *globals;
    struct goroutine_census *census;
    int64_t deadline_ns;
    bool is_late;
    uint32_t by_creator[CREATOR_SLOTS]; /* how many have been met, by a hash of that */
    struct go_tracer tracer;
    struct hash_index index;                  /* of the census's groups */
    const char *wait_states[2][REASON_COUNT]; /* by whether it is leaked; NULL until needed */
    struct goroutine_group sought;            /* whose calls are the tracer's */
};

static const struct finding over_limit = {.kind = FINDING_STACK_OVER_LIMIT};

static void taker_free(struct taker *taker)
{
    go_tracer_free(&taker->tracer);
    hash_index_free(&taker->index);
}

static bool read_slice(const struct go_target *target, uint64_t address, struct slice *slice_ret)
{
    return go_target_read(target, address, slice_ret, sizeof(*slice_ret)) && slice_ret->count &&
           slice_ret->count <= slice_ret->capacity && slice_ret->capacity <= UINT32_MAX;
}

bool go_census_is_list(const struct go_target *target, const struct go_g_layout *layout,
                       uint64_t address)
{
    struct slice list;
    uint64_t first;
    struct go_g g;
    return read_slice(target, address, &list) &&
           go_target_read(target, list.items, &first, sizeof(first)) &&
           go_g_read(target, layout, first, &g) && g.self == first;
}

static bool read_reason(const struct go_target *target, uint64_t table, uint64_t number,
                        char text[MAX_REASON_BYTES])
{
    struct {
        uint64_t bytes, length;
    } string;
    if (!go_target_read(target, table + number * sizeof(string), &string, sizeof(string)) ||
        !string.length || string.length >= MAX_REASON_BYTES)
        return false;
    text[string.length] = '\0';
    return go_target_read(target, string.bytes, text, string.length);
}

bool go_census_is_wait_reasons(const struct go_target *target, uint64_t address)
{
    char text[MAX_REASON_BYTES];
    return read_reason(target, address, 1, text) && strcmp(text, "GC assist marking") == 0;
}

/** The list only grows, but then it moves, and the old one's memory is reused. */
static struct error *copy_list(struct taker *taker, address_list *records)
{
    for (int attempt = 0; attempt < MAX_LIST_ATTEMPTS; attempt++) {
        struct slice before, after;
        if (!read_slice(taker->target, taker->globals->all_gs, &before))
            continue;
        size_t count = MIN(before.count, GO_CENSUS_MAX_RECORDS), size = count * sizeof(uint64_t);
        if (!mem_has_room(size))
            return error_new(ERROR_FAILURE, "there is no memory for their list");
        if (go_target_read(taker->target, before.items, VEC_RESERVE(records, count), size) &&
            read_slice(taker->target, taker->globals->all_gs, &after) &&
            after.items == before.items) {
            records->count = count;
            taker->census->unread = (int64_t)(before.count - count);
            return NULL;
        }
    }
    return error_new(ERROR_FAILURE, "the runtime's list of them is gone or damaged");
}

static const char *name_wait(struct taker *taker, uint8_t reason, bool is_leaked)
{
    const char **name = &taker->wait_states[is_leaked][reason];
    if (*name)
        return *name;
    char text[MAX_REASON_BYTES];
    uint64_t table = taker->globals->wait_reasons;
    bool is_named = table && read_reason(taker->target, table, reason, text);
    AUTO_FREE char *state =
        mem_printf("%s%s", is_named ? text : "waiting", is_leaked ? " (leaked)" : "");
    return *name = string_pool_add(&taker->census->states, state);
}

/** As in the heading of Go's own traceback. Equal states have equal addresses. */
static const char *name_state(struct taker *taker, const struct go_g *g)
{
    static const char *const names[] = {
        [GO_RUNNABLE] = "runnable",   [GO_RUNNING] = "running",     [GO_SYSCALL] = "syscall",
        [GO_COPYSTACK] = "copystack", [GO_PREEMPTED] = "preempted",
    };
    if (g->status == GO_WAITING || g->status == GO_LEAKED)
        return name_wait(taker, g->wait_reason, g->status == GO_LEAKED);
    return g->status < ARRAY_SIZE(names) ? names[g->status] : NULL;
}

/** One that the runtime started is the program's while it runs a finalizer, or a call from C. */
static bool is_system(const struct taker *taker, const struct go_g *g)
{
    struct go_function start;
    return !taker->tracer.has_program_code &&
           go_target_function(taker->target, g->start_pc, &start) &&
           go_function_is_runtime(&start) && strcmp(start.name, "runtime.main") != 0 &&
           strcmp(start.name, "runtime.corostart") != 0 && !start.is_outermost;
}

static bool group_matches(const void *opaque, uint32_t position)
{
    const struct taker *taker = opaque;
    const struct goroutine_group *a = &taker->census->groups.items[position], *b = &taker->sought;
    if (a->state != b->state || a->incomplete_reason != b->incomplete_reason ||
        a->is_system != b->is_system || a->created_at != b->created_at || a->depth != b->depth)
        return false;
    /* The addresses imply which of them are return addresses. */
    for (size_t i = 0; i < a->depth; i++) {
        if (taker->census->calls.items[a->first_call + i].address !=
            taker->tracer.calls.items[i].address)
            return false;
    }
    return true;
}

/** The group like `sought`. A new one is added only if it @may_be_new; otherwise NULL. */
static struct goroutine_group *find_group(struct taker *taker, bool may_be_new)
{
    struct goroutine_census *census = taker->census;
    struct goroutine_group *sought = &taker->sought;
    sought->incomplete_reason = taker->tracer.incomplete_reason;
    sought->first_call = census->calls.count;
    sought->depth = taker->tracer.calls.count;
    uint64_t hash = hash_mix((uintptr_t)sought->state, sought->created_at);
    VEC_FOREACH (call, &taker->tracer.calls)
        hash = hash_mix(hash, call->address);
    uint32_t position = hash_index_find(&taker->index, hash, group_matches, taker);
    if (position != HASH_NONE)
        return &census->groups.items[position];
    if (!may_be_new)
        return NULL;
    hash_index_add(&taker->index, hash, census->groups.count);
    VEC_APPEND(&census->calls, taker->tracer.calls.items, sought->depth);
    return VEC_PUSH(&census->groups, *sought);
}

/** Beyond the limits a new group loses its stack and then its creator, but is still counted. */
static struct goroutine_group *choose_group(struct taker *taker)
{
    const struct goroutine_census *census = taker->census;
    bool has_room = census->groups.count < GO_CENSUS_MAX_STACKS;
    struct goroutine_group *group = find_group(
        taker, has_room && census->calls.count + taker->tracer.calls.count <= GO_CENSUS_MAX_CALLS);
    if (group)
        return group;
    go_tracer_give_up(&taker->tracer, &over_limit);
    if (!has_room)
        taker->sought.created_at = 0;
    return find_group(taker, true);
}

static void count_goroutine(struct taker *taker, const struct go_g *g)
{
    struct go_function creator;
    bool has_creator = go_target_function(taker->target, g->created_at - 1, &creator);
    taker->sought = (struct goroutine_group){
        .state = name_state(taker, g),
        .is_system = is_system(taker, g),
        .created_at = has_creator ? g->created_at - taker->target->bias : 0,
        .lowest_id = INT64_MAX,
    };
    struct goroutine_group *group = choose_group(taker);
    group->count++;
    group->lowest_id = MIN(group->lowest_id, (int64_t)MIN(g->id, INT64_MAX));
    /* The time of the first collection that found it waiting, which stays until it runs. */
    int64_t since_ns = (int64_t)g->waiting_since_ns;
    bool waits = g->status == GO_WAITING || g->status == GO_LEAKED || g->status == GO_SYSCALL;
    if (waits && since_ns > 0)
        group->waiting_since_ns = MIN(group->waiting_since_ns ?: INT64_MAX, since_ns);
}

/** A record that is just being reused may make no sense for a moment. */
static bool read_record(const struct taker *taker, uint64_t address, struct go_g *g_ret)
{
    for (int attempt = 0; attempt < 2; attempt++) {
        if (go_g_read(taker->target, &taker->globals->layout, address, g_ret))
            return true;
    }
    return false;
}

/** Whether many that were started at the same place have come before @g. */
static bool is_one_of_many(struct taker *taker, const struct go_g *g)
{
    return ++taker->by_creator[hash_mix(0, g->created_at) % CREATOR_SLOTS] > MANY;
}

/** Count the goroutine at @address, if any. False if it @may_wait for the others, and should. */
static bool take_record(struct taker *taker, uint64_t address, bool may_wait)
{
    struct go_g g;
    if (!read_record(taker, address, &g)) {
        taker->census->unread += address != 0; /* the last may be counted before it is stored */
        return true;
    }
    if (go_g_is_unused(&g))
        return true;
    if (may_wait && !taker->is_late && is_one_of_many(taker, &g))
        return false;
    taker->is_late = taker->is_late || clock_read_ns(CLOCK_THREAD_CPUTIME_ID) >= taker->deadline_ns;
    if (taker->is_late)
        go_tracer_give_up(&taker->tracer, &over_limit);
    else
        go_tracer_trace(&taker->tracer, &g);
    if (!go_g_is_unused(&g))
        count_goroutine(taker, &g);
    return true;
}

struct error *go_census_take(const struct go_target *target, const struct go_globals *globals,
                             int64_t deadline_ns, struct goroutine_census *census)
{
    AUTO(taker_free)
    struct taker taker = {target, globals, census, deadline_ns,
                          .tracer = {target, .layout = &globals->layout}};
    AUTO_VEC address_list records = {0};
    TRY(copy_list(&taker, &records));
    /* The bulk of a huge leak comes last, so that it cannot use up the time of all the others. */
    size_t put_off = 0;
    VEC_FOREACH (record, &records) {
        if (!take_record(&taker, *record, true))
            records.items[put_off++] = *record;
    }
    records.count = put_off;
    VEC_FOREACH (record, &records)
        take_record(&taker, *record, false);
    return NULL;
}
