#include "report/thread_table.h"

#include <ctype.h>
#include <math.h>

#include "report/activity.h"
#include "report/basis.h"
#include "report/resting.h"

#define THREAD_ROWS 11
#define THREAD_ROWS_BELOW_PROCESSES 7
#define THREAD_ROWS_ABOVE_SITES 5
#define BLOCKED_ROWS_BY_CPU 2
#define IDLE_ROWS 3 /* kept for idle threads, however many are busy */
#define BRIEF_CORES 0.05
#define WAITING_SHARE 0.05 /* a stack with less of its time on a core is a wait */

struct thread_listing {
    struct table *table;
    const struct labels *labels;
    struct usage_columns columns;
    bool with_host;
    enum measure place_measure; /* of the last column */
    bool stands_for_processes;
    const struct resting_place *rests; /* of each thread */
};

char *thread_table_mostly_in(const struct labels *labels, const struct usage_row *rows,
                             size_t count, enum measure measure)
{
    AUTO_FREE bool *chosen = mem_alloc(labels->profile->threads.count, sizeof(bool));
    for (size_t i = 0; i < count; i++)
        chosen[rows[i].index] = true;

    AUTO_FREE double *self = mem_alloc(labels->all.count, sizeof(double));
    uint32_t top = 0;
    double total = 0;
    VEC_FOREACH (stack, &labels->profile->stacks) {
        double weight = chosen[stack->thread] ? measure_stack(measure, stack) : 0;
        if (weight <= 0)
            continue;
        uint32_t leaf = measure_is_bytes(measure) ? activity_allocating_label(labels, stack)
                                                  : labels_user_leaf(labels, stack);
        total += weight;
        self[leaf] += weight;
        if (self[leaf] > self[top])
            top = leaf;
    }
    if (total <= 0)
        return NULL;

    struct basis basis = basis_of(labels->profile, measure, chosen);
    struct activity_place place = {0};
    if (measure == MEASURE_WALL)
        place = activity_longest_place(labels->profile, chosen);
    if (place.stack && profile_known(place.stack->weights[WEIGHT_CPU]) &&
        place.cpu_ns < place.wall_ns * WAITING_SHARE) {
        AUTO_FREE char *site = activity_call_site(labels, place.stack);
        return mem_printf("waiting in %s (%s)", site,
                          basis_share_text(basis, place.wall_ns, total).text);
    }
    return mem_printf("%s (%s)", labels_text(labels, top),
                      basis_share_text(basis, self[top], total).text);
}

/** One line for the threads behind @usage: by name if there is one, else as "N @group threads". */
static void add_thread_row(const struct thread_listing *listing, uint32_t index,
                           const struct usage *usage, const char *group, const char *activity)
{
    const struct profile *profile = listing->labels->profile;
    const struct profile_thread *thread = &profile->threads.items[index];
    const struct profile_process *process =
        thread->process == PROFILE_NONE ? NULL : &profile->processes.items[thread->process];
    struct table *table = listing->table;
    bool single = usage->threads == 1;

    if (listing->with_host)
        table_add(table, single && process && process->host ? process->host : "");
    if (profile->processes.count > 1)
        usage_cell_id(table, single && process ? process->pid : PROFILE_UNKNOWN);
    if (!listing->stands_for_processes)
        usage_cell_id(table, single ? thread->tid : PROFILE_UNKNOWN);
    AUTO_FREE char *title = listing->stands_for_processes ? usage_process_title(process) : NULL;
    if (single)
        table_add(table, title ?: profile_thread_name(thread) ?: "");
    else
        table_addf(table, "%s %s %s", text_count(usage->threads).text, group,
                   listing->stands_for_processes ? "processes" : "threads");
    if (listing->stands_for_processes)
        usage_cell_share(table, usage->cores);
    else
        usage_cells_add(table, usage, &listing->columns);
    /* Titles are long, and that it waits goes without saying. */
    bool is_terse = listing->stands_for_processes && text_starts_with(activity, "waiting in ");
    table_add(table, activity + (is_terse ? strlen("waiting in ") : 0));
}

static void add_busy_row(const struct thread_listing *listing, const struct usage_row *rows,
                         size_t count, const struct usage *usage, const char *group)
{
    AUTO_FREE char *activity =
        thread_table_mostly_in(listing->labels, rows, count, listing->place_measure);
    bool has_rest = count == 1 && !measure_is_bytes(listing->place_measure);
    add_thread_row(listing, rows->index, usage, group,
                   activity
                       ?: has_rest ? listing->rests[rows->index].text
                                   : "");
}

static void add_busy_threads(const struct thread_listing *listing, usage_rows *busy, size_t lines)
{
    VEC_SORT(busy, usage_rows_compare);
    size_t shown = usage_rows_count_shown(busy, lines);
    for (size_t i = 0; i < shown; i++)
        add_busy_row(listing, &busy->items[i], 1, &busy->items[i].usage, NULL);
    if (shown < busy->count) {
        struct usage rest = usage_rows_sum_from(busy, shown);
        add_busy_row(listing, &busy->items[shown], busy->count - shown, &rest, "more busy");
    }
}

