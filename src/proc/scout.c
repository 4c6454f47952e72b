#include "proc/scout.h"

#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "proc/limits.h"
#include "util/file.h"
#include "util/shortage.h"

#define PATIENCE_MS 500

struct mission {
    const pid_list *pids;
    scout_question *question;
    const void *context;
    bool *answers;
    size_t done;
};

/** Exits with the errno of a shortage, which would otherwise pass for "no". */
static _Noreturn void answer_all(const struct mission *mission, int fd)
{
    /* If it cannot even be killed, it must not keep open a pipe that someone reads us through. */
    for (int stream = 0; stream <= STDERR_FILENO; stream++)
        close(stream);
    for (size_t i = mission->done; i < mission->pids->count; i++) {
        bool answer = mission->question(mission->pids->items[i], mission->context);
        if (shortage_errno() || !file_write_all(fd, &answer, sizeof(answer)))
            break;
    }
    _exit(shortage_errno());
}

/** On a crowded machine it may be silent only for want of a core. */
static bool is_runnable(pid_t child)
{
    char path[32];
    struct proc_stat stat;
    snprintf(path, sizeof(path), "/proc/%d/stat", child);
    return process_read_stat_at(AT_FDCWD, path, &stat) && stat.state == 'R';
}

/** Take answers until the child ends. False if it got stuck. */
static bool collect(struct mission *mission, pid_t child, int fd)
{
    struct pollfd ready = {fd, POLLIN, 0};
    while (mission->done < mission->pids->count) {
        if (poll(&ready, 1, PATIENCE_MS) <= 0) {
            if (!is_runnable(child) && poll(&ready, 1, 0) == 0)
                return false;
            continue;
        }
        ssize_t got =
            read(fd, mission->answers + mission->done, mission->pids->count - mission->done);
        if (got <= 0)
            break;
        mission->done += got;
    }
    return true;
}

static struct error *send_scout(struct mission *mission, pid_list *stuck)
{
    int ends[2];
    if (file_checked(pipe2(ends, O_CLOEXEC)) < 0)
        return limits_explain_shortage() ?: error_errno("cannot make a pipe");
    AUTO_CLOSE int from_child = ends[0];
    pid_t child = fork();
    if (child == 0)
        answer_all(mission, ends[1]);
    cleanup_close(&ends[1]);
    if (child < 0)
        return error_errno("cannot start a process");

    if (!collect(mission, child, from_child)) {
        /* Not waited for: on an old kernel it ends only when the lock is released. */
        kill(child, SIGKILL);
        VEC_PUSH(stuck, mission->pids->items[mission->done]);
        mission->answers[mission->done++] = false;
        return NULL;
    }
    int status = 0;
    waitpid(child, &status, 0);
    if (mission->done == mission->pids->count)
        return NULL;
    shortage_note(WEXITSTATUS(status));
    return limits_explain_shortage() ?: error_new(ERROR_FAILURE, "its helper process ended early");
}

struct error *scout_ask(const pid_list *pids, scout_question *question, const void *context,
                        bool *answers, pid_list *stuck)
{
    struct mission mission = {pids, question, context, .done = 0};
    mission.answers = answers;
    while (mission.done < pids->count)
        TRY(send_scout(&mission, stuck));
    return NULL;
}
