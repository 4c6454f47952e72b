#include "util/debug_guard.h"

#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>

#include "util/cleanup.h"
#include "util/memory.h"

#define CHECK_NS (20 * NS_PER_MS)

/* The tool has one thread, so this signal interrupts the guarded work itself. */
#define CHECK_SIGNAL SIGVTALRM

struct debug_region {
    struct debug_region *volatile next;
    enum debug_data data;
    void *start;
    size_t size;
    volatile bool is_blank;
};

void debug_guard_add_region(struct debug_account *account, enum debug_data data, void *start,
                            size_t size)
{
    if (!account)
        return;
    struct debug_region *region = MEM_NEW(struct debug_region);
    *region = (struct debug_region){account->regions, data, start, size, false};
    atomic_signal_fence(memory_order_release);
    account->regions = region;
}

void debug_guard_remove_region(struct debug_account *account, const void *start)
{
    if (!account)
        return;
    for (struct debug_region *volatile *link = &account->regions; *link; link = &(*link)->next) {
        struct debug_region *region = *link;
        if (region->start == start) {
            *link = region->next;
            free(region);
            return;
        }
    }
}

bool debug_guard_has_struck(const struct debug_account *account, enum debug_data data)
{
    const struct debug_region *region = account ? account->regions : NULL;
    while (region && !(region->is_blank && region->data == data))
        region = region->next;
    return region;
}

static void blank(struct debug_account *account, enum debug_data data, enum debug_limit limit)
{
    for (struct debug_region *region = account->regions; region; region = region->next) {
        if (region->data != data || region->is_blank)
            continue;
        region->is_blank = true;
        debug_task_give_up(&(struct debug_task){account, data}, limit);
        if (mmap(region->start, region->size, PROT_READ | PROT_WRITE,
                 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE, -1, 0) == MAP_FAILED)
            return;
    }
}

static void on_check(int number, siginfo_t *info, void *context)
{
    (void)number;
    (void)context;
    const struct debug_budget *budget = info->si_code == SI_TIMER ? info->si_value.sival_ptr : NULL;
    if (!budget || !budget->guarded)
        return;
    int saved = errno;
    enum debug_limit limit = debug_budget_check(budget, budget->guarded_data, 1);
    if (limit)
        blank(budget->guarded, budget->guarded_data, limit);
    errno = saved;
}

static bool make_timer(struct debug_budget *budget)
{
    struct sigaction action = {.sa_sigaction = on_check, .sa_flags = SA_SIGINFO | SA_RESTART};
    struct sigevent event = {
        .sigev_notify = SIGEV_SIGNAL, .sigev_signo = CHECK_SIGNAL, .sigev_value.sival_ptr = budget};
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, CHECK_SIGNAL);
    return sigaction(CHECK_SIGNAL, &action, NULL) == 0 &&
           sigprocmask(SIG_UNBLOCK, &signals, NULL) == 0 &&
           timer_create(CLOCK_THREAD_CPUTIME_ID, &event, &budget->timer) == 0;
}

static void set_timer(const struct debug_budget *budget, int64_t interval_ns)
{
    struct timespec interval = clock_timespec(interval_ns);
    timer_settime(budget->timer, 0, &(struct itimerspec){interval, interval}, NULL);
}

struct debug_guard debug_guard_begin(const struct debug_task *task)
{
    struct debug_budget *budget = task->account ? task->account->budget : NULL;
    if (budget && !budget->has_timer)
        budget->has_timer = make_timer(budget);
    if (!budget || !budget->has_timer || budget->guarded)
        return (struct debug_guard){NULL};
    budget->guarded_data = task->data;
    budget->guarded = task->account;
    set_timer(budget, CHECK_NS);
    return (struct debug_guard){budget};
}

void debug_guard_end(const struct debug_guard *guard)
{
    if (!guard->budget)
        return;
    guard->budget->guarded = NULL;
    set_timer(guard->budget, 0);
}

void debug_guard_close(struct debug_budget *budget)
{
    if (budget->has_timer)
        timer_delete(budget->timer);
    budget->has_timer = false;
}