/** Tells a server's processes apart by what their titles say, but not by their ports or ids. */
static uint64_t hash_title(const struct thread_listing *listing, const struct usage_row *row)
{
    const struct profile *profile = listing->labels->profile;
    uint64_t hash = 0;
    if (!listing->stands_for_processes)
        return hash;
    const char *title =
        profile->processes.items[profile->threads.items[row->index].process].command_line;
    for (; title && *title; title++)
        hash = isdigit((unsigned char)*title) ? hash : hash_mix(hash, (unsigned char)*title);
    return hash;
}

/** Turn the rows of @idle into one for each place of waiting, the largest group first. */
static void group_by_activity(const struct thread_listing *listing, usage_rows *idle)
{
    struct int_map groups = {0};
    size_t count = 0;
    VEC_FOREACH (row, idle) {
        uint64_t group = count, key = hash_title(listing, row) ^ (uintptr_t)row->activity;
        if (int_map_get(&groups, key, &group)) {
            usage_add(&idle->items[group].usage, &row->usage);
        } else {
            int_map_put(&groups, key, group);
            idle->items[count++] = *row;
        }
        if (!listing->stands_for_processes)
            idle->items[group].rank = (double)idle->items[group].usage.threads;
    }
    idle->count = count;
    int_map_free(&groups);
    VEC_SORT(idle, usage_rows_compare);
}

/** @word says what they are: "idle", "blocked" or "deadlocked". */
static void add_waiting_threads(const struct thread_listing *listing, usage_rows *idle,
                                size_t lines, const char *word)
{
    const struct profile *profile = listing->labels->profile;
    AUTO(string_pool_free) struct string_pool activities = {0};
    VEC_FOREACH (row, idle) {
        const char *activity = listing->rests[row->index].text;
        AUTO_FREE char *verdict =
            strcmp(word, "deadlocked") == 0 && text_starts_with(activity, "waiting ")
                ? mem_printf("deadlocked%s", strchr(activity, ' '))
                : NULL;
        row->activity = string_pool_add(&activities, verdict ?: activity);
        /* Of a server's processes the youngest serve its clients, and the oldest keep house. */
        if (listing->stands_for_processes)
            row->rank = (double)profile->processes.items[profile->threads.items[row->index].process]
                            .start_ticks;
    }
    if (listing->stands_for_processes)
        VEC_SORT(idle, usage_rows_compare);
    if (idle->count > lines)
        group_by_activity(listing, idle);

    size_t shown = usage_rows_count_shown(idle, lines);
    for (size_t i = 0; i < shown; i++)
        add_thread_row(listing, idle->items[i].index, &idle->items[i].usage, word,
                       idle->items[i].activity);
    if (shown < idle->count) {
        struct usage rest = usage_rows_sum_from(idle, shown);
        AUTO_FREE char *places = mem_printf("in %zu other places", idle->count - shown);
        AUTO_FREE char *more = mem_printf("more %s", word);
        add_thread_row(listing, idle->items[shown].index, &rest, more, places);
    }
}

static bool is_busy(const struct usage_row *row, const struct usage *total, enum measure measure)
{
    const struct usage *usage = &row->usage;
    if (measure_is_bytes(measure) && row->rank > 0)
        return true;
    if (usage_shows_site_bytes(total, measure))
        return false;
    return usage->cores >= USAGE_BUSY_CORES ||
           usage->alloc_rate > MAX(total->alloc_rate / 100, KIB) ||
           usage->net_rate > MAX(fabs(total->net_rate) / 10, KIB);
}

/** For each thread, whether it is in a deadlock or waits for one that is. Free the array. */
static bool *find_deadlocked(const struct profile *profile)
{
    bool *is_stuck = mem_alloc(profile->threads.count + 1, sizeof(bool));
    AUTO(int_map_free) struct int_map members = {0};
    VEC_FOREACH (deadlock, &profile->deadlocks) {
        VEC_FOREACH (member, &deadlock->threads) {
            const struct profile_thread *thread = &profile->threads.items[*member];
            is_stuck[*member] = true;
            int_map_put(&members, hash_mix(thread->process, thread->tid), 0);
        }
    }
    uint64_t unused;
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        is_stuck[i] |=
            profile_known(thread->wait.owner_tid) &&
            int_map_get(&members, hash_mix(thread->process, thread->wait.owner_tid), &unused);
    }
    return is_stuck;
}

bool thread_table_stands_for_processes(const struct profile *profile, enum measure measure)
{
    bool are_alone = measure == MEASURE_WALL && profile->processes.count > 1;
    VEC_FOREACH (thread, &profile->threads)
        are_alone &= thread->process != PROFILE_NONE &&
                     thread->tid == profile->processes.items[thread->process].pid;
    return are_alone;
}

