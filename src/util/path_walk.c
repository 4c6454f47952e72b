#include "util/path_walk.h"

#include <ctype.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/text.h"

#define MAX_LINKS 40

/** `ln -sf` makes a link under another name, and renames it at once. */
#define RENAME_SLACK_NS (20 * NS_PER_MS)

uid_t path_sudo_id(const char *variable)
{
    const char *text = geteuid() == 0 ? getenv(variable) : NULL;
    char *end;
    unsigned long id = text ? strtoul(text, &end, 10) : 0;
    return text && *text && !*end && id < UINT32_MAX ? (uid_t)id : (uid_t)-1;
}

bool path_user_is_us(uid_t user)
{
    /* In a user namespace, the files of the real root have some other number. */
    struct stat top;
    return user == 0 || user == geteuid() || user == path_sudo_id("SUDO_UID") ||
           (stat("/", &top) == 0 && user == top.st_uid);
}

bool path_directory_is_shared(const struct stat *status)
{
    return !path_user_is_us(status->st_uid) || status->st_mode & S_IWOTH ||
           (status->st_mode & S_IWGRP && status->st_gid != 0 && status->st_gid != getegid() &&
            status->st_gid != path_sudo_id("SUDO_GID"));
}

bool path_file_is_unmoved(const struct stat *status)
{
    /* Renaming, linking and unlinking set the time of the last change, but not that of writing. */
    double later_ns = ((double)status->st_ctim.tv_sec - (double)status->st_mtim.tv_sec) * NS_PER_S +
                      (double)(status->st_ctim.tv_nsec - status->st_mtim.tv_nsec);
    return status->st_nlink == 1 && later_ns <= RENAME_SLACK_NS;
}

struct walker {
    struct path_walk *walk;
    char *names, *rest; /* what is still to be resolved */
    char *spelling;     /* of the directory, for messages; empty or with a last slash */
    int links;
    bool is_abroad; /* among the files of some process, whose root may not be ours */
};

static void walker_free(struct walker *walker)
{
    int saved = errno;
    free(walker->names);
    free(walker->spelling);
    errno = saved;
}

/** Go on with @path, and then with what was left. */
static bool turn_to(struct walker *walker, const char *path)
{
    struct path_walk *walk = walker->walk;
    char *names = walker->rest ? mem_printf("%s/%s", path, walker->rest) : mem_strdup(path);
    free(walker->names);
    walker->names = walker->rest = names;
    if (*path != '/' && walk->dir_fd >= 0)
        return true;
    free(walker->spelling);
    walker->spelling = mem_strdup(*path == '/' ? "/" : "");
    cleanup_close(&walk->dir_fd);
    walk->dir_fd = file_open(AT_FDCWD, *path == '/' ? "/" : ".", O_PATH | O_DIRECTORY);
    return walk->dir_fd >= 0 && fstat(walk->dir_fd, &walk->dir_status) == 0;
}

static bool open_name(struct path_walk *walk, int flags)
{
    cleanup_close(&walk->fd);
    walk->fd = file_open(walk->dir_fd, walk->name, O_PATH | flags);
    return walk->fd >= 0 && fstat(walk->fd, &walk->status) == 0;
}

static void judge_link(struct walker *walker)
{
    struct path_walk *walk = walker->walk;
    if (!walker->is_abroad && path_user_is_us(walk->status.st_uid) &&
        (!path_directory_is_shared(&walk->dir_status) || path_file_is_unmoved(&walk->status)))
        return;
    if (!walk->planted)
        walk->planted = mem_printf("%s%s", walker->spelling, walk->name);
    walk->planted_in_public |= !!(walk->dir_status.st_mode & S_IWOTH);
}

/** The text of such a link is no path to what it leads to, so the kernel has to follow it. */
static bool follow_proc_link(struct walker *walker)
{
    struct path_walk *walk = walker->walk;
    bool leads_abroad = strcmp(walk->name, "root") == 0 || strcmp(walk->name, "cwd") == 0;
    /* Only a descriptor can stand for a file that its process may not write to. */
    if (isdigit((unsigned char)*walk->name) &&
        (walker->is_abroad || !path_user_is_us(walk->status.st_uid)))
        judge_link(walker);
    walker->is_abroad |= leads_abroad;
    walk->is_descriptor = true;
    return open_name(walk, 0);
}

static bool is_in_proc(int fd)
{
    struct statfs system;
    return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static bool follow_link(struct walker *walker)
{
    judge_link(walker);
    /* Through the descriptor: the name may be another link's by now. */
    AUTO_FREE char *destination = file_read_link(walker->walk->fd, "");
    if (destination && ++walker->links > MAX_LINKS)
        errno = ELOOP;
    return destination && walker->links <= MAX_LINKS && turn_to(walker, destination);
}

static void enter_directory(struct walker *walker)
{
    struct path_walk *walk = walker->walk;
    AUTO_FREE char *parent = walker->spelling;
    walker->spelling = mem_printf("%s%s/", parent, walk->name);
    cleanup_close(&walk->dir_fd);
    walk->dir_fd = take_fd(&walk->fd);
    walk->dir_status = walk->status;
}

static bool take_step(struct walker *walker)
{
    struct path_walk *walk = walker->walk;
    const char *name = strsep(&walker->rest, "/");
    if (!*name && walker->rest)
        return true;
    free(walk->name);
    walk->name = mem_strdup(*name ? name : ".");
    walk->is_descriptor = false;
    /* Only with O_DIRECTORY is a directory mounted that waits for its first use. */
    if (!(walker->rest && open_name(walk, O_NOFOLLOW | O_DIRECTORY)) &&
        !open_name(walk, O_NOFOLLOW))
        return errno == ENOENT && !walker->rest;
    if (S_ISLNK(walk->status.st_mode) && !is_in_proc(walk->fd))
        return follow_link(walker);
    if (S_ISLNK(walk->status.st_mode) && !follow_proc_link(walker))
        return false;
    if (walker->rest)
        enter_directory(walker);
    return true;
}

bool path_walk(const char *path, struct path_walk *walk_ret)
{
    *walk_ret = (struct path_walk){.dir_fd = -1, .fd = -1};
    AUTO(walker_free) struct walker walker = {.walk = walk_ret};
    bool goes_on = turn_to(&walker, path);
    while (goes_on && walker.rest)
        goes_on = take_step(&walker);
    return goes_on;
}

void path_walk_free(struct path_walk *walk)
{
    cleanup_close(&walk->dir_fd);
    cleanup_close(&walk->fd);
    free(TAKE(walk->name));
    free(TAKE(walk->planted));
}
