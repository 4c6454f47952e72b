#include "sampler/thread_table.h"

#include <fcntl.h>
#include <signal.h>
#include <sys/stat.h>

#include "sampler/inherited_clock.h"
#include "sampler/task_clock.h"
#include "sampler/thread_files.h"
#include "sampler/trigger.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/shortage.h"

#define ALWAYS_HOT_THREADS 32 /* with no more than these, all are hot */
#define HOT_NS (3 * NS_PER_S)
#define MEASURE_NS (20 * NS_PER_MS)
#define REPORT_NS (100 * NS_PER_MS)
#define SLOW_REPORT_NS (250 * NS_PER_MS)
/* Reading the process's clock, or its stat file, takes time in proportion to its threads. */
#define CHECK_NS_PER_THREAD (30 * NS_PER_US)
#define REPORT_NS_PER_THREAD (500 * NS_PER_US)

#define BASE_RESERVE_BYTES (2 * MIB)
#define RESERVE_BYTES_PER_THREAD (2 * sizeof(struct event)) /* its last totals, and its exit */
#define THREADS_PER_RESERVE 64

/** Read and send the process's facts. False if it has exited. */
static bool report_process(struct thread_table *table, struct sampler_process *target)
{
    struct process_event *facts = &target->facts;
    char text[PROC_STAT_SIZE];
    struct proc_stat stat;
    int64_t cpu_ns = clock_read_ns(target->cpu_clock);
    /* The stat file comes second, to show that the clock was not that of a reused pid. */
    bool exists = file_read_start(target->process.dir_fd, "stat", text, sizeof(text)) > 0 &&
                  proc_parse_stat(text, &stat);
    if (exists) {
        memcpy(facts->name, stat.name, sizeof(facts->name));
        facts->is_new &= stat.start_ticks >= table->start_ticks;
        facts->has_called_exec = !(stat.flags & PROC_FLAG_FORKED_NO_EXEC);
        facts->start_ticks = (int64_t)stat.start_ticks;
        facts->cpu_ns = MAX(facts->cpu_ns, cpu_ns);
        facts->children_cpu_ns = stat.children_cpu_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
        target->gets_ignored_signals |= target->listed &&
                                        stat.children_faults != target->children_faults &&
                                        !(stat.caught_signals & signal_bit(SIGCHLD));
        target->children_faults = stat.children_faults;
    }
    facts->cpu_ns = MAX(facts->cpu_ns, target->seen_run_ns);
    facts->rss_bytes = process_residence(&target->process).rss_bytes;
    outbox_send(
        table->outbox,
        &(struct event){.type = EVENT_PROCESS, .pid = target->process.pid, .process = *facts});
    int64_t tick_ns = table->ticker->tick_ns;
    target->next_report_ns =
        tick_ns + MAX(REPORT_NS, (int64_t)target->threads.count * REPORT_NS_PER_THREAD);
    /* On a common beat, so that the tool wakes once for all. */
    if (table->ticker->is_slow)
        target->next_report_ns += SLOW_REPORT_NS - target->next_report_ns % SLOW_REPORT_NS;
    if (!exists)
        return shortage_errno();
    return !((stat.state == 'Z' || stat.state == 'X') && stat.thread_count <= 1);
}

/** Takes over @program. What was planned for the program before is void. */
static void note_program(struct sampler_process *target, struct program_mark program)
{
    program_mark_close(&target->program);
    target->program = program;
    program_mark_keep(&target->program);
    target->facts.program = program.id;
    target->facts.program_serial += program_id_known(program.id);
    target->plan = (struct capture_plan){0};
    target->called_exec = false;
    descriptors_close_spare(&target->maps_fd);
    target->maps_fd = process_open_entry(&target->process, "maps", O_RDONLY);
    descriptors_keep_spare(&target->maps_fd, SPARE_FOR_SPEED);
}

static void free_process(struct sampler_process *target)
{
    VEC_FREE(&target->threads);
    VEC_FREE(&target->hot);
    descriptors_close_spare(&target->maps_fd);
    program_mark_close(&target->program);
    process_close(&target->process);
    descriptors_give_back();
    free(target);
}

void thread_table_add(struct thread_table *table, pid_t pid, bool may_be_new)
{
    if (shortage_errno())
        return;
    if (!descriptors_take()) {
        outbox_send(table->outbox,
                    &(struct event){.type = EVENT_PROCESS_EXIT, .pid = pid, .code = EMFILE});
        return;
    }
    struct sampler_process *target = MEM_NEW(struct sampler_process);
    *target = (struct sampler_process){
        .process.dir_fd = -1,
        .priority = table->priority,
        .facts.is_new = may_be_new,
        .program = PROGRAM_MARK_NONE,
        .maps_fd = -1,
        .needs_list = true,
    };
    error_free(process_open(pid, &target->process));
    if (target->process.dir_fd < 0 || clock_getcpuclockid(pid, &target->cpu_clock)) {
        free_process(target);
        if (!shortage_errno())
            outbox_send(table->outbox, &(struct event){.type = EVENT_PROCESS_EXIT, .pid = pid});
        return;
    }
    note_program(target, program_mark_take(&target->process));
    VEC_PUSH(&table->processes, target);
    report_process(table, target);
}