static void add_thread_columns(const struct thread_listing *listing, const char *place_heading)
{
    struct table *table = listing->table;
    if (listing->with_host)
        table_add_column(table, "HOST", COLUMN_TEXT);
    if (listing->labels->profile->processes.count > 1)
        table_add_column(table, "PID", COLUMN_NUMBER);
    if (listing->stands_for_processes) {
        table_add_column(table, "PROCESS", COLUMN_TEXT);
        table_add_column(table, "CPU", COLUMN_NUMBER);
    } else {
        table_add_column(table, "TID", COLUMN_NUMBER);
        table_add_column(table, "THREAD", COLUMN_TEXT);
        usage_columns_add(table, &listing->columns);
    }
    table_add_column(table, place_heading, COLUMN_TEXT);
}

/** How many of @lines are still free, beside @kept for later rows; at least one. */
static size_t count_left(const struct table *table, size_t lines, size_t kept)
{
    size_t used = table_row_count(table) + kept;
    return lines > used ? lines - used : 1;
}

void thread_table_list(struct table *table, const struct labels *labels, const struct usage *total,
                       const double *site_bytes, enum measure measure)
{
    const struct profile *profile = labels->profile;
    AUTO_VEC usage_rows busy = {0};
    AUTO_VEC usage_rows idle = {0};
    AUTO_VEC usage_rows brief = {0};
    AUTO_VEC usage_rows stuck = {0};
    AUTO_VEC usage_rows blocked = {0};
    AUTO(resting_places_free) struct resting_places rests = resting_places_of(labels, measure);
    AUTO_FREE bool *is_stuck = find_deadlocked(profile);
    bool by_sites = usage_shows_site_bytes(total, measure);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        struct usage usage = usage_of_thread(profile, thread);
        usage.site_bytes = site_bytes ? site_bytes[i] : NAN;
        struct usage_row row = usage_row_new(i, usage, total, measure);
        usage_rows *rest = thread->state == THREAD_EXITED ? &brief : &idle;
        if (rests.of_thread[i].cause != WAIT_IDLE && !by_sites)
            rest = &blocked;
        usage_rows *list = is_busy(&row, total, measure) ? &busy : rest;
        list = is_stuck[i] && !by_sites ? &stuck : list;
        VEC_PUSH(list, row);
    }
    /* Threads that came and went may each have done little, and much together. */
    struct usage together = usage_rows_sum_from(&brief, 0);
    if (by_sites || !(together.cores >= BRIEF_CORES)) {
        VEC_APPEND(&idle, brief.items, brief.count);
        brief.count = 0;
    }

    /* Without sites, CPU stacks would read as the places that allocate. */
    bool no_sites = measure_is_bytes(measure) && !site_bytes;
    struct thread_listing listing = {table,
                                     labels,
                                     {total, measure, usage_rows_have_system_time(&busy)},
                                     profile_has_several_hosts(profile),
                                     no_sites ? MEASURE_CPU : measure,
                                     thread_table_stands_for_processes(profile, measure),
                                     rests.of_thread};
    static const char *const places[MEASURE_COUNT] = {
        [MEASURE_ALLOC] = "ALLOCATES MOSTLY IN", [MEASURE_LIVE] = "MOSTLY ALLOCATED IN"};
    add_thread_columns(&listing, no_sites ? "CPU MOSTLY IN" : places[measure] ?: "MOSTLY IN");

    bool is_below_processes = profile->processes.count > 1 && !listing.stands_for_processes;
    size_t lines = (size_t)labels->top
                       ?: is_below_processes ? THREAD_ROWS_BELOW_PROCESSES
                                             : THREAD_ROWS;
    if (by_sites) {
        add_busy_threads(&listing, &busy, (size_t)labels->top ?: THREAD_ROWS_ABOVE_SITES);
        struct usage rest = usage_rows_sum_from(&idle, 0);
        table->dim = true;
        if (idle.count)
            add_thread_row(&listing, idle.items[0].index, &rest, "other", "");
        return;
    }
    add_waiting_threads(&listing, &stuck, lines / 3 + 1, "deadlocked");
    if (measure == MEASURE_WALL)
        add_waiting_threads(&listing, &blocked, MAX(lines / 2, 1), "blocked");
    size_t later = measure == MEASURE_WALL ? 0 : MIN(blocked.count, BLOCKED_ROWS_BY_CPU);
    size_t for_idle = MIN(idle.count, MIN(IDLE_ROWS - later, (lines + 1) / 2));
    add_busy_threads(&listing, &busy,
                     count_left(table, lines, later + for_idle + (brief.count > 0)));
    if (brief.count)
        add_busy_row(&listing, brief.items, brief.count, &together, "exited");
    if (later)
        add_waiting_threads(&listing, &blocked, count_left(table, lines, for_idle), "blocked");
    table->dim = true;
    add_waiting_threads(&listing, &idle, count_left(table, lines, 0), "idle");
}
