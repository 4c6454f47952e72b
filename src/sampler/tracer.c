#include "sampler/tracer.h"

#include <elf.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>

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
        event_ret->job_control = tracer_is_stop_signal(info.si_status & 0xff);
    else
        event_ret->signal = info.si_status;
    return true;
}

static bool get_registers(pid_t tid, int set, void *registers, size_t size)
{
    struct iovec buffer = {registers, size};
    return !ptrace(PTRACE_GETREGSET, tid, (void *)(intptr_t)set, &buffer) && buffer.iov_len == size;
}

static bool put_registers(pid_t tid, int set, const void *registers, size_t size)
{
    struct iovec buffer = {(void *)registers, size};
    return !ptrace(PTRACE_SETREGSET, tid, (void *)(intptr_t)set, &buffer);
}

static bool read_file(pid_t tid, const char *name, char *text, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tid, tid, name);
    return file_read_start(AT_FDCWD, path, text, size) > 0;
}

static bool read_call(pid_t tid, struct syscall_state *call_ret)
{
    char text[256];
    uint64_t sp, pc;
    return read_file(tid, "syscall", text, sizeof(text)) &&
           proc_parse_syscall(text, call_ret, &sp, &pc);
}

bool tracer_read_status(pid_t tid, struct proc_status *status_ret)
{
    char text[PROC_STATUS_SIZE];
    return read_file(tid, "status", text, sizeof(text)) && proc_parse_status(text, status_ret);
}

bool tracer_read_memory(pid_t tid, uint64_t address, void *buffer, size_t size)
{
    return process_vm_readv(tid, &(struct iovec){buffer, size}, 1,
                            &(struct iovec){(void *)address, size}, 1, 0) == (ssize_t)size;
}

struct tracee tracer_tracee(pid_t tid)
{
    return (struct tracee){tid, get_registers, put_registers, read_call};
}

bool tracer_read_registers(struct tracer_event *event)
{
    siginfo_t info;
    event->is_from_descriptor = event->signal && !ptrace(PTRACE_GETSIGINFO, event->tid, 0, &info) &&
                                (info.si_code == POLL_IN || info.si_code == POLL_HUP);
    struct tracee tracee = tracer_tracee(event->tid);
    return arch_thread.read_state(&tracee, &event->state);
}

bool tracer_read_mask(pid_t tid, uint64_t *mask_ret)
{
    return !ptrace(PTRACE_GETSIGMASK, tid, (void *)sizeof(*mask_ret), mask_ret);
}

void tracer_set_mask(pid_t tid, uint64_t mask)
{
    ptrace(PTRACE_SETSIGMASK, tid, (void *)sizeof(mask), &mask);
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
