#include "sampler/watch.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "sampler/thread_files.h"
#include "util/clock.h"
#include "util/file.h"

#define ALWAYS_HOT_THREADS 32 /* with no more than these, all are hot */
#define HOT_NS (3 * NS_PER_S)
#define REPORT_NS (100 * NS_PER_MS)
/* Reading the process's clock, or its stat file, takes time in proportion to its threads. */
#define CHECK_NS_PER_THREAD (30 * NS_PER_US)
#define REPORT_NS_PER_THREAD (500 * NS_PER_US)

/** Read and send the process's facts. False if it has exited. */
static bool report_process(struct session *session, struct watch *watch)
{
    struct process_event *facts = &watch->facts;
    char text[PROC_STAT_SIZE];
    struct proc_stat stat;
    int64_t cpu_ns = clock_read_ns(watch->cpu_clock);
    /* The stat file comes second, to show that the clock was not that of a reused pid. */
    bool exists = file_read_start(watch->process.dir_fd, "stat", text, sizeof(text)) > 0 &&
                  proc_parse_stat(text, &stat);
    if (exists) {
        memcpy(facts->name, stat.name, sizeof(facts->name));
        facts->is_new &= stat.start_ticks >= session->start_ticks;
        facts->has_called_exec = !(stat.flags & PROC_FLAG_FORKED_NO_EXEC);
        facts->start_ticks = (int64_t)stat.start_ticks;
        facts->cpu_ns = MAX(facts->cpu_ns, cpu_ns);
        facts->children_cpu_ns = stat.children_cpu_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
    }
    facts->cpu_ns = MAX(facts->cpu_ns, watch->seen_run_ns);
    facts->rss_bytes = process_rss_bytes(&watch->process);
    session_send(session, &(struct event){
                              .type = EVENT_PROCESS, .pid = watch->process.pid, .process = *facts});
    watch->next_report_ns =
        session->tick_ns + MAX(REPORT_NS, (int64_t)watch->threads.count * REPORT_NS_PER_THREAD);
    return exists && !((stat.state == 'Z' || stat.state == 'X') && stat.thread_count <= 1);
}

static void note_program(struct watch *watch, struct program_id program)
{
    watch->facts.program = program;
    cleanup_close(&watch->maps_fd);
    watch->maps_fd = process_open_entry(&watch->process, "maps", O_RDONLY);
}

