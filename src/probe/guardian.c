#include "probe/guardian.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "util/descriptors.h"
#include "util/file.h"

/** The tool's pipes and sockets must reach their end when the tool does. */
static void close_others(const struct guardian_task *task, int socket)
{
    descriptors_close_spares();
    const struct probe_tables *tables = task->subject->tables;
    const int kept[] = {socket,           task->process->dir_fd, task->file.fd,
                        tables->calls_fd, tables->control_fd,    tables->blocks_fd,
                        tables->ring_fd,  tables->stacks_fd};
    AUTO_VEC pid_list fds = {0};
    process_list_directory(AT_FDCWD, "/proc/self/fd", &fds);
    VEC_PUSH(&fds, STDIN_FILENO);
    VEC_FOREACH (fd, &fds) {
        size_t i = 0;
        while (i < ARRAY_SIZE(kept) && kept[i] != *fd)
            i++;
        if (i == ARRAY_SIZE(kept))
            close(*fd);
    }
    descriptors_start_budget();
}

static _Noreturn void become_guardian(const struct guardian_task *task, int socket,
                                      struct guardian_report *report)
{
    /* Signals for the tool's job, Ctrl-Z among them, are not for it. */
    setsid();
    sigset_t all;
    sigfillset(&all);
    sigprocmask(SIG_SETMASK, &all, NULL);
    prctl(PR_SET_NAME, "probe-guardian");
    close_others(task, socket);
    duty_perform(task, socket, report);
    _exit(0);
}

struct error *guardian_start(struct guardian *guardian, const struct guardian_task *task)
{
    *guardian = GUARDIAN_NONE;
    void *shared = mmap(NULL, sizeof(*guardian->report), PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return error_errno("cannot start the probes' guardian");
    struct guardian_report *report = guardian->report = shared;

    int ends[2];
    if (file_checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends)))
        return error_errno("cannot start the probes' guardian");
    guardian->socket = descriptors_adopt(ends[0]);
    pid_t pid = guardian->socket < 0 ? -1 : fork();
    if (pid == 0)
        become_guardian(task, ends[1], report);
    cleanup_close(&ends[1]);
    if (pid < 0)
        return error_errno("cannot start the probes' guardian");
    guardian->pid = pid;

    char ready;
    if (TEMP_FAILURE_RETRY(read(guardian->socket, &ready, 1)) == 1)
        return NULL;
    struct error *error = error_new(ERROR_FAILURE, "%s",
                                    *report->failure ? report->failure : "the guardian was killed");
    error->errnum = report->errnum;
    return error;
}

bool guardian_is_alive(const struct guardian *guardian)
{
    return guardian->socket >= 0 && poll(&(struct pollfd){guardian->socket, POLLIN, 0}, 1, 0) <= 0;
}

void guardian_dismiss(struct guardian *guardian)
{
    descriptors_close(&guardian->socket);
    /* Someone may have stopped it together with the tool. */
    if (guardian->pid)
        kill(guardian->pid, SIGCONT);
}

void guardian_wait(struct guardian *guardian)
{
    guardian_dismiss(guardian);
    if (guardian->pid)
        TEMP_FAILURE_RETRY(waitpid(guardian->pid, NULL, 0));
    guardian->pid = 0;
}

void guardian_free(struct guardian *guardian)
{
    guardian_wait(guardian);
    if (guardian->report)
        munmap(guardian->report, sizeof(*guardian->report));
    *guardian = GUARDIAN_NONE;
}
