#include "modules/debug_access.h"

#include <fcntl.h>

#include "proc/root.h"
#include "util/file.h"
#include "util/path_walk.h"

#define MAX_DEPTH 256

uid_t debug_access_chooser(const struct elf_file *file, uid_t process_user)
{
    uid_t owner = file->status.st_uid;
    return process_user == 0 || path_user_is_us(owner) ? 0 : owner;
}

/** Groups are not known, so what only they may use counts as closed. */
static bool allows(const struct stat *status, uid_t user, mode_t others_bit)
{
    return status->st_uid == user || status->st_mode & others_bit;
}

/** Whether @user may enter the directory @dir_fd and all those above it. */
static bool is_open_to(int dir_fd, uid_t user)
{
    AUTO_CLOSE int fd = file_open(dir_fd, ".", O_PATH);
    struct stat status, below = {0};
    for (int depth = 0; depth < MAX_DEPTH && fd >= 0 && fstat(fd, &status) == 0; depth++) {
        if (status.st_dev == below.st_dev && status.st_ino == below.st_ino)
            return true;
        if (!allows(&status, user, S_IXOTH))
            break;
        below = status;
        AUTO_CLOSE int child = fd;
        fd = file_open(child, "..", O_PATH);
    }
    return false;
}

static int refuse(void)
{
    errno = EPERM;
    return -1;
}

static int open_ours(const struct debug_candidate *candidate, uid_t chooser)
{
    AUTO(path_walk_free) struct path_walk walk;
    if (!path_walk(candidate->path, &walk) || walk.fd < 0 || !S_ISREG(walk.status.st_mode))
        return -1;
    bool was_put_there = candidate->is_designated && !walk.planted &&
                         (walk.status.st_nlink == 1 || !path_directory_is_shared(&walk.dir_status));
    if (was_put_there || walk.status.st_uid == chooser ||
        (walk.status.st_mode & S_IROTH && !walk.is_descriptor && is_open_to(walk.dir_fd, chooser)))
        return root_reopen_file(take_fd(&walk.fd));
    return refuse();
}

int debug_access_open(const struct debug_candidate *candidate, uid_t chooser)
{
    AUTO_CLOSE int fd = root_resolve(candidate->root_fd, candidate->path);
    struct stat status;
    errno = ENOENT;
    if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
        return -1;
    if (!chooser || status.st_uid == chooser)
        return root_reopen_file(take_fd(&fd));
    if (candidate->root_fd == AT_FDCWD)
        return open_ours(candidate, chooser);
    return status.st_mode & S_IROTH ? root_reopen_file(take_fd(&fd)) : refuse();
}