void watch_add(struct session *session, pid_t pid, bool may_be_new)
{
    struct watch watch = {.facts.is_new = may_be_new, .needs_list = true, .maps_fd = -1};
    AUTO_ERROR struct error *error = process_open(pid, &watch.process);
    if (!error) {
        watch.task_fd = openat(watch.process.dir_fd, "task", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (watch.task_fd >= 0 && clock_getcpuclockid(pid, &watch.cpu_clock) == 0) {
            note_program(&watch, process_program(&watch.process));
            struct watch *added = *VEC_PUSH(&session->watches, MEM_NEW(struct watch));
            *added = watch;
            report_process(session, added);
            return;
        }
        cleanup_close(&watch.task_fd);
        process_close(&watch.process);
    }
    session_send(session, &(struct event){.type = EVENT_PROCESS_EXIT, .pid = pid});
}

static void make_hot(struct watched_thread *thread)
{
    if (!thread->is_hot)
        VEC_PUSH(&thread->watch->hot, thread);
    thread->is_hot = true;
}

static void add_thread(struct session *session, struct watch *watch, pid_t tid)
{
    struct watched_thread thread = {
        .watch = watch,
        .tid = tid,
        .schedstat_fd = -1,
        .stat_fd = -1,
        .resting_runs = -1,
    };
    if (!thread_files_read_sched(session, &thread))
        return;
    thread_files_read_stat(session, &thread);
    /* A main thread that has exited stays in the list, so take it only the first time. */
    if (!thread.stat.state || (thread.has_exited && watch->listed)) {
        watch->seen_run_ns -= thread.totals.run_ns;
        return;
    }
    thread.is_new =
        (watch->listed || watch->facts.is_new) && thread.stat.start_ticks >= session->start_ticks;
    if (!thread.is_new)
        thread.totals = thread.sure_totals = (struct thread_totals){0};
    thread.sched_at_tick = thread.sched;
    thread.active_ns = thread.is_new ? session->tick_ns : 0;

    struct watched_thread *added = *VEC_PUSH(&watch->threads, MEM_NEW(struct watched_thread));
    *added = thread;
    int_map_put(&session->threads, tid, (uintptr_t)added);
    make_hot(added);
}

/** The link count of the directory of threads goes up and down with their number. */
static void list_threads_if_changed(struct session *session, struct watch *watch)
{
    struct stat directory = {0};
    fstat(watch->task_fd, &directory);
    if (!watch->needs_list && directory.st_nlink == watch->task_links)
        return;
    watch->task_links = directory.st_nlink;

    AUTO_VEC pid_list tids = {0};
    process_list_threads(&watch->process, &tids);
    VEC_FOREACH (tid, &tids) {
        if (!int_map_pointer(&session->threads, *tid))
            add_thread(session, watch, *tid);
    }
    watch->listed = true;
    watch->needs_list = false;
}

static void sweep_cold_threads(struct session *session, struct watch *watch)
{
    VEC_FOREACH (each, &watch->threads) {
        struct watched_thread *thread = *each;
        int64_t ran_ns = thread->totals.run_ns;
        if (thread->is_hot)
            continue;
        if (!thread_files_read_sched(session, thread) || thread->totals.run_ns != ran_ns ||
            thread->sched.runs != thread->sched_at_tick.runs)
            make_hot(thread);
        thread->sched_at_tick = thread->sched;
    }
    watch->needs_list = true;
    watch->needs_sweep = false;
}

void watch_read_counters(struct session *session, struct watch *watch)
{
    bool is_first = !watch->listed;
    bool check = watch->threads.count > watch->hot.count &&
                 (session->tick_ns >= watch->next_check_ns || session->finishing);
    /* The clock comes first: a hot thread that runs on meanwhile must not look like a cold one. */
    int64_t cpu_ns = check ? clock_read_ns(watch->cpu_clock) : 0;
    VEC_FOREACH (thread, &watch->hot) {
        thread_files_read_sched(session, *thread);
        (*thread)->sched_at_tick = (*thread)->sched;
    }

    bool sweep = watch->needs_sweep ||
                 (check && (cpu_ns < 0 || cpu_ns - watch->seen_run_ns > watch->unseen_run_ns));
    if (sweep)
        sweep_cold_threads(session, watch);
    list_threads_if_changed(session, watch);
    if (sweep)
        watch->unseen_run_ns = MAX(watch->unseen_run_ns, cpu_ns - watch->seen_run_ns);
    if (check || is_first)
        watch->next_check_ns =
            session->tick_ns + (int64_t)watch->threads.count * CHECK_NS_PER_THREAD;
}

static void send_totals(struct session *session, struct watched_thread *thread)
{
    struct event event = session_thread_event(thread);
    session_send_thread(session, thread, &event);
}

static void remove_thread(struct session *session, struct watched_thread *thread)
{
    send_totals(session, thread);
    if (thread->announced)
        session_send(session, &(struct event){.type = EVENT_THREAD_EXIT,
                                              .pid = thread->watch->process.pid,
                                              .tid = thread->tid});
    VEC_FOREACH (hold, &session->holds) {
        if (hold->thread == thread)
            hold->thread = NULL;
    }
    thread_files_close(session, thread);
    int_map_remove(&session->threads, thread->tid);
    free(thread);
}

/** Drop the threads that have exited, and let those that rest go cold. */
static void prune_threads(struct session *session, struct watch *watch)
{
    bool any_exited = false;
    for (size_t i = watch->hot.count; i-- > 0;) {
        struct watched_thread *thread = watch->hot.items[i];
        bool rests = thread->resting_runs == thread->sched.runs && thread->stat.state != 'R' &&
                     session->tick_ns - thread->active_ns > HOT_NS;
        any_exited |= thread->has_exited;
        if (thread->has_exited || (rests && watch->threads.count > ALWAYS_HOT_THREADS)) {
            thread->is_hot = false;
            thread->sched_at_tick = thread->sched;
            thread_files_close(session, thread);
            VEC_SWAP_REMOVE(&watch->hot, i);
        }
    }
    for (size_t i = any_exited ? watch->threads.count : 0; i-- > 0;) {
        if (watch->threads.items[i]->has_exited) {
            remove_thread(session, watch->threads.items[i]);
            VEC_SWAP_REMOVE(&watch->threads, i);
        }
    }
}

static void mark_all_exited(struct watch *watch, pid_t except)
{
    VEC_FOREACH (thread, &watch->threads) {
        (*thread)->has_exited |= (*thread)->tid != except;
        make_hot(*thread);
    }
}

/** Only the thread that called exec is left, and it has the main thread's tid now. */
static void start_afresh(struct session *session, struct watch *watch)
{
    struct program_id program = process_program(&watch->process);
    if (!program_id_known(program))
        return;
    mark_all_exited(watch, watch->process.pid);
    prune_threads(session, watch);
    note_program(watch, program);
    watch->called_exec = watch->runs_go = false;
    watch->needs_list = true;
    VEC_FOREACH (each, &watch->threads) {
        struct watched_thread *thread = *each;
        /* If another thread called exec, the counters have jumped to that one's. */
        watch->seen_run_ns -= thread->totals.run_ns - thread->sure_totals.run_ns;
        thread->totals = thread->sure_totals;
        thread->resting_runs = -1;
        thread->resting_hash = thread->thread_pointer = thread->stack_limit = 0;
        thread->has_snapshot = false;
    }
    report_process(session, watch);
}

bool watch_settle(struct session *session, struct watch *watch)
{
    if (watch->called_exec)
        start_afresh(session, watch);
    prune_threads(session, watch);
    if ((watch->threads.count && session->tick_ns < watch->next_report_ns) ||
        report_process(session, watch))
        return true;
    mark_all_exited(watch, 0);
    prune_threads(session, watch);
    session_send(session, &(struct event){.type = EVENT_PROCESS_EXIT, .pid = watch->process.pid});
    return false;
}

void watch_finish(struct session *session, struct watch *watch)
{
    VEC_FOREACH (each, &watch->hot) {
        struct watched_thread *thread = *each;
        thread_files_read_sched(session, thread);
        if (thread->resting_runs == thread->sched.runs && thread->stat.state != 'R' &&
            thread->announced)
            continue;
        char state = thread->stat.state;
        thread_files_read_stat(session, thread);
        /* Keep the state that goes with its last stack. */
        if (thread->has_snapshot)
            thread->stat.state = thread->resting_hash ? state : 'R';
        send_totals(session, thread);
    }
    watch->next_report_ns = 0;
    watch_settle(session, watch);
}

void watch_note_exit(struct session *session, pid_t pid)
{
    VEC_FOREACH (each, &session->watches) {
        struct watch *watch = *each;
        if (watch->process.pid != pid)
            continue;
        watch->needs_sweep = true;
        watch_read_counters(session, watch);
        VEC_FOREACH (thread, &watch->hot)
            thread_files_read_stat(session, *thread);
        report_process(session, watch);
        watch->next_report_ns = 0;
        session->has_reaped = true;
    }
}

void watch_note_go(struct session *session, pid_t pid)
{
    VEC_FOREACH (watch, &session->watches)
        (*watch)->runs_go |= (*watch)->process.pid == pid;
}

void watch_free(struct watch *watch)
{
    VEC_FREE(&watch->threads);
    VEC_FREE(&watch->hot);
    cleanup_close(&watch->task_fd);
    cleanup_close(&watch->maps_fd);
    process_close(&watch->process);
    free(watch);
}