struct sampler_process *thread_table_find_process(const struct thread_table *table, pid_t pid)
{
    VEC_FOREACH (target, &table->processes) {
        if ((*target)->process.pid == pid)
            return *target;
    }
    return NULL;
}

struct sampler_thread *thread_table_find_thread(const struct thread_table *table, pid_t tid)
{
    return int_map_pointer(&table->threads, tid);
}

/** Memory is set aside before it is needed, so that the sampler can always finish its stops. */
static bool make_room_for_thread(const struct thread_table *table)
{
    return !shortage_errno() &&
           (table->threads.count % THREADS_PER_RESERVE ||
            mem_set_aside(BASE_RESERVE_BYTES + table->threads.count * RESERVE_BYTES_PER_THREAD));
}

static struct sampler_thread unread_thread(const struct thread_table *table,
                                           struct sampler_process *target, pid_t tid)
{
    return (struct sampler_thread){
        .owner = target,
        .tid = tid,
        .schedstat_fd = -1,
        .stat_fd = -1,
        .found_ns = table->ticker->tick_ns,
        .resting_runs = -1,
        .clock.fd = -1,
        .trigger.fd = -1,
    };
}

static void insert_thread(struct thread_table *table, const struct sampler_thread *thread)
{
    struct sampler_thread *added =
        *VEC_PUSH(&thread->owner->threads, MEM_NEW(struct sampler_thread));
    *added = *thread;
    int_map_put(&table->threads, thread->tid, (uintptr_t)added);
    thread_make_hot(added);
}

static void add_thread(struct thread_table *table, struct sampler_process *target, pid_t tid)
{
    struct sampler_thread thread = unread_thread(table, target, tid);
    if (!make_room_for_thread(table) || !thread_files_read_sched(&thread))
        return;
    thread_files_read_stat(&thread);
    /* A main thread that has exited stays in the list, so take it only the first time. */
    if (!thread.stat.state || (thread.has_exited && target->listed)) {
        target->seen_run_ns -= thread.totals.run_ns;
        return;
    }
    thread.is_new =
        (target->listed || target->facts.is_new) && thread.stat.start_ticks >= table->start_ticks;
    if (!thread.is_new)
        thread.totals = thread.sure_totals = (struct thread_totals){0};
    thread.sched_at_tick = thread.sched;
    thread.active_ns = thread.is_new ? table->ticker->tick_ns : 0;
    insert_thread(table, &thread);
}

/** Of a thread that came and went between two ticks, a clock's samples are all that is known. */
static struct sampler_thread *find_sampled_thread(void *context, struct sampler_process *target,
                                                  pid_t tid)
{
    struct thread_table *table = context;
    if (!thread_table_find_thread(table, tid))
        add_thread(table, target, tid);
    if (!thread_table_find_thread(table, tid)) {
        struct sampler_thread gone = unread_thread(table, target, tid);
        gone.is_new = gone.has_exited = gone.totals.are_unread = true;
        gone.stat.state = 'X';
        insert_thread(table, &gone);
    }
    struct sampler_thread *thread = thread_table_find_thread(table, tid);
    return thread->owner == target ? thread : NULL;
}

/** The link count of the directory of threads goes up and down with their number. */
static void list_threads_if_changed(struct thread_table *table, struct sampler_process *target)
{
    struct stat directory = {0};
    fstatat(target->process.dir_fd, "task", &directory, 0);
    if (!target->needs_list && directory.st_nlink == target->task_links)
        return;
    target->task_links = directory.st_nlink;

    AUTO_VEC pid_list tids = {0};
    process_list_threads(&target->process, &tids);
    VEC_FOREACH (tid, &tids) {
        if (!thread_table_find_thread(table, *tid))
            add_thread(table, target, *tid);
    }
    target->listed = true;
    target->needs_list = false;
}

static void sweep_cold_threads(struct sampler_process *target)
{
    VEC_FOREACH (each, &target->threads) {
        struct sampler_thread *thread = *each;
        int64_t ran_ns = thread->totals.run_ns;
        if (thread->is_hot)
            continue;
        if (!thread_files_read_sched(thread) || thread->totals.run_ns != ran_ns ||
            thread->sched.runs != thread->sched_at_tick.runs)
            thread_make_hot(thread);
        thread->sched_at_tick = thread->sched;
    }
    target->needs_list = true;
    target->needs_sweep = false;
}

