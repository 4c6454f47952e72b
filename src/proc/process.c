#include "proc/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/uio.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/shortage.h"

struct error *process_open(pid_t pid, struct process *process_ret)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d", pid);
    int dir_fd = file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    if (dir_fd < 0 && (errno == ENOENT || errno == ESRCH))
        return error_new(ERROR_NO_PROCESS, "no such process: %d", pid);
    if (dir_fd < 0)
        return error_errno("cannot open %s", path);
    *process_ret = (struct process){.pid = pid, .dir_fd = dir_fd, .live_tid = pid};
    return NULL;
}

void process_close(struct process *process)
{
    cleanup_close(&process->dir_fd);
}

bool process_list_directory(int dir_fd, const char *path, pid_list *pids)
{
    AUTO_CLOSE int fd = file_open(dir_fd, path, O_RDONLY | O_DIRECTORY);
    AUTO(closedirp) DIR *directory = fd < 0 ? NULL : fdopendir(fd);
    if (!directory) {
        shortage_note(errno);
        return false;
    }
    take_fd(&fd);
    for (const struct dirent *entry; (entry = readdir(directory));) {
        if (entry->d_name[0] >= '0' && entry->d_name[0] <= '9')
            VEC_PUSH(pids, (pid_t)strtol(entry->d_name, NULL, 10));
    }
    return true;
}

bool process_list_threads(const struct process *process, pid_list *tids)
{
    tids->count = 0;
    return process_list_directory(process->dir_fd, "task", tids) && tids->count;
}

ssize_t process_read_thread_file(const struct process *process, pid_t tid, const char *name,
                                 char *buffer, size_t size)
{
    char path[64];
    snprintf(path, sizeof(path), "task/%d/%s", tid, name);
    return file_read_start(process->dir_fd, path, buffer, size);
}

/** A thread that is exiting has given up its memory, which reads as a size of 0. */
static bool has_memory(const struct process *process, pid_t tid)
{
    char sizes[8];
    return process_read_thread_file(process, tid, "statm", sizes, sizeof(sizes)) > 0 &&
           sizes[0] != '0';
}

bool process_find_live_thread(struct process *process)
{
    if (has_memory(process, process->live_tid))
        return true;
    AUTO_VEC pid_list tids = {0};
    process_list_threads(process, &tids);
    VEC_FOREACH (tid, &tids) {
        if (has_memory(process, *tid)) {
            process->live_tid = *tid;
            return true;
        }
    }
    errno = ESRCH;
    return false;
}

/** /proc/TID is not listed, but it has entries, such as map_files, that task/TID lacks. */
static char *live_path(struct process *process, const char *name)
{
    errno = ESRCH;
    if (process->retired || !process_find_live_thread(process))
        return NULL;
    if (process->live_tid == process->pid)
        return mem_strdup(name);
    return mem_printf("/proc/%d/%s", process->live_tid, name);
}

int process_open_entry(struct process *process, const char *name, int flags)
{
    AUTO_FREE char *path = live_path(process, name);
    return path ? file_open(process->dir_fd, path, flags) : -1;
}

char *process_read_link(struct process *process, const char *name)
{
    AUTO_FREE char *path = live_path(process, name);
    return path ? file_read_link(process->dir_fd, path) : NULL;
}

static size_t read_memory(struct process *process, struct iovec local, const struct iovec *remote,
                          size_t count)
{
    if (process->retired || !count)
        return 0;
    ssize_t got = process_vm_readv(process->live_tid, &local, 1, remote, count, 0);
    if (got < 0 && errno == ESRCH && process_find_live_thread(process))
        got = process_vm_readv(process->live_tid, &local, 1, remote, count, 0);
    return MAX(got, 0);
}

size_t process_read_some(struct process *process, uint64_t address, void *buffer, size_t size)
{
    return read_memory(process, (struct iovec){buffer, size},
                       &(struct iovec){(void *)address, size}, 1);
}

size_t process_read_pieces(struct process *process, const uint64_t *addresses, size_t count,
                           size_t size, void *buffer)
{
    struct iovec remote[PROCESS_MAX_PIECES];
    count = MIN(count, PROCESS_MAX_PIECES);
    for (size_t i = 0; i < count; i++)
        remote[i] = (struct iovec){(void *)addresses[i], size};
    return read_memory(process, (struct iovec){buffer, count * size}, remote, count);
}

pid_t process_ns_tid(const struct process *process, pid_t tid)
{
    char status[PROC_STATUS_SIZE];
    if (process_read_thread_file(process, tid, "status", status, sizeof(status)) <= 0)
        return -1;
    return (pid_t)proc_status_last_number(status, "NSpid", tid);
}

int64_t process_count_runs(const struct process *process, pid_t tid)
{
    char text[128];
    struct proc_schedstat sched;
    if (process_read_thread_file(process, tid, "schedstat", text, sizeof(text)) <= 0 ||
        !proc_parse_schedstat(text, &sched))
        return -1;
    return sched.runs;
}

bool process_read_stat_at(int dir_fd, const char *path, struct proc_stat *stat_ret)
{
    char text[PROC_STAT_SIZE];
    return file_read_start(dir_fd, path, text, sizeof(text)) > 0 && proc_parse_stat(text, stat_ret);
}

bool process_read_stat_of(pid_t pid, struct proc_stat *stat_ret)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/stat", pid);
    return process_read_stat_at(AT_FDCWD, path, stat_ret);
}

bool process_read_stat(const struct process *process, pid_t tid, struct proc_stat *stat_ret)
{
    char text[PROC_STAT_SIZE];
    return process_read_thread_file(process, tid, "stat", text, sizeof(text)) > 0 &&
           proc_parse_stat(text, stat_ret);
}

struct process_residence process_residence(struct process *process)
{
    char sizes[128];
    if (!process_find_live_thread(process) ||
        process_read_thread_file(process, process->live_tid, "statm", sizes, sizeof(sizes)) <= 0)
        return (struct process_residence){0};
    char *rest;
    int64_t pages = strtoll(sizes + strcspn(sizes, " "), &rest, 10), size = sysconf(_SC_PAGESIZE);
    return (struct process_residence){pages * size, strtoll(rest, NULL, 10) * size};
}

uint64_t process_now_ticks(void)
{
    return clock_read_ns(CLOCK_BOOTTIME) / (NS_PER_S / sysconf(_SC_CLK_TCK));
}
