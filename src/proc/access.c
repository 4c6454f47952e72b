#include "proc/access.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>

#include "proc/denial.h"
#include "proc/limits.h"
#include "util/clock.h"
#include "util/file.h"

/* Another sampler traces a thread for microseconds, or until it gets a core. A debugger stays. */
#define TRACER_READINGS 50
#define TRACER_LOOK_NS (2 * NS_PER_MS)
/* Each costs about 20 us. Beyond these, a traced thread shows in the count of refused stops. */
#define MAX_THREADS_CHECKED 1024
/* TracerPid comes before the list of groups, which can be long. */
#define STATUS_HEAD_SIZE 512

/** The scheduler knows of a process that /proc does not show. */
static struct error *explain_absence(pid_t pid)
{
    if (getpgid(pid) < 0)
        return error_new(ERROR_NO_PROCESS, "no such process: %d", pid);
    return error_hint(error_new(ERROR_NOT_PERMITTED,
                                "cannot attach to %d: it exists, but /proc is mounted with hidepid "
                                "and hides it from you",
                                pid),
                      "run with sudo, or as the user of the process");
}

static struct error *open_visible(pid_t pid, struct process *process, char head[STATUS_HEAD_SIZE])
{
    AUTO_ERROR struct error *error = process_open(pid, process);
    if (!error && process_read_thread_file(process, pid, "status", head, STATUS_HEAD_SIZE) > 0)
        return NULL;
    if (!error)
        error = error_errno("cannot read /proc/%d/status", pid);
    bool is_absent = error->kind == ERROR_NO_PROCESS || error->errnum == ENOENT ||
                     error->errnum == ESRCH || error->errnum == EPERM;
    return is_absent ? explain_absence(pid) : limits_explain_shortage() ?: TAKE(error);
}

/** Otherwise a pid would mean one process to /proc and another to ptrace. */
static struct error *check_proc_is_ours(void)
{
    AUTO_FREE char *self = file_read_link(AT_FDCWD, "/proc/self");
    if (self && strtol(self, NULL, 10) == getpid())
        return NULL;
    return limits_explain_shortage()
               ?: error_hint(
                      error_new(ERROR_FAILURE, "/proc is not that of attach-prof's pid namespace"),
                      "enter the mount namespace too (nsenter -p -m), or mount a new /proc");
}

struct error *access_resolve(pid_t id, pid_t *pid_ret)
{
    AUTO(process_close) struct process process = {.dir_fd = -1};
    char head[STATUS_HEAD_SIZE];
    TRY(check_proc_is_ours());
    TRY(open_visible(id, &process, head));
    *pid_ret = (pid_t)proc_status_last_number(head, "Tgid", id);
    return NULL;
}

/** Reading memory takes the same rights as attaching, and is checked before the address is. */
static int try_reading_memory(pid_t tid)
{
    char byte;
    struct iovec local = {&byte, 1}, remote = {NULL, 1};
    return process_vm_readv(tid, &local, 1, &remote, 1, 0) < 0 && errno != EFAULT ? errno : 0;
}

static bool is_in_user_namespace(void)
{
    char map[64];
    return file_read_start(AT_FDCWD, "/proc/self/uid_map", map, sizeof(map)) >= 0 &&
           !strstr(map, " 4294967295");
}

