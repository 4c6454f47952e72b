#include "sampler/blocked.h"

#include <sys/stat.h>
#include <sys/syscall.h>

#include "arch/syscalls.h"
#include "sampler/guard.h"
#include "sampler/kernel_stack.h"
#include "sampler/stop.h"
#include "sampler/thread_files.h"

struct blocked_copy {
    struct stack_copier *copier;
    struct sampler_thread *thread;
    struct snapshot *snapshot;
};

static void copy_stack(void *opaque)
{
    struct blocked_copy *copy = opaque;
    copy->snapshot->thread_pointer = thread_files_find_pointer(copy->thread);
    stack_copy(copy->copier, thread_stack_source(copy->thread), (struct stack_range){0},
               copy->snapshot);
}

/** The copy is valid if the thread was not put on a core between the two reads of its count. */
void blocked_read(struct session *session, struct sampler_thread *thread)
{
    int64_t runs = thread->sched.runs;
    struct event event = outbox_thread_event(thread);
    struct snapshot *snapshot = &event.thread.snapshot;
    event.thread.replaces = thread->is_stale && (thread_rests(thread) || thread->waking.state ||
                                                 session_is_single_pass(session));
    if (!thread_files_read_call(thread, snapshot))
        return;
    stop_read_memory(session, thread, copy_stack,
                     &(struct blocked_copy){session->copier, thread, snapshot});
    struct kernel_stack kernel;
    if (session->options->wants_kernel_frames)
        kernel_stack_read(&kernel, thread, snapshot);
    if (!thread_files_read_sched(thread) || thread->sched.runs != runs)
        return;

    uint64_t user_hash = stack_copy_hash(session->copier, snapshot);
    uint64_t hash = kernel_stack_hash(user_hash, snapshot);
    if (hash == thread->resting_hash) {
        snapshot_drop_memory(snapshot);
    } else if (user_hash == thread->resting_hash) {
        /* A stop gave this user stack, with registers that we lack. Add only the kernel's. */
        snapshot->range_count = 0;
        event.thread.replaces = true;
    } else {
        event.thread.kind = SAMPLE_WAITING;
    }
    event.thread.totals = thread->totals;
    if (!thread_rests(thread))
        thread->slept_ns = thread->has_snapshot ? session->ticker.tick_ns : 0;
    thread->resting_runs = runs;
    thread->resting_hash = hash;
    thread->moved_after_ns = 0;
    thread->waking.state = 0;
    thread->is_stale = thread->is_runnable = false;
    guard_note_wait(thread, snapshot, session->ticker.tick_ns);
    outbox_send_thread(&session->outbox, thread, &event);
}

static bool reads_a_pipe(const struct sampler_thread *thread, const struct syscall_state *call)
{
    struct stat file;
    return call->number == SYS_read &&
           thread_files_stat_descriptor(thread, (int)call->arguments[0], &file) &&
           S_ISFIFO(file.st_mode);
}

static bool can_stop_unnoticed(struct sampler_thread *thread)
{
    struct snapshot now = {0};
    if (thread->stat.state == 'T')
        return true;
    if (thread->stat.state != 'S' || !thread_files_read_call(thread, &now))
        return false;
    /* Repeating the call instead would put off a timeout that has been running for long. */
    if (syscall_resumes_as_another(&now.syscall) &&
        (!thread_files_read_status(thread) || thread->status.has_seccomp))
        return false;
    return syscall_traits(now.syscall.number) & SYSCALL_RESUMES ||
           reads_a_pipe(thread, &now.syscall);
}

bool blocked_fetch_registers(struct session *session, struct sampler_thread *thread)
{
    return session->method != METHOD_NO_STOP && !thread->is_stopping && !thread->has_exited &&
           !thread->guard.is_off_limits && can_stop_unnoticed(thread) &&
           thread_files_read_sched(thread) && thread_rests(thread) &&
           stop_begin_for_registers(session, thread);
}
