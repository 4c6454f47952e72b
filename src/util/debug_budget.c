#include "util/debug_budget.h"

#include <fcntl.h>
#include <sys/auxv.h>

#include "util/cleanup.h"
#include "util/macros.h"

/** An account that has used less than this is not what exhausted the budget. */
#define MODEST_NS (NS_PER_S / 2)

/** Unpacking and indexing 500 MB of real DWARF takes about 2.5 s. */
static const struct {
    int64_t ns;
    size_t bytes;
} limits[DEBUG_DATA_KINDS] = {
    [DEBUG_LINES] = {6 * NS_PER_S, GIB},
    [DEBUG_LINKED_FILE] = {6 * NS_PER_S, GIB},
    [DEBUG_PERF_MAP] = {7 * NS_PER_S, GIB + GIB / 4},
    [DEBUG_TABLES] = {9 * NS_PER_S, GIB + GIB / 2},
    [DEBUG_NAMES] = {9 * NS_PER_S, GIB + GIB / 2},
};

static int64_t cpu_now_ns(void)
{
    return clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
}

static int64_t spent_by_now_ns(const struct debug_budget *budget)
{
    if (budget->depth)
        return budget->spent_ns + cpu_now_ns() - budget->start_cpu_ns;
    return MAX(budget->spent_ns - (clock_now_ns() - budget->idle_since_ns), 0);
}

/** Resident memory other than files' pages, or 0. By hand, because a signal handler calls it. */
static size_t held_bytes(void)
{
    enum {
        RESIDENT = 1,
        OF_FILES = 2
    };
    char text[128];
    AUTO_CLOSE int fd = open("/proc/self/statm", O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, sizeof(text));
    size_t pages[OF_FILES + 1] = {0}, field = 0;
    for (ssize_t i = 0; i < length && field < ARRAY_SIZE(pages); i++) {
        if (text[i] == ' ')
            field++;
        else
            pages[field] = pages[field] * 10 + (text[i] - '0');
    }
    return (pages[RESIDENT] - MIN(pages[OF_FILES], pages[RESIDENT])) * getauxval(AT_PAGESZ);
}

enum debug_limit debug_budget_check(const struct debug_budget *budget, enum debug_data data,
                                    size_t bytes)
{
    if (bytes && (bytes > limits[data].bytes || held_bytes() > limits[data].bytes - bytes))
        return DEBUG_OVER_MEMORY;
    return spent_by_now_ns(budget) > limits[data].ns ? DEBUG_OVER_TIME : DEBUG_WITHIN_LIMITS;
}

void debug_budget_restore(struct debug_budget *budget)
{
    budget->spent_ns = 0;
}

struct debug_task debug_task_begin(struct debug_account *account, enum debug_data data)
{
    struct debug_budget *budget = account ? account->budget : NULL;
    if (!budget)
        return (struct debug_task){NULL, data};
    if (!budget->depth) {
        budget->spent_ns = spent_by_now_ns(budget);
        budget->start_cpu_ns = cpu_now_ns();
    }
    budget->depth++;
    return (struct debug_task){account, data};
}

void debug_task_end(const struct debug_task *task)
{
    struct debug_budget *budget = task->account ? task->account->budget : NULL;
    if (!budget || --budget->depth)
        return;
    int64_t took_ns = cpu_now_ns() - budget->start_cpu_ns;
    task->account->spent_ns += took_ns;
    budget->spent_ns += took_ns;
    budget->idle_since_ns = clock_now_ns();
}

void debug_task_give_up(const struct debug_task *task, enum debug_limit limit)
{
    if (task->account && !task->account->left_out[task->data])
        task->account->left_out[task->data] = limit;
}

bool debug_task_may_take(const struct debug_task *task, size_t bytes)
{
    enum debug_limit limit = task->account
                                 ? debug_budget_check(task->account->budget, task->data, bytes)
                                 : DEBUG_WITHIN_LIMITS;
    if (limit)
        debug_task_give_up(task, limit);
    return !limit;
}

bool debug_task_prepay(const struct debug_task *task, int64_t ns)
{
    if (!task->account)
        return true;
    struct debug_budget *budget = task->account->budget;
    if (spent_by_now_ns(budget) + 2 * ns > limits[task->data].ns) {
        debug_task_give_up(task, DEBUG_OVER_TIME);
        return false;
    }
    budget->spent_ns += ns;
    return true;
}

enum debug_limit debug_account_left_out(const struct debug_account *account, enum debug_data data)
{
    return account ? account->left_out[data] : DEBUG_WITHIN_LIMITS;
}

void debug_account_forget(struct debug_account *account, enum debug_data data)
{
    if (account)
        account->left_out[data] = DEBUG_WITHIN_LIMITS;
}

bool debug_account_deserves_retry(const struct debug_account *account, enum debug_data data)
{
    return debug_account_left_out(account, data) == DEBUG_OVER_TIME &&
           account->spent_ns < MODEST_NS && spent_by_now_ns(account->budget) < MODEST_NS;
}
