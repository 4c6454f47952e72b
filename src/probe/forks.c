#include "probe/forks.h"

#include <fcntl.h>
#include <stdio.h>

#include "util/file.h"

#define MAX_PIDS_PER_LOOK 512

static pid_t last_pid(void)
{
    char text[128] = "";
    file_read_start(AT_FDCWD, "/proc/loadavg", text, sizeof(text));
    return (pid_t)strtol(strrchr(text, ' ') ?: "", NULL, 10);
}

struct fork_watch fork_watch_start(const struct process *process, struct program_id program)
{
    pid_t pid = last_pid();
    return (struct fork_watch){process, program, pid, pid, 0};
}

static bool is_copy(const struct fork_watch *watch, pid_t pid)
{
    char path[64];
    struct proc_stat stat;
    snprintf(path, sizeof(path), "/proc/%d/task/%d/stat", pid, pid);
    return process_read_stat_at(AT_FDCWD, path, &stat) &&
           program_id_equal(stat.program, watch->program) &&
           !process_read_stat(watch->process, pid, &stat);
}

bool fork_watch_look(struct fork_watch *watch)
{
    /* Each pid is tried in two looks, because it is given out before its process shows in /proc. */
    pid_t first = watch->checked + 1, last = last_pid(), known = watch->found;
    watch->checked = watch->seen;
    watch->seen = last;
    if (last < first - 1 || last - first > MAX_PIDS_PER_LOOK)
        return true;
    watch->found = 0;
    bool has_new = false;
    for (pid_t pid = first; pid <= last; pid++) {
        if (pid != known && is_copy(watch, pid)) {
            has_new = true;
            watch->found = pid;
        }
    }
    return has_new;
}
