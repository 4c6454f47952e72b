#include "report/summary_tables.h"

#include <inttypes.h>
#include <math.h>

#include "report/activity.h"
#include "report/system_time.h"
#include "report/title.h"

#define PROCESS_ROWS 5
#define THREAD_ROWS 11
#define THREAD_ROWS_BELOW_PROCESSES 7
#define THREAD_ROWS_ABOVE_SITES 5
#define IDLE_ROWS 3      /* kept for idle threads, however many are busy */
#define PROCESS_WIDTH 41 /* what the figures leave; the table would cut off a title's state */
#define BUSY_CORES 0.005
#define BRIEF_CORES 0.05
#define WAITING_SHARE 0.05 /* a stack with less of its time on a core is a wait */

/** A process, a thread, or a group of them. */
struct row {
    uint32_t index; /* of the first member */
    struct usage usage;
    double rank;
    const char *activity; /* of a group of idle threads */
};

typedef VEC(struct row) row_list;

/** Counters are exact, so the sum of the sampled sites is shown only where they cannot serve. */
static bool shows_site_bytes(const struct usage *total, enum measure measure)
{
    return !isnan(total->site_bytes) && (measure == MEASURE_LIVE || isnan(total->alloc_bytes));
}

static struct row row_new(uint32_t index, struct usage usage, const struct usage *total,
                          enum measure measure)
{
    double rank = usage.cores;
    if (measure_is_bytes(measure))
        rank = isnan(usage.alloc_rate) ? usage.fault_rate : usage.alloc_rate;
    if (shows_site_bytes(total, measure))
        rank = usage.site_bytes;
    return (struct row){index, usage, isnan(rank) ? 0 : rank, NULL};
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->rank != b->rank)
        return COMPARE(b->rank, a->rank);
    return COMPARE(a->index, b->index);
}

/** How many of @rows get a line of their own, if the rest shares the last of @lines. */
static size_t count_shown(const row_list *rows, size_t lines)
{
    return rows->count <= lines ? rows->count : lines - 1;
}

static struct usage sum_from(const row_list *rows, size_t first)
{
    struct usage sum = usage_none();
    for (size_t i = first; i < rows->count; i++)
        usage_add(&sum, &rows->items[i].usage);
    return sum;
}

static void add_id(struct table *table, int64_t id)
{
    if (profile_known(id))
        table_addf(table, "%" PRId64, id);
    else
        table_add(table, "");
}

static void add_bytes(struct table *table, double bytes, bool with_sign)
{
    if (isnan(bytes))
        table_add(table, "-");
    else
        table_addf(table, "%s%s", with_sign && bytes >= 0.5 ? "+" : "",
                   text_bytes(round(bytes)).text);
}

static void add_share(struct table *table, double share)
{
    table_add(table, isnan(share) ? "-" : percent_text(share, 1).text);
}

static bool has_notable_system_time(const row_list *rows)
{
    VEC_FOREACH (row, rows) {
        if (system_time_is_notable(&row->usage))
            return true;
    }
    struct usage sum = sum_from(rows, 0);
    return system_time_is_notable(&sum);
}

/** Beside the site that allocates most, it would read as that site's leak. */
static bool shows_net(const struct usage *total)
{
    return !isnan(total->net_rate) && isnan(total->site_bytes);
}

void summary_add_usage_columns(struct table *table, const struct usage_columns *columns)
{
    const struct usage *total = columns->total;
    table_add_column(table, "CPU", COLUMN_NUMBER);
    if (columns->with_system)
        table_add_column(table, "SYSTEM", COLUMN_NUMBER);
    if (shows_site_bytes(total, columns->measure)) {
        table_add_column(table, columns->measure == MEASURE_LIVE ? "LIVE" : "ALLOCATED",
                         COLUMN_NUMBER);
        return;
    }
    if (columns->measure == MEASURE_ALLOC && !isnan(total->alloc_bytes))
        table_add_column(table, "ALLOCATED", COLUMN_NUMBER);
    if (!isnan(total->alloc_rate))
        table_add_column(table, "ALLOC/s", COLUMN_NUMBER);
    else if (!isnan(total->fault_rate))
        table_add_column(table, "PAGE FAULTS/s", COLUMN_NUMBER);
    if (shows_net(total))
        table_add_column(table, "NET/s", COLUMN_NUMBER);
}

