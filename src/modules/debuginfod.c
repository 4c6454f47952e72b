#include "modules/debuginfod.h"

#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "modules/debug_files.h"
#include "proc/limits.h"
#include "util/descriptors.h"
#include "util/file.h"

#define CLIENT "debuginfod-find"

/** Returns an errno value. */
static int spawn_client(const char *build_id, int output_fd, pid_t *pid_ret)
{
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, output_fd, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);

    /* Ctrl-C must end a slow download, whatever we do with the signal ourselves. */
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    char *arguments[] = {CLIENT, "debuginfo", (char *)build_id, NULL};
    int result = posix_spawnp(pid_ret, CLIENT, &actions, &attributes, arguments, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    return result;
}

struct error *download_start(struct download *download, const char *build_id)
{
    const char *servers = getenv("DEBUGINFOD_URLS");
    if (!servers || !*servers)
        return error_hint(error_new(ERROR_FAILURE, "--debuginfod has no server to ask"),
                          "set DEBUGINFOD_URLS");
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno("cannot run " CLIENT);
    AUTO_CLOSE int reading = ends[0], writing = ends[1];
    if (!descriptors_take())
        return limits_explain(EMFILE);
    pid_t pid;
    errno = spawn_client(build_id, writing, &pid);
    if (errno) {
        descriptors_give_back();
        return error_hint(error_errno("cannot run " CLIENT),
                          "install debuginfod (Debian) or elfutils-debuginfod-client (Fedora)");
    }
    *download = (struct download){pid, take_fd(&reading), mem_strdup(build_id)};
    return NULL;
}

bool download_is_ready(const struct download *download)
{
    return poll(&(struct pollfd){download->output_fd, POLLIN, 0}, 1, 0) > 0;
}

struct elf_file *download_finish(struct download *download, char **path_ret)
{
    AUTO_FREE char *path = file_read_all(download->output_fd, PATH_MAX, NULL);
    struct elf_file *file = NULL;
    if (path) {
        path[strcspn(path, "\n")] = '\0';
        file = debug_files_open_path(path, download->build_id);
    }
    download_cancel(download);
    *path_ret = file ? TAKE(path) : NULL;
    return file;
}

void download_cancel(struct download *download)
{
    if (!download->pid)
        return;
    kill(download->pid, SIGKILL);
    while (waitpid(download->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    descriptors_close(&download->output_fd);
    free(download->build_id);
    *download = (struct download){0};
}
