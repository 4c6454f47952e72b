#include "sampler/tracer.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

#include "proc/proc_text.h"
#include "sampler/fragile.h"
#include "util/clock.h"
#include "util/file.h"

#define SEIZE_PATIENCE_NS (5 * NS_PER_MS)

/* A blocked PTRACE_SEIZE restarts after any handler, so the only way out of it is a jump. */
static void on_seize_timeout(int signal, siginfo_t *info, void *context)
{
    (void)signal;
    (void)context;
    struct tracer *tracer = info->si_value.sival_ptr;
    if (info->si_code == SI_TIMER && tracer->seizing) {
        tracer->seizing = false;
        siglongjmp(tracer->give_up, 1);
    }
}

struct error *tracer_open(struct tracer *tracer)
{
    struct sigaction action = {.sa_sigaction = on_seize_timeout,
                               .sa_flags = SA_SIGINFO | SA_NODEFER | SA_RESTART};
    struct sigevent event = {
        .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGALRM, .sigev_value.sival_ptr = tracer};
    event._sigev_un._tid = (pid_t)syscall(SYS_gettid);
    sigset_t alarm;
    sigemptyset(&alarm);
    sigaddset(&alarm, SIGALRM);

    tracer->seizing = false;
    if (sigaction(SIGALRM, &action, NULL) || timer_create(CLOCK_MONOTONIC, &event, &tracer->timer))
        return error_errno("cannot create the sampler's timer");
    pthread_sigmask(SIG_UNBLOCK, &alarm, NULL);
    return NULL;
}

void tracer_close(struct tracer *tracer)
{
    timer_delete(tracer->timer);
}

static void set_timer(struct tracer *tracer, int64_t ns)
{
    struct itimerspec setting = {clock_timespec(ns), clock_timespec(ns)};
    timer_settime(tracer->timer, 0, &setting, NULL);
}

/*
 * Seizing waits for an exec in the target to finish, and that exec waits for us to reap the
 * siblings that we hold. If the timer breaks this off, the seize may or may not have happened.
 */
static int seize_briefly(struct tracer *tracer, pid_t tid)
{
    volatile int errnum = ETIMEDOUT;
    set_timer(tracer, SEIZE_PATIENCE_NS);
    if (!sigsetjmp(tracer->give_up, false)) {
        tracer->seizing = true;
        errnum = ptrace(PTRACE_SEIZE, tid, 0, 0) ? errno : 0;
        tracer->seizing = false;
    }
    set_timer(tracer, 0);
    return errnum;
}

int tracer_seize(struct tracer *tracer, pid_t tid, bool others_pending)
{
    if (others_pending)
        return seize_briefly(tracer, tid);
    return ptrace(PTRACE_SEIZE, tid, 0, 0) ? errno : 0;
}

bool tracer_interrupt(pid_t tid)
{
    return ptrace(PTRACE_INTERRUPT, tid, 0, 0) == 0;
}

static bool is_stop_signal(int signal)
{
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

static bool may_be_in_sandbox(pid_t tid)
{
    char path[48], text[PROC_STATUS_SIZE];
    struct proc_status status;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/status", tid, tid);
    return file_read_start(AT_FDCWD, path, text, sizeof(text)) <= 0 ||
           !proc_parse_status(text, &status) || status.has_seccomp;
}

/*
 * After any stop the kernel fails some calls with EINTR, and goes on with others by way of
 * restart_syscall(), for which a seccomp filter may kill the process. ERESTARTNOHAND repeats the
 * call itself instead, and still turns into EINTR if a signal handler runs.
 */
static void restart_broken_call(struct tracer_event *event)
{
    struct registers registers;
    struct syscall_state call;
    uint64_t thread_pointer;
    arch_thread.decode(&event->registers, &registers, &call, &thread_pointer);
    if (call.number == SYSCALL_NONE)
        return;

    int64_t result = arch_thread.syscall_result(&event->registers);
    event->interrupted = result == -EINTR || fragile_is_restart(result);
    bool is_broken = result == -EINTR
                         ? arch_thread.syscall_traits(call.number) & SYSCALL_LEAKS_EINTR
                         : result == -ERESTART_RESTARTBLOCK && call.number != SYS_restart_syscall &&
                               !is_stop_signal(event->signal) && may_be_in_sandbox(event->tid);
    if (is_broken && !event->job_control) {
        struct iovec set = {&event->registers, sizeof(event->registers)};
        arch_thread.set_syscall_result(&event->registers, -ERESTARTNOHAND);
        ptrace(PTRACE_SETREGSET, event->tid, NT_PRSTATUS, &set);
    }
}

bool tracer_poll(struct tracer_event *event_ret)
{
    /*
     * Peek without reaping: if we were killed after reaping, the pending signal would be lost.
     * Any tid, since a thread that calls exec stops under another one than it was seized by.
     */
    siginfo_t info;
    info.si_pid = 0;
    if (waitid(P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid)
        return false;

    *event_ret = (struct tracer_event){.kind = TRACER_EXITED, .tid = info.si_pid};
    if (info.si_code != CLD_TRAPPED && info.si_code != CLD_STOPPED)
        return true;

    event_ret->kind = TRACER_STOPPED;
    if (info.si_status >> 8 == PTRACE_EVENT_STOP)
        event_ret->job_control = is_stop_signal(info.si_status & 0xff);
    else
        event_ret->signal = info.si_status;
    return true;
}

bool tracer_read_registers(struct tracer_event *event)
{
    siginfo_t info;
    event->is_from_descriptor = event->signal && !ptrace(PTRACE_GETSIGINFO, event->tid, 0, &info) &&
                                (info.si_code == POLL_IN || info.si_code == POLL_HUP);
    struct iovec set = {&event->registers, sizeof(event->registers)};
    if (ptrace(PTRACE_GETREGSET, event->tid, NT_PRSTATUS, &set) ||
        set.iov_len != sizeof(event->registers))
        return false;
    restart_broken_call(event);
    return true;
}

void tracer_release(const struct tracer_event *event)
{
    /* This fails only if the thread was killed, and then its exit is the next event. */
    ptrace(PTRACE_DETACH, event->tid, 0, (void *)(intptr_t)event->signal);
}

static int shell_status(const siginfo_t *info)
{
    return info->si_code == CLD_EXITED ? info->si_status : 128 + info->si_status;
}

int tracer_reap(pid_t tid)
{
    siginfo_t info = {0};
    waitid(P_PID, tid, &info, WEXITED | WNOHANG | __WALL);
    return shell_status(&info);
}

int tracer_wait_child(pid_t pid)
{
    siginfo_t info = {0};
    TEMP_FAILURE_RETRY(waitid(P_PID, pid, &info, WEXITED));
    return shell_status(&info);
}

bool tracer_is_allowed(void)
{
    return ptrace(PTRACE_SEIZE, 0, 0, 0) && errno == ESRCH;
}