void summary_add_usage(struct table *table, const struct usage *usage,
                       const struct usage_columns *columns)
{
    const struct usage *total = columns->total;
    add_share(table, usage->cores);
    if (columns->with_system)
        add_share(table, usage->cores == 0 ? 0 : system_time_share(usage) * usage->cores);
    if (shows_site_bytes(total, columns->measure)) {
        add_bytes(table, usage->site_bytes, false);
        return;
    }
    if (columns->measure == MEASURE_ALLOC && !isnan(total->alloc_bytes))
        add_bytes(table, usage->alloc_bytes, false);
    if (!isnan(total->alloc_rate))
        add_bytes(table, usage->alloc_rate, false);
    else if (!isnan(total->fault_rate))
        table_add(table, isnan(usage->fault_rate)
                             ? "-"
                             : text_count(round_to_int64(ceil(usage->fault_rate))).text);
    if (shows_net(total))
        add_bytes(table, usage->net_rate, true);
}

static void add_process_figures(struct table *table, const struct usage *usage,
                                const struct usage_columns *columns)
{
    table_add(table, text_count(usage->threads).text);
    summary_add_usage(table, usage, columns);
    add_bytes(table, usage->rss_bytes, false);
    add_bytes(table, usage->rss_growth_bytes, true);
}

/** Of a server's idle processes the youngest serve its clients, and the oldest only keep house. */
static struct row process_row(const struct profile *profile, uint32_t index, struct usage usage,
                              const struct usage *total, enum measure measure)
{
    struct row row = row_new(index, usage, total, measure);
    if (measure == MEASURE_WALL && row.rank < BUSY_CORES)
        row.rank = -1 / (1 + (double)MAX(profile->processes.items[index].start_ticks, 0));
    return row;
}

void summary_list_processes(struct table *table, const struct profile *profile,
                            const struct usage *usages, const struct usage *total,
                            enum measure measure)
{
    AUTO_VEC row_list rows = {0};
    for (size_t i = 0; i < profile->processes.count; i++)
        VEC_PUSH(&rows, process_row(profile, i, usages[i], total, measure));
    VEC_SORT(&rows, compare_rows);

    table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "PROCESS", COLUMN_TEXT);
    table_add_column(table, "THREADS", COLUMN_NUMBER);
    struct usage_columns columns = {total, measure, has_notable_system_time(&rows)};
    summary_add_usage_columns(table, &columns);
    table_add_column(table, "RSS", COLUMN_NUMBER);
    table_add_column(table, "GROWTH", COLUMN_NUMBER);

    bool with_host = profile_has_several_hosts(profile);
    size_t shown = count_shown(&rows, PROCESS_ROWS);
    for (size_t i = 0; i < shown; i++) {
        const struct profile_process *process = &profile->processes.items[rows.items[i].index];
        add_id(table, process->pid);
        AUTO_FREE char *title = title_fit(process->name, process->command_line, PROCESS_WIDTH);
        if (with_host && process->host)
            table_addf(table, "%s on %s", title, process->host);
        else
            table_add(table, title);
        add_process_figures(table, &rows.items[i].usage, &columns);
    }
    if (shown < rows.count) {
        AUTO_FREE bool *is_rest = mem_alloc(rows.count, sizeof(bool));
        for (size_t i = shown; i < rows.count; i++)
            is_rest[rows.items[i].index] = true;
        struct usage rest = usage_of_all(profile, usages, is_rest);
        table_add(table, "");
        table_addf(table, "%s more processes", text_count(rows.count - shown).text);
        add_process_figures(table, &rest, &columns);
    }
}

struct thread_listing {
    struct table *table;
    const struct labels *labels;
    struct usage_columns columns;
    bool with_host;
    enum measure place_measure; /* of the last column */
};

