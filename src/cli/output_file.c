#include "cli/output_file.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "util/file.h"
#include "util/memory.h"
#include "util/text.h"

#define MAX_LINKS 40

static struct error *system_error(int errnum)
{
    return error_new(ERROR_FAILURE, "%s", strerror(errnum));
}

bool output_file_is(const char *path, int fd)
{
    struct stat named, held;
    return stat(path, &named) == 0 && fstat(fd, &held) == 0 && named.st_dev == held.st_dev &&
           named.st_ino == held.st_ino;
}

/** Renaming over the file behind /dev/fd/3 would leave its owner with the old one. */
static bool is_written_in_place(const char *path, const struct stat *status)
{
    return !S_ISREG(status->st_mode) || text_starts_with(path, "/dev/fd/") ||
           text_starts_with(path, "/dev/std") || text_starts_with(path, "/proc/self/fd/");
}

static char *sibling(const char *path, const char *name)
{
    return mem_printf("%.*s%s", (int)(text_base_name(path) - path), path, name);
}

/** Where the links at the end of @path lead, even if nothing is there yet. */
static char *follow_links(const char *path)
{
    char *current = mem_strdup(path);
    for (int i = 0; i < MAX_LINKS; i++) {
        AUTO_FREE char *link = file_read_link(AT_FDCWD, current);
        if (!link)
            break;
        char *next = *link == '/' ? TAKE(link) : sibling(current, link);
        free(current);
        current = next;
    }
    return current;
}

/** The id in the environment variable @name, or -1, which makes chown() keep the present one. */
static uid_t id_from_environment(const char *name)
{
    const char *text = getenv(name);
    char *end;
    unsigned long id = text ? strtoul(text, &end, 10) : 0;
    return text && *text && !*end && id < UINT32_MAX ? (uid_t)id : (uid_t)-1;
}

/** A file keeps the owner and mode of the one that it replaces; a new one is the caller's. */
static void set_ownership(int fd, const struct stat *replaced)
{
    mode_t mask = umask(0);
    umask(mask);
    uid_t owner = replaced ? replaced->st_uid : (uid_t)-1;
    gid_t group = replaced ? replaced->st_gid : (gid_t)-1;
    if (geteuid() == 0 && !replaced) {
        owner = id_from_environment("SUDO_UID");
        group = id_from_environment("SUDO_GID");
    }
    /* Some file systems have neither modes nor owners, and the report is worth more than both. */
    fchmod(fd, replaced ? replaced->st_mode & 0777 : 0666 & ~mask);
    if (fchown(fd, owner, group) != 0)
        errno = 0;
}

static struct error *open_temporary(const char *path, const struct stat *replaced,
                                    struct output_file *file)
{
    file->destination = follow_links(path);
    AUTO_FREE char *temporary = sibling(file->destination, ".attach-prof-XXXXXX");
    AUTO_CLOSE int fd = mkostemp(temporary, O_CLOEXEC);
    if (fd < 0 && errno == ENOENT)
        return error_new(ERROR_FAILURE, "its directory does not exist");
    if (fd < 0)
        return error_errno("cannot create a file in its directory");
    file->temporary = TAKE(temporary);
    set_ownership(fd, replaced);
    file->stream = fdopen(fd, "w");
    if (!file->stream)
        return system_error(errno);
    take_fd(&fd);
    return NULL;
}

/** With @probe, a file that is written in place is not opened: its reader would see the end. */
static struct error *open_output(const char *path, bool probe, struct output_file *file)
{
    /* stat() goes first so that the kernel's rules on following links in /tmp apply. */
    struct stat status;
    if (stat(path, &status) != 0)
        return errno == ENOENT && *path ? open_temporary(path, NULL, file) : system_error(errno);
    if (S_ISDIR(status.st_mode))
        return system_error(EISDIR);
    if (access(path, W_OK) != 0)
        return system_error(errno);
    if (!is_written_in_place(path, &status))
        return open_temporary(path, &status, file);
    if (probe)
        return NULL;
    file->stream = fopen(path, "ae");
    return file->stream ? NULL : system_error(errno);
}

struct error *output_file_check(const char *path)
{
    AUTO(output_file_close) struct output_file file = {0};
    return open_output(path, true, &file);
}

struct error *output_file_open(const char *path, struct output_file *file_ret)
{
    *file_ret = (struct output_file){0};
    return open_output(path, false, file_ret);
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
    if (rename(file->temporary, file->destination) != 0)
        return system_error(errno);
    free(TAKE(file->temporary));
    return NULL;
}

void output_file_close(struct output_file *file)
{
    if (file->stream)
        fclose(file->stream);
    if (file->temporary)
        unlink(file->temporary);
    free(file->temporary);
    free(file->destination);
}