/** @cpu_ns is the process's clock, read before its threads' counters. */
static void measure_brief_threads(const struct thread_table *table, struct sampler_process *target,
                                  int64_t cpu_ns, bool is_first)
{
    if (is_first) {
        target->first_cpu_ns = cpu_ns;
        target->first_unseen_ns = cpu_ns - target->seen_run_ns;
    }
    target->measured_ns = cpu_ns - target->first_cpu_ns;
    target->brief_run_ns = cpu_ns - target->seen_run_ns - target->first_unseen_ns;
    target->next_measure_ns =
        table->ticker->tick_ns + MEASURE_NS + (int64_t)target->threads.count * REPORT_NS_PER_THREAD;
}

static void read_counters(struct thread_table *table, struct sampler_process *target, bool is_last)
{
    bool is_first = !target->listed;
    bool measures = table->clocks->serves_all && !target->inherited_clock &&
                    table->ticker->tick_ns >= target->next_measure_ns;
    bool check = target->threads.count > target->hot.count &&
                 (table->ticker->tick_ns >= target->next_check_ns || is_last || measures);
    /* The clock comes first: a hot thread that runs on meanwhile must not look like a cold one. */
    int64_t cpu_ns = check || measures ? clock_read_ns(target->cpu_clock) : 0;
    VEC_FOREACH (thread, &target->hot) {
        thread_files_read_sched(*thread);
        (*thread)->sched_at_tick = (*thread)->sched;
    }

    bool sweep = target->needs_sweep ||
                 (check && (cpu_ns < 0 || cpu_ns - target->seen_run_ns > target->unseen_run_ns));
    if (sweep)
        sweep_cold_threads(target);
    list_threads_if_changed(table, target);
    if (sweep)
        target->unseen_run_ns = MAX(target->unseen_run_ns, cpu_ns - target->seen_run_ns);
    if (check || is_first)
        target->next_check_ns =
            table->ticker->tick_ns + (int64_t)target->threads.count * CHECK_NS_PER_THREAD;
    if (measures)
        measure_brief_threads(table, target, cpu_ns, is_first);
    inherited_clock_drain(table->clocks, target, find_sampled_thread, table);
    inherited_clock_review(table->clocks, target);
}

void thread_table_read_counters(struct thread_table *table, bool is_last)
{
    VEC_FOREACH (target, &table->processes)
        read_counters(table, *target, is_last);
}

int64_t thread_table_take_run_ns(struct thread_table *table)
{
    int64_t run_ns = 0;
    VEC_FOREACH (each, &table->processes) {
        struct sampler_process *target = *each;
        int64_t so_far_ns = target->seen_run_ns + target->brief_run_ns;
        run_ns += MAX(so_far_ns - target->taken_run_ns, 0);
        target->taken_run_ns = so_far_ns;
    }
    return run_ns;
}

bool thread_table_is_unchanged(struct thread_table *table)
{
    bool is_unchanged = true;
    VEC_FOREACH (each, &table->processes) {
        struct sampler_process *target = *each;
        int64_t cpu_ns = clock_read_ns(target->cpu_clock);
        is_unchanged &= cpu_ns > 0 && cpu_ns == target->peeked_cpu_ns &&
                        table->ticker->tick_ns < target->next_report_ns;
        target->peeked_cpu_ns = cpu_ns;
    }
    return is_unchanged;
}

bool thread_table_has_running(const struct thread_table *table)
{
    VEC_FOREACH (target, &table->processes) {
        VEC_FOREACH (thread, &(*target)->hot) {
            if ((*thread)->stat.state == 'R' || (*thread)->is_stopping)
                return true;
        }
    }
    return false;
}

static void close_events(struct thread_table *table, struct sampler_thread *thread)
{
    task_clock_close(table->clocks, thread);
    trigger_close(thread);
}

static void remove_thread(struct thread_table *table, struct sampler_thread *thread)
{
    /* What it did after its files were last read shows in no other way. */
    thread->totals.run_ns = MAX(thread->totals.run_ns, thread->clock.run_ns);
    outbox_send_totals(table->outbox, thread);
    if (thread->announced)
        outbox_send(table->outbox, &(struct event){.type = EVENT_THREAD_EXIT,
                                                   .pid = thread->owner->process.pid,
                                                   .tid = thread->tid});
    thread_files_close(thread);
    int_map_remove(&table->threads, thread->tid);
    free(thread->plan);
    free(thread->usual_range.blocks);
    free(thread);
}