/** Where the threads of @rows spend most of their weight, or NULL if they have none. */
static char *mostly_in(const struct thread_listing *listing, const struct row *rows, size_t count,
                       enum measure measure)
{
    const struct labels *labels = listing->labels;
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

    struct activity_place place = {0};
    if (measure == MEASURE_WALL)
        place = activity_longest_place(labels->profile, chosen);
    if (place.stack && profile_known(place.stack->weights[WEIGHT_CPU]) &&
        place.cpu_ns < place.wall_ns * WAITING_SHARE) {
        AUTO_FREE char *site = activity_call_site(labels, place.stack);
        return mem_printf("waiting in %s (%s)", site, percent_text(place.wall_ns, total).text);
    }
    return mem_printf("%s (%s)", labels_text(labels, top), percent_text(self[top], total).text);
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
        add_id(table, single && process ? process->pid : PROFILE_UNKNOWN);
    add_id(table, single ? thread->tid : PROFILE_UNKNOWN);
    if (single)
        table_add(table, profile_thread_name(thread) ?: "");
    else
        table_addf(table, "%s %s threads", text_count(usage->threads).text, group);
    summary_add_usage(table, usage, &listing->columns);
    table_add(table, activity);
}

static void add_busy_row(const struct thread_listing *listing, const struct row *rows, size_t count,
                         const struct usage *usage, const char *group)
{
    const struct profile *profile = listing->labels->profile;
    AUTO_FREE char *activity = mostly_in(listing, rows, count, listing->place_measure);
    if (!activity && count == 1 && !measure_is_bytes(listing->place_measure))
        activity = activity_last_seen(listing->labels, &profile->threads.items[rows->index]);
    add_thread_row(listing, rows->index, usage, group, activity ?: "");
}

static void add_busy_threads(const struct thread_listing *listing, row_list *busy, size_t lines)
{
    VEC_SORT(busy, compare_rows);
    size_t shown = count_shown(busy, lines);
    for (size_t i = 0; i < shown; i++)
        add_busy_row(listing, &busy->items[i], 1, &busy->items[i].usage, NULL);
    if (shown < busy->count) {
        struct usage rest = sum_from(busy, shown);
        add_busy_row(listing, &busy->items[shown], busy->count - shown, &rest, "more busy");
    }
}

/** Turn the rows of @idle into one for each place of waiting, the largest group first. */
static void group_by_activity(row_list *idle)
{
    struct int_map groups = {0};
    size_t count = 0;
    VEC_FOREACH (row, idle) {
        uint64_t group = count;
        if (int_map_get(&groups, (uintptr_t)row->activity, &group)) {
            usage_add(&idle->items[group].usage, &row->usage);
        } else {
            int_map_put(&groups, (uintptr_t)row->activity, group);
            idle->items[count++] = *row;
        }
        idle->items[group].rank = (double)idle->items[group].usage.threads;
    }
    idle->count = count;
    int_map_free(&groups);
    VEC_SORT(idle, compare_rows);
}

static void add_waiting_threads(const struct thread_listing *listing, row_list *idle, size_t lines,
                                bool are_deadlocked)
{
    AUTO(string_pool_free) struct string_pool activities = {0};
    VEC_FOREACH (row, idle) {
        const struct profile_thread *thread = &listing->labels->profile->threads.items[row->index];
        AUTO_FREE char *activity = activity_last_seen(listing->labels, thread);
        AUTO_FREE char *verdict = are_deadlocked && text_starts_with(activity, "waiting ")
                                      ? mem_printf("deadlocked%s", strchr(activity, ' '))
                                      : NULL;
        row->activity = string_pool_add(&activities, verdict ?: activity);
    }
    if (idle->count > lines)
        group_by_activity(idle);

    size_t shown = count_shown(idle, lines);
    for (size_t i = 0; i < shown; i++)
        add_thread_row(listing, idle->items[i].index, &idle->items[i].usage,
                       are_deadlocked ? "deadlocked" : "idle", idle->items[i].activity);
    if (shown < idle->count) {
        struct usage rest = sum_from(idle, shown);
        AUTO_FREE char *places = mem_printf("in %zu other places", idle->count - shown);
        add_thread_row(listing, idle->items[shown].index, &rest,
                       are_deadlocked ? "more deadlocked" : "more idle", places);
    }
}