static int read_yama_scope(void)
{
    char scope[8];
    ssize_t length =
        file_read_start(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", scope, sizeof(scope));
    return length > 0 ? (int)strtol(scope, NULL, 10) : 0;
}

static void read_security_label(char *label, size_t size)
{
    if (file_read_start(AT_FDCWD, "/proc/self/attr/current", label, size) <= 0)
        *label = '\0';
    label[strcspn(label, "\n")] = '\0';
    if (strcmp(label, "unconfined") == 0 || strcmp(label, "kernel") == 0)
        *label = '\0';
}

static struct error *explain_denial(struct process *process, bool ptrace_is_allowed)
{
    char status[PROC_STATUS_SIZE], own_status[PROC_STATUS_SIZE], label[256], path[48];
    struct denial_facts facts = {
        .pid = process->pid, .status = status, .own_status = own_status, .security_label = label};
    AUTO_FREE char *program = process_read_link(process, "exe");
    facts.may_look = program != NULL;
    facts.may_attach = try_reading_memory(process->live_tid) == 0;
    facts.has_threads =
        process_residence(process).rss_bytes > 0; /* last: it may be exiting right now */
    facts.in_user_namespace = is_in_user_namespace();
    facts.yama_scope = read_yama_scope();
    read_security_label(label, sizeof(label));
    if (!ptrace_is_allowed)
        facts.blocked_call = "ptrace";
    else if (try_reading_memory(getpid()))
        facts.blocked_call = "process_vm_readv";

    struct stat file;
    snprintf(path, sizeof(path), "task/%d/status", process->live_tid);
    if (fstatat(process->dir_fd, path, &file, 0) ||
        file_read_start(process->dir_fd, path, status, sizeof(status)) <= 0 ||
        !process_read_stat(process, process->pid, &facts.stat))
        return error_new(ERROR_NO_PROCESS, "process %d has exited", process->pid);
    if (file_read_start(AT_FDCWD, "/proc/self/status", own_status, sizeof(own_status)) <= 0)
        return error_errno("cannot read /proc/self/status");
    facts.file_owner = file.st_uid;
    return denial_explain(&facts);
}

/** An auxiliary vector of 32-bit words shows its values where a 64-bit one has small type codes. */
static bool is_32_bit(int auxv_fd)
{
    uint64_t words[4] = {0};
    return read(auxv_fd, words, sizeof(words)) > 0 && (words[0] | words[2]) > UINT32_MAX;
}

static pid_t tracer_of(const struct process *process, pid_t tid)
{
    char head[STATUS_HEAD_SIZE];
    if (process_read_thread_file(process, tid, "status", head, sizeof(head)) <= 0)
        return 0;
    return (pid_t)proc_status_last_number(head, "TracerPid", 0);
}

static pid_t lasting_tracer_of(const struct process *process, pid_t tid)
{
    const struct timespec pause = clock_timespec(TRACER_LOOK_NS);
    pid_t tracer = tracer_of(process, tid);
    for (int reading = 0; tracer && reading < TRACER_READINGS; reading++) {
        nanosleep(&pause, NULL);
        if (tracer_of(process, tid) != tracer)
            return 0;
    }
    return tracer;
}

/** Its command line on one line, cut to @size. */
static void read_command(pid_t pid, char *command, size_t size)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/cmdline", pid);
    ssize_t length = file_read_start(AT_FDCWD, path, command, size);
    if (length <= 0)
        snprintf(command, size, "command unknown");
    for (ssize_t i = 0; i < length - 1; i++) {
        if (!command[i])
            command[i] = ' ';
    }
}

static struct error *refuse_traced(const struct process *process, const char *name, pid_t tid,
                                   pid_t tracer)
{
    char command[256], subject[32] = "it";
    error_free(access_resolve(tracer, &tracer)); /* TracerPid names a thread */
    read_command(tracer, command, sizeof(command));
    if (tid != process->pid)
        snprintf(subject, sizeof(subject), "its thread %d", tid);
    return error_hint(error_new(ERROR_TRACED, "cannot attach to %d (%s): %s is traced by %d (%s)",
                                process->pid, name, subject, tracer, command),
                      "a thread can have only one tracer: detach that one, or end it");
}

static struct error *check_tracers(const struct process *process, const char *name)
{
    AUTO_VEC pid_list tids = {0};
    process_list_threads(process, &tids);
    tids.count = MIN(tids.count, MAX_THREADS_CHECKED);
    VEC_FOREACH (tid, &tids) {
        pid_t tracer = lasting_tracer_of(process, *tid);
        if (tracer)
            return refuse_traced(process, name, *tid, tracer);
    }
    return NULL;
}

/** The files that the sampler reads have the same owner and mode as this one. */
static int open_if_readable(struct process *process)
{
    /* A thread may exit between the two steps, and another take its place. */
    for (int attempt = 0; attempt < 4; attempt++) {
        AUTO_CLOSE int fd = process_open_entry(process, "auxv", O_RDONLY);
        if (fd >= 0 && try_reading_memory(process->live_tid) == 0)
            return take_fd(&fd);
    }
    return -1;
}

static struct error *find_obstacle(pid_t pid, enum tracing tracing)
{
    bool ptrace_is_allowed = tracing != TRACING_FORBIDDEN;
    AUTO(process_close) struct process process = {.dir_fd = -1};
    char head[STATUS_HEAD_SIZE];
    TRY(open_visible(pid, &process, head));
    AUTO_CLOSE int auxv_fd = open_if_readable(&process);
    if (auxv_fd < 0 || !ptrace_is_allowed)
        return explain_denial(&process, ptrace_is_allowed);

    const char *field = proc_status_field(head, "Name");
    AUTO_FREE char *name = field ? mem_strndup(field, strcspn(field, "\n")) : mem_strdup("?");
    if (is_32_bit(auxv_fd))
        return error_hint(
            error_new(ERROR_FAILURE, "cannot profile %d (%s): it is a 32-bit program", pid, name),
            "attach-prof reads 64-bit programs only; perf and gdb read this one");
    return tracing == TRACING_NOT_NEEDED ? NULL : check_tracers(&process, name);
}

struct error *access_check(pid_t pid, enum tracing tracing)
{
    AUTO_ERROR struct error *error = find_obstacle(pid, tracing);
    /* A file that could not be opened would pass for an exit, or for a lack of rights. */
    return error ? limits_explain_shortage() ?: TAKE(error) : NULL;
}
