#include "probe/duty.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/socket.h>

#include "probe/bpf.h"
#include "probe/budget.h"
#include "probe/forks.h"
#include "proc/program_mark.h"
#include "util/clock.h"

#define TICK_MS 10
#define LOOK_NS (50 * NS_PER_MS) /* between looks for an exec, an exit or a fork */
#define MAX_STOP_NS (30 * NS_PER_MS)
#define EVENT_REMOVAL_NS (100 * NS_PER_MS)
#define COST_PER_READING_NS (20 * NS_PER_MS)

struct duty {
    const struct guardian_task *task;
    struct guardian_report *report;
    struct probe_control *control;
    struct program_mark mark;
    struct fork_watch forks;
    struct attachment attachment;
    struct stopwatch stopwatch;
    struct hit_costs costs;
    double timed_at_cost_ns;
    struct budget budget;
    int64_t looked_ns;
    int64_t
        clearing_ns; /* how long it last took to clear the children, with no eye on the budget */
    timer_t waker;
};

static bool is_thread_alive(const struct process *process, pid_t tid)
{
    struct proc_stat stat;
    return process_read_stat(process, tid, &stat) && !(stat.flags & PROC_FLAG_EXITING);
}

/** The kernel places none, and says nothing, in a copy of the file or in writable code. */
static struct error *check_breakpoints(const struct guardian_task *task)
{
    VEC_FOREACH (point, &task->subject->plan->points) {
        uint8_t byte;
        if (!process_read(task->process, task->subject->bias + point->address, &byte, 1))
            return error_errno("cannot read the allocator's code");
        if (byte != probe_arch.trap_byte)
            return error_new(ERROR_FAILURE, "the kernel has not placed the probes in its code");
    }
    return NULL;
}

static struct error *attach(struct duty *duty)
{
    const struct guardian_task *task = duty->task;
    struct process *process = task->process;
    bool has_main_thread = is_thread_alive(process, process->pid);
    if (!has_main_thread && !process_find_live_thread(process))
        return error_errno("cannot place a probe");
    TRY(attachment_open(&duty->attachment, task->subject, task->file,
                        has_main_thread ? process->pid : process->live_tid,
                        has_main_thread && task->has_links));
    /* If the thread has exited meanwhile, the next look will find another. */
    if (is_thread_alive(process, duty->attachment.tid))
        TRY(check_breakpoints(task));
    duty->control->is_active = true;
    return NULL;
}

/** Sampling stops first, so that no block is entered whose free would go unseen. */
static void detach(struct duty *duty)
{
    duty->control->is_active = false;
    attachment_close(&duty->attachment);
}

static void give_up_blocks(struct duty *duty)
{
    const struct probe_tables *tables = duty->task->subject->tables;
    AUTO(block_listing_free) struct block_listing listing;
    tables_list_blocks(tables, &listing);
    for (size_t i = 0; i < listing.count; i++) {
        duty->report->unfollowed_bytes += (int64_t)listing.blocks[i].weight_bytes;
        bpf_delete(tables->blocks_fd, &listing.keys[i]);
    }
}

/** Bind the probes to another thread. Any block may have been freed since the last one exited. */
static bool rebind(struct duty *duty)
{
    detach(duty);
    if (!program_mark_holds(&duty->mark, duty->task->process))
        return false;
    give_up_blocks(duty);
    AUTO_ERROR struct error *error = attach(duty);
    duty->report->lapsed_ns += clock_now_ns() - duty->looked_ns;
    return !error;
}

/** False if there is nothing left to probe. */
static bool look(struct duty *duty)
{
    struct process *process = duty->task->process;
    if (!program_mark_holds(&duty->mark, process))
        return false;
    if (!is_thread_alive(process, duty->attachment.tid) && !rebind(duty))
        return false;
    if (duty->attachment.is_link && fork_watch_look(&duty->forks)) {
        int64_t start_ns = clock_now_ns();
        attachment_clear_children(&duty->attachment);
        duty->clearing_ns = clock_now_ns() - start_ns;
    }
    duty->looked_ns = clock_now_ns();
    return true;
}

static void account(struct duty *duty)
{
    /* The cost of a hit changes with the clock rate, and with what else the machine does. */
    if (duty->budget.cost_ns >= duty->timed_at_cost_ns + COST_PER_READING_NS) {
        duty->costs = stopwatch_read(&duty->stopwatch);
        duty->timed_at_cost_ns = duty->budget.cost_ns;
    }
    budget_update(&duty->budget, duty->costs, clock_now_ns());
    duty->report->cost_ns = (int64_t)duty->budget.cost_ns;
    duty->report->calls = duty->budget.calls;
}

static bool is_spent(const struct duty *duty)
{
    int64_t removal_ns =
        duty->attachment.is_link ? 0 : EVENT_REMOVAL_NS * (int64_t)(1 + duty->task->rivals);
    int64_t delay_ns = TICK_MS * NS_PER_MS * 2 + duty->clearing_ns + removal_ns / 2;
    return budget_is_spent(&duty->budget, delay_ns, removal_ns);
}

/** If someone stops the guardian along with the tool, the kernel will have it continue. */
static void set_waker(const struct duty *duty)
{
    timer_settime(duty->waker, 0, &(struct itimerspec){.it_value.tv_nsec = MAX_STOP_NS}, NULL);
}

/** False if the tool has hung up. */
static bool await_tick(const struct duty *duty, int socket)
{
    set_waker(duty);
    return poll(&(struct pollfd){socket, POLLIN, 0}, 1, TICK_MS) <= 0;
}

static void watch(struct duty *duty, int socket)
{
    int64_t duration_ns = duty->task->options->duration_ns;
    int64_t end_ns = duration_ns ? clock_now_ns() + duration_ns : INT64_MAX;
    while (await_tick(duty, socket) && clock_now_ns() < end_ns) {
        account(duty);
        if (is_spent(duty)) {
            duty->control->is_active = false;
            duty->report->is_spent = true;
            break;
        }
        if (clock_now_ns() - duty->looked_ns >= LOOK_NS && !look(duty)) {
            duty->report->has_finished = !program_mark_holds(&duty->mark, duty->task->process);
            return;
        }
    }
    duty->report->has_finished = true;
}

static struct error *begin(struct duty *duty)
{
    const struct guardian_task *task = duty->task;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT};
    if (timer_create(CLOCK_MONOTONIC, &event, &duty->waker))
        return error_errno("cannot create a timer");
    duty->mark = program_mark_take(task->process);
    duty->forks = fork_watch_start(task->process, duty->mark.id);
    duty->looked_ns = duty->budget.start_ns = clock_now_ns();
    TRY(attach(duty));
    TRY(stopwatch_start(&duty->stopwatch, duty->attachment.is_link));
    duty->costs = stopwatch_read(&duty->stopwatch);
    set_waker(duty);
    return NULL;
}

void duty_perform(const struct guardian_task *task, int socket, struct guardian_report *report)
{
    struct duty duty = {task, report, task->subject->tables->control,
                        .budget = {task->options, .subject = task->subject}};
    AUTO_ERROR struct error *error = begin(&duty);
    if (error) {
        /* A program that has ended, or called exec, is no failure of ours. */
        report->errnum = program_mark_holds(&duty.mark, task->process) ? 0 : ESRCH;
        snprintf(report->failure, sizeof(report->failure), "%s", error->message);
    } else if (send(socket, "", 1, MSG_NOSIGNAL) == 1) {
        watch(&duty, socket);
    }
    detach(&duty);
    if (!error)
        account(&duty);
}