static bool is_busy(const struct row *row, const struct usage *total, enum measure measure)
{
    const struct usage *usage = &row->usage;
    if (measure_is_bytes(measure) && row->rank > 0)
        return true;
    if (shows_site_bytes(total, measure))
        return false;
    return usage->cores >= BUSY_CORES || usage->alloc_rate > MAX(total->alloc_rate / 100, KIB) ||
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

void summary_list_threads(struct table *table, const struct labels *labels,
                          const struct usage *total, const double *site_bytes, enum measure measure)
{
    const struct profile *profile = labels->profile;
    AUTO_VEC row_list busy = {0};
    AUTO_VEC row_list idle = {0};
    AUTO_VEC row_list brief = {0};
    AUTO_VEC row_list stuck = {0};
    AUTO_FREE bool *is_stuck = find_deadlocked(profile);
    bool by_sites = shows_site_bytes(total, measure);
    for (size_t i = 0; i < profile->threads.count; i++) {
        const struct profile_thread *thread = &profile->threads.items[i];
        struct usage usage = usage_of_thread(profile, thread);
        usage.site_bytes = site_bytes ? site_bytes[i] : NAN;
        struct row row = row_new(i, usage, total, measure);
        row_list *rest = thread->state == THREAD_EXITED ? &brief : &idle;
        row_list *list = is_busy(&row, total, measure) ? &busy : rest;
        list = is_stuck[i] && !by_sites ? &stuck : list;
        VEC_PUSH(list, row);
    }
    /* Threads that came and went may each have done little, and much together. */
    struct usage together = sum_from(&brief, 0);
    if (by_sites || !(together.cores >= BRIEF_CORES)) {
        VEC_APPEND(&idle, brief.items, brief.count);
        brief.count = 0;
    }

    /* Without sites, CPU stacks would read as the places that allocate. */
    bool no_sites = measure_is_bytes(measure) && !site_bytes;
    struct thread_listing listing = {table,
                                     labels,
                                     {total, measure, has_notable_system_time(&busy)},
                                     profile_has_several_hosts(profile),
                                     no_sites ? MEASURE_CPU : measure};
    if (listing.with_host)
        table_add_column(table, "HOST", COLUMN_TEXT);
    if (profile->processes.count > 1)
        table_add_column(table, "PID", COLUMN_NUMBER);
    table_add_column(table, "TID", COLUMN_NUMBER);
    table_add_column(table, "THREAD", COLUMN_TEXT);
    summary_add_usage_columns(table, &listing.columns);
    static const char *const places[MEASURE_COUNT] = {
        [MEASURE_ALLOC] = "ALLOCATES MOSTLY IN", [MEASURE_LIVE] = "MOSTLY ALLOCATED IN"};
    table_add_column(table, no_sites ? "CPU MOSTLY IN" : places[measure] ?: "MOSTLY IN", COLUMN_TEXT);

    size_t lines = profile->processes.count > 1 ? THREAD_ROWS_BELOW_PROCESSES : THREAD_ROWS;
    if (by_sites) {
        add_busy_threads(&listing, &busy, THREAD_ROWS_ABOVE_SITES);
        struct usage rest = sum_from(&idle, 0);
        table->dim = true;
        if (idle.count)
            add_thread_row(&listing, idle.items[0].index, &rest, "other", "");
        return;
    }
    add_waiting_threads(&listing, &stuck, lines / 3 + 1, true);
    add_busy_threads(
        &listing, &busy,
        MAX(lines - table_row_count(table) - MIN(idle.count, IDLE_ROWS) - (brief.count > 0), 1));
    if (brief.count)
        add_busy_row(&listing, brief.items, brief.count, &together, "exited");
    table->dim = true;
    add_waiting_threads(&listing, &idle, MAX(lines - table_row_count(table), 1), false);
}
