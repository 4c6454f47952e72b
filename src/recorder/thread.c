#include "recorder/thread.h"

#include <sys/syscall.h>

#include "inspect/calls.h"
#include "inspect/waits.h"
#include "recorder/allocation_account.h"
#include "util/clock.h"

#define NAMING_NS NS_PER_S

struct recorder_thread *recorder_thread_new(struct recording *recording,
                                            const struct sample_process *process,
                                            const struct event *event, pid_t ns_tid,
                                            int64_t since_ns)
{
    struct recorder_thread *thread = MEM_NEW(struct recorder_thread);
    *thread = (struct recorder_thread){
        .recording = recording,
        .tid = event->tid,
        .is_new = event->thread.is_new,
        .since_ns = since_ns,
        .call.number = SYSCALL_NONE,
        .sampled = stream_new_thread(&recording->stream, process),
    };
    memcpy(thread->name, event->thread.name, sizeof(thread->name));
    thread->sampled.figures.name = event->thread.totals.are_unread ? NULL : thread->name;
    thread->sampled.figures.tid = event->tid;
    thread->sampled.figures.ns_tid = ns_tid > 0 ? ns_tid : PROFILE_UNKNOWN;
    thread->sampled.figures.blocked_ns = recording->frequency_hz ? 0 : PROFILE_UNKNOWN;
    thread->ledger = ledger_open(&recording->stream, &thread->sampled, since_ns);
    stream_send_thread(&recording->stream, &thread->sampled);
    return thread;
}

void recorder_thread_free(struct recorder_thread *thread)
{
    ledger_free(&thread->ledger);
    stream_free_thread(&thread->recording->stream, &thread->sampled);
    free(thread->runtime_name);
    free(thread);
}

static enum thread_state state_of(char state)
{
    switch (state) {
    case 'R':
        return THREAD_RUNNING;
    case 'D':
        return THREAD_DISK_SLEEP;
    case 'T':
    case 't':
        return THREAD_STOPPED;
    case 'Z':
    case 'X':
        return THREAD_EXITED;
    default:
        return THREAD_SLEEPING;
    }
}

static void note_call(struct recorder_thread *thread, const struct thread_event *update)
{
    /* After a stop, a timed wait carries on under this name, which says nothing of what it is. */
    if (update->snapshot.syscall.number == SYS_restart_syscall &&
        (update->kind == SAMPLE_NONE || update->replaces))
        return;
    const struct registers *registers = &update->snapshot.registers;
    struct stopped_place place = {registers->value[REGISTER_SP], registers->value[REGISTER_PC]};
    if (update->state == 'R')
        thread->call.number = SYSCALL_NONE;
    if (update->state != 'T')
        thread->stopped_at = (struct stopped_place){0};
    if (update->state == 'R' || !registers->known || update->snapshot.is_from_clock ||
        (!update->pause_ns && stopped_place_holds(&thread->stopped_at, place.sp, place.pc)))
        return;
    thread->call = update->snapshot.syscall;
    bool is_revealed = update->state == 'T' && update->pause_ns && call_is_hidden_by_stop();
    thread->stopped_at = is_revealed ? place : (struct stopped_place){0};
}

static void note_blocked(struct recorder_thread *thread, int64_t blocked_ns)
{
    int64_t *longest_ns = &thread->sampled.figures.blocked_ns;
    if (profile_known(*longest_ns))
        *longest_ns = MAX(*longest_ns, blocked_ns);
}

/* A thread gets its name soon after it starts, and seldom another. */
void recorder_thread_update_name(struct recorder_thread *thread, struct program *program,
                                 int64_t time_ns)
{
    if (time_ns < thread->next_naming_ns)
        return;
    thread->next_naming_ns = time_ns + MIN(time_ns - thread->since_ns, NAMING_NS);
    char *name = program_thread_name(program, &thread->in_program, &thread->sampled);
    if (!name)
        return;
    free(thread->runtime_name);
    thread->sampled.figures.runtime_name = thread->runtime_name = name;
    const struct sampler_options *options = thread->recording->sampling;
    if (options->thread_filter_count &&
        options->matches(options->thread_filters, options->thread_filter_count, thread->tid, name))
        program_choose_thread(program, &thread->in_program, thread->tid);
}

static struct profile_wait outline_wait(const struct recorder_thread *thread)
{
    return waits_outline(thread->recording->stream.catalog, &thread->call,
                         thread->sampled.figures.state);
}

