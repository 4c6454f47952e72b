#include "cli/output_file.h"

#include <fcntl.h>
#include <inttypes.h>

#include "util/clock.h"
#include "util/file.h"
#include "util/memory.h"
#include "util/random.h"
#include "util/text.h"

#define MAX_TEMPORARY_NAMES 100

static struct error *system_error(int errnum)
{
    return error_new(ERROR_FAILURE, "%s", strerror(errnum));
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/** A pipe that another user reads, or a device that they have linked here. */
static bool is_planted_special_file(const struct path_walk *place)
{
    const struct stat *status = &place->status;
    if (place->fd < 0 || place->is_descriptor || S_ISREG(status->st_mode) ||
        S_ISDIR(status->st_mode))
        return false;
    if (!path_directory_is_shared(&place->dir_status))
        return S_ISFIFO(status->st_mode) && !path_user_is_us(status->st_uid);
    return !path_user_is_us(status->st_uid) || status->st_nlink > 1;
}

/** Colleagues share directories on purpose, so only root is wary outside those like /tmp. */
static struct error *refuse_planted(const struct path_walk *place, bool is_resolved)
{
    bool is_root = geteuid() == 0;
    if (place->planted && (is_root || place->planted_in_public))
        return error_hint(error_new(ERROR_FAILURE,
                                    "%s is a link that another user may have planted",
                                    place->planted),
                          "if it leads where you want to write, give that path instead");
    if (is_resolved && is_planted_special_file(place) &&
        (is_root || place->dir_status.st_mode & S_IWOTH))
        return error_hint(error_new(ERROR_FAILURE, "it is a %s that another user may have planted",
                                    S_ISFIFO(place->status.st_mode) ? "FIFO" : "special file"),
                          "if you mean to write to it, use -o - and redirect the output");
    return NULL;
}

static struct error *find_place(const char *path, struct path_walk *place)
{
    int errnum = path_walk(path, place) ? 0 : errno;
    TRY(refuse_planted(place, !errnum));
    if (errnum == ENOENT)
        return error_new(ERROR_FAILURE, "its directory does not exist");
    if (errnum || place->fd < 0)
        return errnum ? system_error(errnum) : NULL;
    if (S_ISDIR(place->status.st_mode))
        return system_error(EISDIR);
    return faccessat(place->dir_fd, place->name, W_OK, 0) ? system_error(errno) : NULL;
}

enum output_kind output_file_kind(const char *path)
{
    AUTO(path_walk_free) struct path_walk place;
    bool is_resolved = path_walk(path, &place);
    AUTO_ERROR struct error *refusal = refuse_planted(&place, is_resolved);
    if (refusal)
        return OUTPUT_PLANTED;
    if (!is_resolved || place.fd < 0 || S_ISREG(place.status.st_mode))
        return OUTPUT_REGULAR;
    return S_ISFIFO(place.status.st_mode) ? OUTPUT_PIPE : OUTPUT_DEVICE;
}

bool output_file_is(const char *path, int fd)
{
    struct stat named, held;
    return stat(path, &named) == 0 && fstat(fd, &held) == 0 && is_same_file(&named, &held) &&
           output_file_kind(path) != OUTPUT_PLANTED;
}

/** Renaming over the file behind /dev/fd/3 would leave its owner with the old one. */
static bool is_written_in_place(const struct path_walk *place)
{
    return place->fd >= 0 && (place->is_descriptor || !S_ISREG(place->status.st_mode));
}

/** Some file systems have neither modes nor owners, and the report is worth more than both. */
static void set_ownership(int fd, mode_t mode, uid_t owner, gid_t group)
{
    fchmod(fd, mode);
    if (fchown(fd, owner, group) != 0)
        errno = 0;
}

/**
 * A file keeps the owner and mode of the one that it replaces, unless anybody could have put that
 * there in order to be given the report. A new one is the caller's.
 */
static void inherit_ownership(int fd, const struct path_walk *place)
{
    const struct stat *old = &place->status;
    mode_t mask = umask(0);
    umask(mask);
    if (place->fd >= 0 && (!(place->dir_status.st_mode & S_IWOTH) ||
                           (path_user_is_us(old->st_uid) && old->st_nlink == 1)))
        set_ownership(fd, old->st_mode & 0777, old->st_uid, old->st_gid);
    else
        set_ownership(fd, 0666 & ~mask & (place->fd >= 0 ? old->st_mode | 0600 : 0666),
                      path_sudo_id("SUDO_UID"), path_sudo_id("SUDO_GID"));
}

/** Like mkstemp(), which cannot start from a directory's descriptor. */
static int create_unique(int dir_fd, const char *prefix, const char *suffix, char **name_ret)
{
    uint64_t seed = (uint64_t)clock_now_ns() ^ (uintptr_t)&seed;
    for (int i = 0; i < MAX_TEMPORARY_NAMES; i++) {
        AUTO_FREE char *name =
            mem_printf("%s%08" PRIx32 "%s", prefix, (uint32_t)random_next(&seed), suffix);
        int fd = openat(dir_fd, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
        if (fd >= 0)
            *name_ret = TAKE(name);
        if (fd >= 0 || errno != EEXIST)
            return fd;
    }
    return -1;
}

static struct error *adopt(struct output_file *file, int fd)
{
    AUTO_CLOSE int owned = fd;
    file->stream = fdopen(fd, "w");
    if (!file->stream)
        return system_error(errno);
    take_fd(&owned);
    return NULL;
}

static struct error *open_temporary(struct output_file *file)
{
    int fd = create_unique(file->place.dir_fd, ".attach-prof-", "", &file->temporary);
    if (fd < 0)
        return error_errno("cannot create a file in its directory");
    inherit_ownership(fd, &file->place);
    return adopt(file, fd);
}

/** Stores -1 for a FIFO without a reader. */
static struct error *open_in_place(const struct path_walk *place, int *fd_ret)
{
    AUTO_CLOSE int fd = openat(place->dir_fd, place->name,
                               O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC |
                                   (place->is_descriptor ? 0 : O_NOFOLLOW));
    if (fd < 0 && !(errno == ENXIO && S_ISFIFO(place->status.st_mode)))
        return system_error(errno);
    struct stat opened;
    if (fd >= 0 && (fstat(fd, &opened) || !is_same_file(&opened, &place->status)))
        return error_new(ERROR_FAILURE, "another file has just taken its place");
    *fd_ret = take_fd(&fd);
    return NULL;
}

struct error *output_file_check(const char *path)
{
    AUTO(output_file_close) struct output_file file = {0};
    TRY(find_place(path, &file.place));
    /* A file that is written in place is not opened: its reader would see the end. */
    return is_written_in_place(&file.place) ? NULL : open_temporary(&file);
}

struct error *output_file_open(const char *path, struct output_file *file_ret)
{
    *file_ret = (struct output_file){0};
    TRY(find_place(path, &file_ret->place));
    if (!is_written_in_place(&file_ret->place))
        return open_temporary(file_ret);
    int fd = -1;
    TRY(open_in_place(&file_ret->place, &fd));
    if (fd < 0)
        return error_new(ERROR_FAILURE, "it has no reader");
    fcntl(fd, F_SETFL, O_APPEND);
    return adopt(file_ret, fd);
}

struct error *output_file_open_pipe(const char *path, int *fd_ret)
{
    AUTO(path_walk_free) struct path_walk place;
    TRY(find_place(path, &place));
    if (place.fd < 0 || !S_ISFIFO(place.status.st_mode))
        return error_new(ERROR_FAILURE, "the FIFO has been removed");
    return open_in_place(&place, fd_ret);
}

struct error *output_file_create_spare(const char *extension, char **path_ret, int *fd_ret)
{
    const char *directory = getenv("TMPDIR");
    AUTO_FREE char *prefix =
        mem_printf("%s/attach-prof-", directory && *directory ? directory : "/tmp");
    AUTO(path_walk_free) struct path_walk place;
    struct error *error = find_place(prefix, &place);
    if (error)
        return error_context(error, "cannot create %s*", prefix);
    AUTO_FREE char *name = NULL;
    *fd_ret = create_unique(place.dir_fd, text_base_name(prefix), extension, &name);
    if (*fd_ret < 0)
        return error_errno("cannot create %s*", prefix);
    set_ownership(*fd_ret, 0600, path_sudo_id("SUDO_UID"), path_sudo_id("SUDO_GID"));
    *path_ret = mem_printf("%.*s%s", (int)(text_base_name(prefix) - prefix), prefix, name);
    return NULL;
}

struct error *output_flush(FILE *stream)
{
    bool failed = fflush(stream) != 0 || ferror(stream);
    int errnum = errno ?: EIO;
    clearerr(stream);
    return failed && errnum != EPIPE ? system_error(errnum) : NULL;
}

struct error *output_file_commit(struct output_file *file)
{
    TRY(output_flush(file->stream));
    if (!file->temporary)
        return NULL;
    /* Some file systems notice only now that the disk is full. */
    if (fsync(fileno(file->stream)) != 0 && errno != EINVAL)
        return system_error(errno);
    int dir_fd = file->place.dir_fd;
    if (renameat(dir_fd, file->temporary, dir_fd, file->place.name) != 0)
        return system_error(errno);
    free(TAKE(file->temporary));
    return NULL;
}

void output_file_close(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlinkat(file->place.dir_fd, file->temporary, 0);
    free(file->temporary);
    path_walk_free(&file->place);
}
