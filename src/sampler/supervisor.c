#include "sampler/supervisor.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>

#include "sampler/loop.h"
#include "sampler/task_clock.h"
#include "util/clock.h"
#include "util/file.h"

#define WATCHDOG_PERIOD_NS (250 * NS_PER_MS)
#define WATCHDOG_PERIODS 8
#define RELEASE_POLL_NS (20 * NS_PER_US)

/** What the command inherits from the tool's caller, as if we were not in between. */
struct inheritance {
    sigset_t mask;
    struct sigaction on_child;
};

static void exec_command(const struct sampler_options *options, const struct inheritance *from)
{
    if (options->before_exec)
        options->before_exec(options->before_exec_context);
    setpriority(PRIO_PROCESS, 0, options->niceness);
    sigaction(SIGCHLD, &from->on_child, NULL);
    sigprocmask(SIG_SETMASK, &from->mask, NULL);
    execvp(options->command[0], options->command);
}

/** Returns 0 once the command has called exec, or else an errno. */
static int start_command(struct session *session, const struct inheritance *from)
{
    /* Stay the ancestor of its orphans: under Yama's scope 1 only an ancestor may attach. */
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return errno;
    AUTO_CLOSE int failure = ends[0];
    pid_t pid = fork();
    if (pid == 0) {
        exec_command(session->options, from);
        int errnum = errno;
        file_write_all(ends[1], &errnum, sizeof(errnum));
        _exit(127);
    }
    int errnum = pid < 0 ? errno : 0;
    close(ends[1]);
    if (pid > 0 && read(failure, &errnum, sizeof(errnum)) > 0)
        tracer_wait_child(pid);
    else if (pid > 0)
        session->command = pid;
    return errnum;
}

/** Whoever reads the tool's output must not have to wait for us to close it too. */
static void close_standard_streams(const struct session *session)
{
    for (int fd = 0; fd <= STDERR_FILENO; fd++) {
        if (fd != session->channel.fd)
            close(fd);
    }
}

/**
 * Join the tracing thread. If it hangs in the kernel while a stop is pending, as a read of memory
 * behind a dead file system can, only the end of this process will free the stopped one.
 */
static void join_or_exit(pthread_t thread, struct session *session)
{
    unsigned seen = 0;
    for (int stalled = 0; stalled < WATCHDOG_PERIODS;) {
        struct timespec until = clock_timespec(clock_read_ns(CLOCK_REALTIME) + WATCHDOG_PERIOD_NS);
        if (pthread_timedjoin_np(thread, NULL, &until) == 0)
            return;
        unsigned heartbeat = atomic_load(&session->stops.heartbeat);
        stalled = heartbeat == seen && atomic_load(&session->stops.any_pending) ? stalled + 1 : 0;
        seen = heartbeat;
    }
    _exit(1);
}

/** A thread can be joined a moment before it has let go of what it traced. */
static void await_release(pid_t tid)
{
    const struct timespec moment = clock_timespec(RELEASE_POLL_NS);
    while (syscall(SYS_tgkill, getpid(), tid, 0) == 0)
        nanosleep(&moment, NULL);
}

/** The end of a tracing thread is the only way to let go of a thread that never stops. */
static void trace(struct session *session)
{
    priority_raise(); /* or beside busy threads the next one would start late */
    while (!session->ended) {
        pthread_t thread;
        int errnum = pthread_create(&thread, NULL, loop_sample, session);
        if (errnum)
            loop_end(session, errnum);
        else
            join_or_exit(thread, session);
        await_release(session->tracing_tid);
    }
}

void supervisor_run(const struct sampler_options *options, int fd)
{
    struct inheritance inheritance;
    sigset_t all, child;
    sigfillset(&all);
    sigemptyset(&child);
    sigaddset(&child, SIGCHLD);
    sigprocmask(SIG_SETMASK, &all, &inheritance.mask);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL}, &inheritance.on_child);
    /* Another name, so that suspending "attach-prof" by name does not suspend us in a stop. */
    prctl(PR_SET_NAME, "prof-sampler");

    struct session session = {
        .options = options,
        .method = sampler_method(options),
        .channel.fd = fd,
        .child_signal_fd = -1,
        .copier = stack_copier_new(),
        .outbox = {.channel = &session.channel,
                   .frequency_hz = options->frequency_hz,
                   .batch_ns = options->batch_ns},
    };
    session.clocks = task_clocks_new(options, &session.outbox);
    placement_init(&session.placement);
    AUTO_VEC request_list early_requests = {0};
    if (!loop_await_start(&session, &early_requests))
        return;

    int64_t start_ns = clock_now_ns();
    session.ticker = ticker_start(options->frequency_hz, start_ns, start_ns);
    session.ticker.idle_interval_ns = options->idle_tick_ns;
    /* A trigger fails more often early in a slot, which a target in step with the slots would show.
     */
    if (session.method == METHOD_EVENTS && options->frequency_hz)
        session.ticker.interval_ns = verdict_clock_period_ns(options->frequency_hz, 0);
    session.table = (struct thread_table){.outbox = &session.outbox,
                                          .ticker = &session.ticker,
                                          .clocks = session.clocks,
                                          .priority = &session.priority,
                                          .start_ticks = process_now_ticks()};
    int errnum = options->command ? start_command(&session, &inheritance) : 0;
    /*
     * The command stays in the terminal's process group; Ctrl-Z must not reach us. A session of our
     * own also has its own share of the cores, where the kernel groups by session.
     */
    setsid();
    close_standard_streams(&session);
    session.child_signal_fd = signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC);
    descriptors_start_budget();
    outbox_send(&session.outbox, &(struct event){.type = EVENT_STARTED,
                                                 .pid = session.command,
                                                 .code = errnum,
                                                 .time_ns = start_ns});

    VEC_FOREACH (request, &early_requests)
        loop_serve(&session, request, true);
    if (session.command)
        thread_table_add(&session.table, session.command, true);
    if (!errnum)
        trace(&session);
    loop_linger(&session);
}
