#include "proc/root.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "proc/proc_text.h"
#include "util/descriptors.h"
#include "util/file.h"
#include "util/text.h"

/* The headers of the oldest systems that we build on have none of this. */
#ifndef SYS_openat2
#define SYS_openat2 437
#endif
#define OPENAT2_NO_MAGICLINKS 0x02
#define OPENAT2_IN_ROOT 0x10

struct openat2_how {
    uint64_t flags, mode, resolve;
};

#define MAX_LINKS 40

static bool is_same_file(int fd, const char *path)
{
    struct stat a, b;
    return fstat(fd, &a) == 0 && stat(path, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

void root_open(struct process *process, struct root *root_ret)
{
    *root_ret =
        (struct root){process, .fd = process_open_entry(process, "root", O_PATH | O_DIRECTORY)};
    AUTO_CLOSE int mounts = process_open_entry(process, "ns/mnt", O_PATH);
    root_ret->is_ours =
        is_same_file(root_ret->fd, "/") && is_same_file(mounts, "/proc/self/ns/mnt");
    char status[PROC_STATUS_SIZE] = "";
    file_read_start(process->dir_fd, "status", status, sizeof(status));
    root_ret->user = (uid_t)proc_status_last_number(status, "Uid", -1);
    AUTO_FREE char *prefix = process_read_link(process, "root");
    if (prefix && strcmp(prefix, "/") != 0)
        root_ret->prefix = TAKE(prefix);
    if (root_ret->is_ours)
        cleanup_close(&root_ret->fd);
    descriptors_keep_spare(&root_ret->fd, SPARE_FOR_ACCURACY);
}

int root_open_directory(const struct root *root)
{
    if (root->is_ours)
        return file_open(AT_FDCWD, "/", O_PATH | O_DIRECTORY);
    if (root->fd >= 0)
        return file_checked(fcntl(root->fd, F_DUPFD_CLOEXEC, 0));
    return process_open_entry(root->process, "root", O_PATH | O_DIRECTORY);
}

void root_close(struct root *root)
{
    descriptors_close_spare(&root->fd);
    free(TAKE(root->prefix));
}

const char *root_inner_path(const struct root *root, const char *path)
{
    if (root->prefix && text_starts_with(path, root->prefix) && path[strlen(root->prefix)] == '/')
        return path + strlen(root->prefix);
    return path;
}

/** The directories that a walk has entered, so that ".." can never climb above the first. */
typedef VEC(int) directory_trail;

static void leave_directories(directory_trail *trail, size_t keep)
{
    while (trail->count > keep)
        close(trail->items[--trail->count]);
}

static void trail_free(directory_trail *trail)
{
    leave_directories(trail, 0);
    VEC_FREE(trail);
}

/** What openat2 does, one name at a time, for kernels before 5.6. */
static int resolve_by_steps(int root_fd, const char *path)
{
    AUTO(trail_free) directory_trail trail = {0};
    AUTO_FREE char *names = mem_strdup(path);
    int links = 0;
    for (char *rest = names, *name; (name = strsep(&rest, "/"));) {
        if (strcmp(name, "..") == 0 && trail.count)
            leave_directories(&trail, trail.count - 1);
        if (!*name || strcmp(name, ".") == 0 || strcmp(name, "..") == 0)
            continue;

        int parent = trail.count ? trail.items[trail.count - 1] : root_fd;
        AUTO_FREE char *link = file_read_link(parent, name);
        if (!link) {
            int fd = file_open(parent, name, O_PATH | O_NOFOLLOW);
            if (fd < 0)
                return -1;
            VEC_PUSH(&trail, fd);
            continue;
        }
        if (++links > MAX_LINKS)
            return -1;
        if (*link == '/')
            leave_directories(&trail, 0);
        rest = mem_printf("%s/%s", link, rest ? rest : "");
        free(names);
        names = rest;
    }
    return trail.count ? trail.items[--trail.count] : -1;
}

int root_resolve(int root_fd, const char *path)
{
    if (root_fd == AT_FDCWD)
        return file_open(AT_FDCWD, path, O_PATH);
    struct openat2_how how = {O_PATH | O_CLOEXEC, 0, OPENAT2_IN_ROOT | OPENAT2_NO_MAGICLINKS};
    int fd = file_checked((int)syscall(SYS_openat2, root_fd, path, &how, sizeof(how)));
    /* Old seccomp profiles answer EPERM to calls they do not know; a rename causes EAGAIN. */
    if (fd < 0 && (errno == ENOSYS || errno == EPERM || errno == EAGAIN))
        return resolve_by_steps(root_fd, path);
    return fd;
}

/** Such files only look regular: to read /proc/kmsg or trace_pipe takes away what they hold. */
static bool is_kernel_interface(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 &&
           (system.f_type == PROC_SUPER_MAGIC || system.f_type == SYSFS_MAGIC ||
            system.f_type == DEBUGFS_MAGIC || system.f_type == TRACEFS_MAGIC);
}

int root_reopen_file(int path_fd)
{
    AUTO_CLOSE int owned = path_fd;
    struct stat status;
    if (owned < 0 || fstat(owned, &status) || !S_ISREG(status.st_mode) ||
        is_kernel_interface(owned))
        return -1;
    char path[32];
    snprintf(path, sizeof(path), "/proc/self/fd/%d", owned);
    /* O_NONBLOCK: do not wait for someone's lease to be broken. */
    return file_open(AT_FDCWD, path, O_RDONLY | O_NONBLOCK);
}

int root_open_file(int root_fd, const char *path)
{
    return root_reopen_file(root_resolve(root_fd, path));
}
