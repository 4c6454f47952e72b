#include "cli/own_session.h"

#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "sampler/tracer.h"
#include "util/file.h"

#define CROWD_PER_CORE 16

static bool would_help(void)
{
    char enabled[4] = "", load[128] = "";
    file_read_start(AT_FDCWD, "/proc/sys/kernel/sched_autogroup_enabled", enabled, sizeof(enabled));
    file_read_start(AT_FDCWD, "/proc/loadavg", load, sizeof(load));
    /* The count of runnable threads comes before the slash. */
    load[strcspn(load, "/")] = '\0';
    long runnable = strtol(strrchr(load, ' ') ?: "", NULL, 10);
    return *enabled == '1' && geteuid() != 0 && getpriority(PRIO_PROCESS, 0) == 0 &&
           runnable > CROWD_PER_CORE * sysconf(_SC_NPROCESSORS_ONLN);
}

static _Noreturn void stand_in_for(pid_t child, const sigset_t *signals)
{
    siginfo_t info = {0};
    while (info.si_signo != SIGCHLD || info.si_pid != child) {
        if (sigwaitinfo(signals, &info) > 0 && info.si_signo != SIGCHLD)
            kill(child, info.si_signo);
    }
    _exit(tracer_wait_child(child));
}

void own_session_take_if_crowded(void)
{
    if (!would_help())
        return;
    const int passed[] = {SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM};
    sigset_t signals, before;
    sigemptyset(&signals);
    for (size_t i = 0; i < ARRAY_SIZE(passed); i++)
        sigaddset(&signals, passed[i]);
    sigprocmask(SIG_BLOCK, &signals, &before);
    sigaction(SIGCHLD, &(struct sigaction){.sa_handler = SIG_DFL, .sa_flags = SA_NOCLDSTOP}, NULL);

    pid_t parent = getpid(), child = fork();
    if (child > 0)
        stand_in_for(child, &signals);
    if (child == 0 && (prctl(PR_SET_PDEATHSIG, SIGKILL) || getppid() != parent || setsid() < 0))
        _exit(ERROR_FAILURE);
    sigprocmask(SIG_SETMASK, &before, NULL);
}
