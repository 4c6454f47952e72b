#include "runtime/perf_map_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "proc/proc_text.h"
#include "runtime/table.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/file.h"
#include "util/path_walk.h"
#include "util/text.h"

/** Start times count in ticks, and file times follow a coarse clock. */
#define CLOCK_SLACK_NS (50 * NS_PER_MS)

static int64_t read_start_time_ns(const struct process *process)
{
    struct proc_stat status;
    if (!process_read_stat_at(process->dir_fd, "stat", &status))
        return 0;
    int64_t boot_ns = clock_read_ns(CLOCK_REALTIME) - clock_read_ns(CLOCK_BOOTTIME);
    return boot_ns + (int64_t)status.start_ticks * (NS_PER_S / sysconf(_SC_CLK_TCK));
}

struct perf_map_file *perf_map_file_new(const struct address_space *space)
{
    struct process *process = address_space_process(space);
    const struct root *root = address_space_root(space);
    char status[PROC_STATUS_SIZE] = "";
    file_read_start(process->dir_fd, "status", status, sizeof(status));

    struct perf_map_file *file = MEM_NEW(struct perf_map_file);
    file->pid = process->pid;
    file->path =
        mem_printf("/tmp/perf-%d.map", (int)proc_status_last_number(status, "NSpid", process->pid));
    file->runtime = runtime_that_jits(space);
    file->fd = -1;
    /* The directory itself, because a container's mounts come apart when it ends. */
    AUTO_CLOSE int root_fd = root->is_ours ? -1 : root_open_directory(root);
    file->directory_fd =
        root->is_ours ? AT_FDCWD : descriptors_adopt(root_resolve(root_fd, "/tmp"));
    file->owner = (uid_t)proc_status_last_number(status, "Uid", 0);
    file->process_start_ns = read_start_time_ns(process);
    return file;
}

void perf_map_file_close(struct perf_map_file *file)
{
    descriptors_close(&file->fd);
    descriptors_close(&file->directory_fd);
}

void perf_map_file_free(struct perf_map_file *file)
{
    if (!file)
        return;
    perf_map_file_close(file);
    free(file->path);
    free(file);
}

/**
 * Root's map counts for any process, which may have dropped its privileges. But that process can
 * also link a file of root's here or, in a namespace of its own, mount one.
 */
static bool may_be_foreign_link(const struct perf_map_file *file, const struct stat *status)
{
    if (status->st_uid == file->owner)
        return status->st_nlink > 1 && file->owner == 0;
    if (status->st_mode & S_IROTH)
        return status->st_nlink > 1;
    return file->directory_fd != AT_FDCWD || !path_file_is_unmoved(status);
}

/** An O_PATH descriptor for the map, or -1. A link that is not to be followed gives itself. */
static int find_map(const struct perf_map_file *file)
{
    if (file->directory_fd != AT_FDCWD)
        return file_open(file->directory_fd, text_base_name(file->path), O_PATH | O_NOFOLLOW);
    AUTO(path_walk_free) struct path_walk walk;
    bool is_resolved = path_walk(file->path, &walk);
    if (walk.planted)
        return file_open(AT_FDCWD, file->path, O_PATH | O_NOFOLLOW);
    return is_resolved ? take_fd(&walk.fd) : -1;
}

static enum perf_map_file_state judge(const struct perf_map_file *file, int fd)
{
    struct stat status;
    if (fd < 0 || fstat(fd, &status))
        return PERF_MAP_MISSING;
    if (!S_ISREG(status.st_mode))
        return S_ISLNK(status.st_mode) ? PERF_MAP_LINKED : PERF_MAP_MISSING;
    if (status.st_uid != file->owner && status.st_uid != 0)
        return PERF_MAP_FOREIGN;
    if (may_be_foreign_link(file, &status))
        return PERF_MAP_LINKED;
    if (status.st_mtim.tv_sec < INT64_MAX / NS_PER_S - 1 &&
        MAX(status.st_mtim.tv_sec, 0) * NS_PER_S + status.st_mtim.tv_nsec <
            file->process_start_ns - CLOCK_SLACK_NS)
        return PERF_MAP_STALE;
    return PERF_MAP_OPEN;
}

bool perf_map_file_refresh(struct perf_map_file *file)
{
    bool is_ours = file->directory_fd == AT_FDCWD;
    AUTO_CLOSE int fd = find_map(file);
    enum perf_map_file_state state = judge(file, fd);
    if (state == PERF_MAP_OPEN && (fd = root_reopen_file(take_fd(&fd))) < 0)
        state = PERF_MAP_MISSING;
    if (state == PERF_MAP_OPEN) {
        descriptors_close(&file->fd);
        file->fd = descriptors_adopt(take_fd(&fd));
        file->found_in = is_ours ? "tool_namespace" : "target_root";
    }
    if (file->fd >= 0 || state != PERF_MAP_OPEN)
        file->state = file->fd >= 0 ? PERF_MAP_OPEN : state;
    return file->fd >= 0;
}
