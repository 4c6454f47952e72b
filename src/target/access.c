#include "target/access.h"

#include <fcntl.h>

static struct error *read_status(struct process *process, char *status)
{
    if (process_read_thread_file(process, process->pid, "status", status, PROC_STATUS_SIZE) <= 0)
        return error_new(ERROR_NO_PROCESS, "no such process: %d", process->pid);
    return NULL;
}

struct error *access_resolve(pid_t id, pid_t *pid_ret)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    char status[PROC_STATUS_SIZE];
    TRY(process_open(id, &process));
    TRY(read_status(&process, status));
    *pid_ret = (pid_t)proc_status_last_number(status, "Tgid", id);
    return NULL;
}

struct error *access_check(pid_t pid, bool ptrace_is_allowed)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    char status[PROC_STATUS_SIZE];
    TRY(process_open(pid, &process));
    TRY(read_status(&process, status));

    AUTO_CLOSE int memory = process_open_entry(&process, "mem", O_RDONLY);
    if (memory < 0 && errno == ESRCH)
        return error_new(ERROR_NO_PROCESS, "process %d has exited", pid);
    if (memory < 0 || !ptrace_is_allowed)
        return error_new(ERROR_NOT_PERMITTED, "cannot attach to %d: not permitted", pid);
    int tracer = (int)proc_status_last_number(status, "TracerPid", 0);
    if (tracer)
        return error_new(ERROR_TRACED, "cannot attach to %d: it is traced by %d", pid, tracer);
    return NULL;
}
