#include "sampler/thread_files.h"

#include <fcntl.h>
#include <stdio.h>

/** Reading a file that is kept open takes a third of the time, but descriptors are limited. */
static bool read_file(struct session *session, const struct watched_thread *thread, int *kept_fd,
                      const char *name, char *buffer, size_t size)
{
    priority_pace(&session->priority);
    AUTO_CLOSE int fd = -1;
    if (*kept_fd < 0) {
        char path[32];
        snprintf(path, sizeof(path), "%d/%s", thread->tid, name);
        fd = openat(thread->watch->task_fd, path, O_RDONLY | O_CLOEXEC);
        if (fd >= 0 && thread->is_hot && session->descriptor_budget) {
            *kept_fd = take_fd(&fd);
            session->descriptor_budget--;
        }
    }
    ssize_t got = pread(*kept_fd >= 0 ? *kept_fd : fd, buffer, size - 1, 0);
    buffer[MAX(got, 0)] = '\0';
    return got > 0;
}

static bool mark_exited(struct watched_thread *thread)
{
    thread->has_exited = thread->watch->needs_list = true;
    return false;
}

/** A counter goes backwards when another thread takes over the tid through exec. */
static int64_t growth(int64_t before, int64_t after)
{
    return MAX(after - before, 0);
}

bool thread_files_read_sched(struct session *session, struct watched_thread *thread)
{
    char text[80];
    struct proc_schedstat now;
    if (!read_file(session, thread, &thread->schedstat_fd, "schedstat", text, sizeof(text)) ||
        !proc_parse_schedstat(text, &now))
        return mark_exited(thread);

    int64_t ran_ns = growth(thread->sched.run_ns, now.run_ns);
    thread->watch->seen_run_ns += ran_ns;
    thread->totals.run_ns += ran_ns;
    thread->totals.delay_ns += growth(thread->sched.delay_ns, now.delay_ns);
    thread->totals.runs += growth(thread->sched.runs, now.runs);
    thread->sched = now;
    return true;
}

bool thread_files_read_stat(struct session *session, struct watched_thread *thread)
{
    char text[PROC_STAT_SIZE];
    struct proc_stat now;
    if (!read_file(session, thread, &thread->stat_fd, "stat", text, sizeof(text)) ||
        !proc_parse_stat(text, &now))
        return mark_exited(thread);
    if (thread->stat.state && now.start_ticks != thread->stat.start_ticks)
        return mark_exited(thread); /* the tid was reused */

    thread->totals.minor_faults += growth(thread->stat.minor_faults, now.minor_faults);
    thread->stat = now;
    if (now.state == 'Z' || now.state == 'X')
        return mark_exited(thread);
    if (!program_id_known(now.program))
        return true;
    thread->watch->called_exec |= !program_id_equal(now.program, thread->watch->facts.program);
    if (thread->watch->called_exec)
        return false;
    thread->sure_totals = thread->totals;
    return true;
}

void thread_files_read_switches(struct watched_thread *thread)
{
    char status[PROC_STATUS_SIZE];
    process_read_thread_file(&thread->watch->process, thread->tid, "status", status,
                             sizeof(status));
    thread->switches = (struct thread_switches){
        .voluntary = proc_status_last_number(status, "voluntary_ctxt_switches", 0),
        .forced = proc_status_last_number(status, "nonvoluntary_ctxt_switches", 0),
        .run_ns = thread->sched.run_ns,
        .stops = thread->stops + 1,
    };
}

void thread_files_close(struct session *session, struct watched_thread *thread)
{
    session->descriptor_budget += (thread->schedstat_fd >= 0) + (thread->stat_fd >= 0);
    cleanup_close(&thread->schedstat_fd);
    cleanup_close(&thread->stat_fd);
}
