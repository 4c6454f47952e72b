/* Who goes without when the time for debug data is spent, and when they get another turn. */
#include <sys/mman.h>

#include "unit.h"
#include "util/debug_guard.h"

/** Spend more than lines may have, and less than symbols may. */
static void overspend(struct debug_account *account)
{
    AUTO_DEBUG_TASK task = debug_task_begin(account, DEBUG_TABLES);
    while (!debug_budget_check(account->budget, DEBUG_LINES, 0))
        ck_assert(debug_task_prepay(&task, NS_PER_S / 2));
    ck_assert(debug_task_prepay(&task, NS_PER_S / 2));
}

static bool may_read(struct debug_account *account, enum debug_data data)
{
    AUTO_DEBUG_TASK task = debug_task_begin(account, data);
    return debug_task_may_take(&task, 0);
}

START_TEST(lines_are_given_up_before_symbols_and_tried_again_later)
{
    struct debug_budget budget = {0};
    struct debug_account greedy = {.budget = &budget}, modest = {.budget = &budget};
    {
        /* Within a task no time is given back, however long this test is kept waiting. */
        AUTO_DEBUG_TASK outer = debug_task_begin(&greedy, DEBUG_NAMES);
        overspend(&greedy);
        ck_assert(!may_read(&modest, DEBUG_LINES) && may_read(&modest, DEBUG_TABLES));
        ck_assert_int_eq(debug_account_left_out(&modest, DEBUG_LINES), DEBUG_OVER_TIME);
        ck_assert(!debug_account_deserves_retry(&modest, DEBUG_LINES));
        ck_assert(!may_read(&greedy, DEBUG_LINES) && may_read(NULL, DEBUG_LINES));
    }
    greedy.spent_ns = 5 * NS_PER_S;
    budget.idle_since_ns -= 60 * NS_PER_S;
    ck_assert(debug_account_deserves_retry(&modest, DEBUG_LINES));
    ck_assert(!debug_account_deserves_retry(&greedy, DEBUG_LINES));
}
END_TEST

START_TEST(no_table_takes_all_that_is_left)
{
    struct debug_budget budget = {0};
    struct debug_account account = {.budget = &budget};
    AUTO_DEBUG_TASK task = debug_task_begin(&account, DEBUG_TABLES);
    while (debug_task_prepay(&task, 3 * NS_PER_S))
        continue;
    ck_assert(debug_task_prepay(&task, NS_PER_S / 2));
}
END_TEST

static char *add_page(struct debug_account *account, enum debug_data data)
{
    char *page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *page = 1;
    debug_guard_add_region(account, data, page, 1);
    return page;
}

START_TEST(a_guard_blanks_only_what_its_task_reads)
{
    struct debug_budget budget = {0};
    struct debug_account slow = {.budget = &budget}, other = {.budget = &budget};
    char *lines = add_page(&slow, DEBUG_LINES), *frames = add_page(&slow, DEBUG_TABLES);
    char *others = add_page(&other, DEBUG_LINES);
    {
        AUTO_DEBUG_TASK task = debug_task_begin(&slow, DEBUG_LINES);
        AUTO_DEBUG_GUARD guard = debug_guard_begin(&task);
        overspend(&slow);
        while (*(volatile char *)lines)
            continue;
    }
    ck_assert(debug_guard_has_struck(&slow, DEBUG_LINES) && *frames && *others);
    debug_guard_remove_region(&slow, lines);
    ck_assert(!debug_guard_has_struck(&slow, DEBUG_LINES));
    debug_guard_remove_region(&slow, frames);
    debug_guard_remove_region(&other, others);
    debug_guard_close(&budget);
}
END_TEST

UNIT_MAIN("debug_budget", lines_are_given_up_before_symbols_and_tried_again_later,
          no_table_takes_all_that_is_left, a_guard_blanks_only_what_its_task_reads)