void recorder_thread_unname_wait(struct recorder_thread *thread, int64_t time_ns)
{
    if (thread->ledger.is_wait_named)
        ledger_name_wait(&thread->ledger, &(struct sample_wait){outline_wait(thread), NULL},
                         time_ns);
}

static void note_wait(struct recorder_thread *thread, const struct thread_event *update,
                      int64_t time_ns)
{
    enum thread_state state = thread->sampled.figures.state;
    if (!thread->recording->adds_up_waits || sample_kind_is_clocked(update->kind) ||
        !(state == THREAD_DISK_SLEEP || (state == THREAD_SLEEPING && thread->call.number >= 0)))
        return;
    if (thread->naming.has_run) /* and there was no time to read what came of that */
        recorder_thread_unname_wait(thread, time_ns);
    thread->naming.has_run = true;
    thread->naming.is_poll = call_is_poll(&thread->call);
    ledger_begin_wait(&thread->ledger, outline_wait(thread));
}

void recorder_thread_handle(struct recorder_thread *thread, struct program *program,
                            enum thread_origin origin, const struct event *event)
{
    const struct thread_event *update = &event->thread;
    memcpy(thread->name, update->name, sizeof(thread->name));
    thread->sampled.figures.state = state_of(update->state);
    note_call(thread, update);
    int64_t blocked_ns = wait_timer_enter(&thread->timer, update, event->time_ns);
    thread->unread_blocked_ns = MAX(thread->unread_blocked_ns, blocked_ns);
    note_blocked(thread, blocked_ns);
    if (update->pause_ns) {
        thread->stops++;
        quality_add_pause(&thread->recording->quality, update->pause_ns);
    }
    struct sample_stack *stack =
        program ? program_enter(program, &thread->in_program, &thread->sampled, origin, update)
                : NULL;
    if (program)
        recorder_thread_update_name(thread, program, event->time_ns);
    ledger_enter(&thread->ledger, update, stack, event->time_ns);
    if (stack && stack == thread->sampled.last_stack)
        thread->placed_ns = event->time_ns;
    note_wait(thread, update, event->time_ns);
}

bool recorder_thread_is_captured(const struct recorder_thread *thread)
{
    return !thread->in_program.planner.awaited_serial &&
           (thread->sampled.last_stack || thread->sampled.figures.state != THREAD_RUNNING);
}

struct thread_reading recorder_thread_read(struct recorder_thread *thread, int64_t time_ns)
{
    const struct profile_thread *figures = &thread->sampled.figures;
    struct thread_reading reading = {
        thread->sampled.id,
        thread->sampled.process->figures.pid,
        thread->tid,
        thread->ledger.totals.run_ns,
        figures->alloc.bytes,
        MAX(thread->unread_blocked_ns, wait_timer_blocked_ns(&thread->timer, time_ns)),
    };
    if (profile_known(reading.alloc_bytes))
        profile_accumulate(&reading.alloc_bytes, thread->earlier_alloc_bytes);
    thread->unread_blocked_ns = 0;
    return reading;
}

/** The sampler may be behind, so a wait that seems to go on counts only as far as it has told. */
static void note_lasting_wait(struct recorder_thread *thread, int64_t time_ns)
{
    time_ns = MIN(time_ns, thread->recording->reported_ns);
    note_blocked(thread, wait_timer_blocked_ns(&thread->timer, time_ns));
}

void recorder_thread_end_period(struct recorder_thread *thread, int64_t time_ns)
{
    struct profile_thread *figures = &thread->sampled.figures;
    ledger_flush(&thread->ledger, time_ns);
    note_lasting_wait(thread, time_ns);
    stream_send_thread(&thread->recording->stream, &thread->sampled);
    figures->blocked_ns = MIN(figures->blocked_ns, 0);
    profile_accumulate(&thread->earlier_alloc_bytes, figures->alloc.bytes);
    ledger_begin_period(&thread->ledger);
    allocation_figures_begin_period(&thread->sampled.figures.alloc);
    timeline_free(&thread->sampled.figures.timeline);
}

void recorder_thread_end(struct recorder_thread *thread, int64_t time_ns)
{
    thread->ended_ns = time_ns;
    note_lasting_wait(thread, time_ns);
    thread->final_wait_ns = thread->timer.since_ns;
    thread->timer = (struct wait_timer){0};
    ledger_close(&thread->ledger, time_ns);
    quality_add_thread(&thread->recording->quality, &thread->ledger.totals, thread->stops,
                       time_ns - thread->since_ns);
}