/** Drop the threads that have exited, and let those that rest go cold. */
static void prune_threads(struct thread_table *table, struct sampler_process *target)
{
    bool any_exited = false;
    for (size_t i = target->hot.count; i-- > 0;) {
        struct sampler_thread *thread = target->hot.items[i];
        bool rests = thread_rests(thread) && thread->stat.state != 'R' &&
                     table->ticker->tick_ns - thread->active_ns > HOT_NS;
        any_exited |= thread->has_exited;
        if (thread->has_exited || (rests && target->threads.count > ALWAYS_HOT_THREADS)) {
            thread->is_hot = false;
            thread->sched_at_tick = thread->sched;
            close_events(table, thread);
            thread_files_close(thread);
            VEC_SWAP_REMOVE(&target->hot, i);
        }
    }
    for (size_t i = any_exited ? target->threads.count : 0; i-- > 0;) {
        if (target->threads.items[i]->has_exited) {
            remove_thread(table, target->threads.items[i]);
            VEC_SWAP_REMOVE(&target->threads, i);
        }
    }
}

static void mark_all_exited(struct sampler_process *target, pid_t except)
{
    VEC_FOREACH (thread, &target->threads) {
        (*thread)->has_exited |= (*thread)->tid != except;
        thread_make_hot(*thread);
    }
}

/** Only the thread that called exec is left, and it has the main thread's tid now. */
static void start_afresh(struct thread_table *table, struct sampler_process *target)
{
    struct program_mark program = program_mark_take(&target->process);
    if (!program_id_known(program.id)) {
        program_mark_close(&program);
        return;
    }
    mark_all_exited(target, target->process.pid);
    prune_threads(table, target);
    inherited_clock_close(table->clocks, target);
    VEC_FOREACH (thread, &target->threads)
        close_events(table, *thread);
    note_program(target, program);
    target->needs_list = true;
    VEC_FOREACH (each, &target->threads) {
        struct sampler_thread *thread = *each;
        /* If another thread called exec, the counters have jumped to that one's. */
        target->seen_run_ns -= thread->totals.run_ns - thread->sure_totals.run_ns;
        thread->totals = thread->sure_totals;
        thread->resting_runs = -1;
        thread->resting_hash = thread->thread_pointer = 0;
        thread->has_snapshot = thread->is_stale = thread->is_runnable = thread->is_deep = false;
        thread->clock = (struct thread_clock){.fd = -1};
        free(TAKE(thread->plan));
    }
    report_process(table, target);
}

/** False if the process is gone. */
static bool settle(struct thread_table *table, struct sampler_process *target)
{
    if (target->called_exec)
        start_afresh(table, target);
    prune_threads(table, target);
    if ((target->threads.count && table->ticker->tick_ns < target->next_report_ns) ||
        report_process(table, target))
        return true;
    inherited_clock_close(table->clocks, target);
    mark_all_exited(target, 0);
    prune_threads(table, target);
    outbox_send(table->outbox,
                &(struct event){.type = EVENT_PROCESS_EXIT, .pid = target->process.pid});
    return false;
}

void thread_table_settle(struct thread_table *table)
{
    table->has_reaped = false;
    for (size_t i = table->processes.count; i-- > 0;) {
        if (!settle(table, table->processes.items[i])) {
            free_process(table->processes.items[i]);
            VEC_SWAP_REMOVE(&table->processes, i);
        }
    }
}

void thread_table_note_exit(struct thread_table *table, pid_t pid)
{
    struct sampler_process *target = thread_table_find_process(table, pid);
    if (!target)
        return;
    target->needs_sweep = true;
    read_counters(table, target, true);
    VEC_FOREACH (thread, &target->hot)
        thread_files_read_stat(*thread);
    report_process(table, target);
    target->next_report_ns = 0;
    table->has_reaped = true;
}

static void finish(struct thread_table *table, struct sampler_process *target)
{
    inherited_clock_drain(table->clocks, target, find_sampled_thread, table);
    inherited_clock_close(table->clocks, target);
    VEC_FOREACH (each, &target->hot) {
        struct sampler_thread *thread = *each;
        close_events(table, thread);
        thread_files_read_sched(thread);
        if (thread_rests(thread) && thread->stat.state != 'R' && thread->announced)
            continue;
        char state = thread->stat.state;
        thread_files_read_stat(thread);
        /* Keep the state that goes with its last stack. */
        if (thread->has_snapshot)
            thread->stat.state = thread->resting_hash ? state : 'R';
        outbox_send_totals(table->outbox, thread);
    }
    target->next_report_ns = 0;
    settle(table, target);
}

void thread_table_finish(struct thread_table *table)
{
    VEC_FOREACH (target, &table->processes)
        finish(table, *target);
    table->processes.count = 0;
}
