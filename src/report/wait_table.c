#include "report/wait_table.h"

#include <inttypes.h>

#include "report/activity.h"
#include "report/measure.h"
#include "report/wait_groups.h"

#define LINES 6
#define LINES_WITH_IDLE 3  /* idle waits fill the table only this far */
#define NOTABLE_SHARE 0.01 /* of the duration */
#define NEARLY_ALL 0.95
#define HOLDER_CALLERS 3

/** What was seen most of something, and for how long. */
struct tally {
    struct int_map sums;
    uint64_t best;
    int64_t best_ns;
};

static void tally_add(struct tally *tally, uint64_t key, int64_t wall_ns)
{
    uint64_t known = 0;
    int_map_get(&tally->sums, key, &known);
    int64_t sum_ns = (int64_t)known;
    profile_accumulate(&sum_ns, wall_ns);
    int_map_put(&tally->sums, key, sum_ns);
    if (sum_ns > tally->best_ns) {
        tally->best = key;
        tally->best_ns = sum_ns;
    }
}

/** "held by flusher (4130) and 2 others", or NULL if no holder was seen. */
static char *name_holders(const struct profile *profile, const struct wait_group *group)
{
    struct tally owners = {0};
    for (size_t i = 0; i < group->count; i++) {
        if (profile_known(group->totals[i]->wait.owner_tid))
            tally_add(&owners, group->totals[i]->wait.owner_tid, group->totals[i]->wall_ns);
    }
    size_t count = owners.sums.count;
    int_map_free(&owners.sums);
    if (!count)
        return NULL;
    const char *name = NULL;
    for (size_t i = 0; i < group->count; i++) {
        const struct finding *object = group->totals[i]->wait.object;
        if (object && object->next && group->totals[i]->wait.owner_tid == (int64_t)owners.best)
            name = object->next->subject; /* of a process, which may not have been sampled */
    }
    VEC_FOREACH (thread, &profile->threads) {
        if (thread->tid == (int64_t)owners.best)
            name = profile_thread_name(thread);
    }
    AUTO_FREE char *others =
        count > 1 ? mem_printf(" and %zu other%s", count - 1, text_plural((int64_t)count - 1))
                  : NULL;
    return mem_printf("held by %s (%" PRId64 ")%s", name ?: "thread", (int64_t)owners.best,
                      others ?: "");
}

/** Where the holders were for longest, with @callers at most; NULL if that was never seen. */
static char *locate_holders(const struct labels *labels, const struct wait_group *group,
                            size_t callers)
{
    AUTO_VEC owner_places places = {0};
    AUTO(string_pool_free) struct string_pool texts = {0};
    struct tally tally = {0};
    wait_group_list_places(labels->profile, group, &places);
    VEC_FOREACH (place, &places) {
        AUTO_FREE char *text = activity_call_chain(labels, place->stack, callers);
        tally_add(&tally, (uintptr_t)string_pool_add(&texts, text), place->wall_ns);
    }
    int_map_free(&tally.sums);
    const char *best = (const char *)(uintptr_t)tally.best;
    if (!best || (double)tally.best_ns >= (double)group->wall_ns * NEARLY_ALL)
        return best ? mem_strdup(best) : NULL;
    return mem_printf("%s for %s", best, text_duration(tally.best_ns).text);
}

static void add_holder_line(struct table *table, const struct labels *labels,
                            const struct wait_group *group)
{
    AUTO_FREE char *holders = name_holders(labels->profile, group);
    AUTO_FREE char *nearest = holders ? locate_holders(labels, group, 0) : NULL;
    if (!holders)
        return;
    for (size_t i = 1; i < table->columns.count; i++)
        table_add(table, "");
    table_addf(table, "  %s%s%s", holders, nearest ? " in " : "", nearest ?: "");
    for (size_t callers = 1; nearest && callers <= HOLDER_CALLERS; callers++) {
        AUTO_FREE char *place = locate_holders(labels, group, callers);
        AUTO_FREE char *longer = mem_printf("  %s in %s", holders, place);
        table_extend(table, longer);
    }
}

/** That a thread sleeps, or waits for work at some address, its own row says better. */
static bool is_worth_a_row(const struct profile *profile, const struct wait_group *group)
{
    const struct finding *object = group->wait.object;
    return (double)group->wall_ns >= (double)MAX(profile->duration_ns, 0) * NOTABLE_SHARE &&
           (group->wait.cause == WAIT_HELD_UP || (object && (object->subject || object->next)));
}

void wait_table_list(struct table *table, const struct labels *labels)
{
    AUTO_WAIT_GROUPS struct wait_groups groups = wait_groups_of(labels->profile, WAITS_BY_OBJECT);
    table_add_column(table, "WAITED", COLUMN_NUMBER);
    table_add_column(table, "THREADS", COLUMN_NUMBER);
    table_add_column(table, "IN", COLUMN_TEXT);
    table_add_column(table, "FOR", COLUMN_TEXT);
    int rows = 0;
    VEC_FOREACH (group, &groups.all) {
        table->dim = group->wait.cause <= WAIT_IDLE;
        if (labels->top ? rows == labels->top
                        : table_row_count(table) >= (table->dim ? LINES_WITH_IDLE : LINES - 1))
            break;
        if (!is_worth_a_row(labels->profile, group))
            continue;
        AUTO_FREE char *object = wait_object_without_holders(group->wait.object);
        table_add(table, text_duration(group->wall_ns).text);
        table_add(table, text_count((int64_t)group->threads).text);
        table_add(table, group->wait.call ?: "-");
        table_add(table, object ?: group->wait.call ? "[not seen]" : "[disk sleep]");
        add_holder_line(table, labels, group);
        rows++;
    }
}
