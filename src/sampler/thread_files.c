#include "sampler/thread_files.h"

#include <fcntl.h>
#include <stdio.h>

#include "arch/thread.h"
#include "libc/thread.h"
#include "proc/maps.h"
#include "util/file.h"
#include "util/shortage.h"

/** Reading a file that is kept open takes a third of the time, but descriptors are limited. */
static bool read_file(const struct sampler_thread *thread, int *kept_fd, const char *name,
                      char *buffer, size_t size)
{
    priority_pace(thread->owner->priority);
    if (*kept_fd >= 0)
        return file_reread_start(*kept_fd, buffer, size) > 0;
    char path[40];
    snprintf(path, sizeof(path), "task/%d/%s", thread->tid, name);
    *kept_fd = file_open(thread->owner->process.dir_fd, path, O_RDONLY);
    bool is_read = file_reread_start(*kept_fd, buffer, size) > 0;
    if (thread->is_hot)
        descriptors_keep_spare(kept_fd, SPARE_FOR_SPEED);
    else
        cleanup_close(kept_fd);
    return is_read;
}

static bool mark_exited(struct sampler_thread *thread)
{
    thread->has_exited = thread->owner->needs_list = true;
    return false;
}

/** A file that cannot be read shows an exit, unless it is we who lack something. */
static bool mark_unreadable(struct sampler_thread *thread)
{
    return !shortage_errno() && mark_exited(thread);
}

/** A counter goes backwards when another thread takes over the tid through exec. */
static int64_t growth(int64_t before, int64_t after)
{
    return MAX(after - before, 0);
}

bool thread_files_read_sched(struct sampler_thread *thread)
{
    char text[80];
    struct proc_schedstat now;
    if (!read_file(thread, &thread->schedstat_fd, "schedstat", text, sizeof(text)) ||
        !proc_parse_schedstat(text, &now))
        return mark_unreadable(thread);

    int64_t ran_ns = growth(thread->sched.run_ns, now.run_ns);
    thread->owner->seen_run_ns += ran_ns;
    thread->totals.run_ns += ran_ns;
    /* A clock runs on while a hypervisor has the core, which must not add up over a long life. */
    if (thread->clock.fd >= 0)
        thread->clock.run_ns = MIN(thread->clock.run_ns, thread->totals.run_ns);
    thread->totals.delay_ns += growth(thread->sched.delay_ns, now.delay_ns);
    thread->totals.runs += growth(thread->sched.runs, now.runs);
    thread->sched = now;
    return true;
}

bool thread_files_read_stat(struct sampler_thread *thread)
{
    char text[PROC_STAT_SIZE];
    struct proc_stat now;
    if (!read_file(thread, &thread->stat_fd, "stat", text, sizeof(text)) ||
        !proc_parse_stat(text, &now))
        return mark_unreadable(thread);
    if (thread->stat.state && now.start_ticks != thread->stat.start_ticks)
        return mark_exited(thread); /* the tid was reused */

    thread->totals.minor_faults += growth(thread->stat.minor_faults, now.minor_faults);
    thread->totals.major_faults += growth(thread->stat.major_faults, now.major_faults);
    thread->totals.cpu_ticks += growth(thread->stat.cpu_ticks, now.cpu_ticks);
    thread->totals.system_ticks += growth(thread->stat.system_ticks, now.system_ticks);
    thread->stat = now;
    if (now.state == 'Z' || now.state == 'X')
        return mark_exited(thread);
    if (!program_id_known(now.program))
        return true;
    struct sampler_process *owner = thread->owner;
    owner->called_exec |=
        !program_mark_matches(&owner->program, &now, thread->tid == owner->process.pid);
    if (owner->called_exec)
        return false;
    thread->sure_totals = thread->totals;
    return true;
}

bool thread_files_read_status(struct sampler_thread *thread)
{
    char text[PROC_STATUS_SIZE];
    struct proc_status now;
    if (process_read_thread_file(&thread->owner->process, thread->tid, "status", text,
                                 sizeof(text)) <= 0 ||
        !proc_parse_status(text, &now))
        return false;
    thread->status = now;
    return true;
}

/*
 * A thread has been put on a core once more than it has been taken off exactly while it is on one.
 * The kernel misses some of the first, so compare with the lowest excess that it has shown.
 */
bool thread_files_is_on_a_core(struct sampler_thread *thread)
{
    if (!thread_files_read_status(thread) || !thread_files_read_sched(thread))
        return false;
    int64_t excess =
        thread->sched.runs - thread->status.voluntary_switches - thread->status.forced_switches;
    thread->queued_excess = MIN(thread->queued_excess, excess);
    return excess > thread->queued_excess;
}

void thread_files_read_switches(struct sampler_thread *thread)
{
    thread_files_read_status(thread);
    thread->switches = (struct thread_switches){
        .voluntary = thread->status.voluntary_switches,
        .forced = thread->status.forced_switches,
        .run_ns = thread->sched.run_ns,
        .stops = thread->stops + 1,
    };
}

bool thread_files_read_call(const struct sampler_thread *thread, struct snapshot *snapshot)
{
    char text[256];
    uint64_t sp, pc;
    if (process_read_thread_file(&thread->owner->process, thread->tid, "syscall", text,
                                 sizeof(text)) <= 0 ||
        !proc_parse_syscall(text, &snapshot->syscall, &sp, &pc))
        return false;
    registers_set(&snapshot->registers, REGISTER_SP, sp);
    registers_set(&snapshot->registers, REGISTER_PC, pc);
    /* vfork() keeps its return address in one of these. */
    for (int i = 0; i < SYSCALL_ARGUMENTS && snapshot->syscall.number != SYSCALL_NONE; i++)
        registers_set(&snapshot->registers, arch_thread.argument_registers[i],
                      snapshot->syscall.arguments[i]);
    return true;
}

bool thread_files_stat_descriptor(const struct sampler_thread *thread, int fd,
                                  struct stat *file_ret)
{
    if (fd < 0)
        return false;
    char path[48];
    snprintf(path, sizeof(path), "task/%d/fd/%d", thread->tid, fd);
    return fstatat(thread->owner->process.dir_fd, path, file_ret, 0) == 0;
}

uint64_t thread_files_find_pointer(struct sampler_thread *thread)
{
    if (!thread->thread_pointer && !thread->owner->called_exec)
        thread->thread_pointer = libc_find_thread_pointer(&thread->owner->process, thread->tid);
    return thread->thread_pointer;
}

uint64_t thread_files_query_inode(const struct sampler_thread *thread, uint64_t address)
{
    struct sampler_process *owner = thread->owner;
    if (owner->maps_fd >= 0)
        return maps_query_inode(owner->maps_fd, address);
    char path[40];
    snprintf(path, sizeof(path), "task/%d/maps", thread->tid);
    AUTO_CLOSE int fd = file_open(owner->process.dir_fd, path, O_RDONLY);
    return maps_query_inode(fd, address);
}

void thread_files_close(struct sampler_thread *thread)
{
    descriptors_close_spare(&thread->schedstat_fd);
    descriptors_close_spare(&thread->stat_fd);
}
