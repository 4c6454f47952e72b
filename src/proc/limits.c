#include "proc/limits.h"

#include <fcntl.h>
#include <string.h>
#include <sys/resource.h>

#include "proc/proc_text.h"
#include "util/clock.h"
#include "util/descriptors.h"
#include "util/file.h"
#include "util/shortage.h"
#include "util/text.h"

static struct error *explain_missing_schedstat(void)
{
    if (shortage_errno())
        return limits_explain_shortage();
    struct error *error = error_errno("cannot read /proc/self/schedstat");
    if (access("/proc/self/stat", F_OK))
        return error_hint(error, "mount /proc, or enter the mount namespace too (nsenter -p -m)");
    return error_hint(error, "sampling needs a kernel built with CONFIG_SCHED_INFO, which "
                             "CONFIG_SCHEDSTATS and CONFIG_TASK_DELAY_ACCT select");
}

/*
 * Before Linux 5.14, a kernel without CONFIG_SCHEDSTATS keeps the counters only while delay
 * accounting is on, and otherwise prints "0 0 0" for every thread.
 */
struct error *limits_check_schedstat(void)
{
    /* A thread's first turn on a core may go uncounted, but not the one after a sleep. */
    const struct timespec pause = clock_timespec(NS_PER_MS);
    for (int attempt = 0; attempt < 3; attempt++) {
        char text[128];
        struct proc_schedstat sched;
        if (file_read_start(AT_FDCWD, "/proc/self/schedstat", text, sizeof(text)) < 0)
            return explain_missing_schedstat();
        if (proc_parse_schedstat(text, &sched) && sched.runs)
            return NULL;
        nanosleep(&pause, NULL);
    }
    return error_hint(
        error_new(ERROR_FAILURE, "the kernel keeps no counts in /proc/PID/schedstat, which "
                                 "sampling needs"),
        "boot without nodelayacct, or use Linux 5.14 or later or a kernel with CONFIG_SCHEDSTATS");
}

static struct error *explain_memory(void)
{
    static const struct {
        int resource;
        const char *name, *option;
    } kinds[] = {{RLIMIT_DATA, "data", "-d"}, {RLIMIT_AS, "address space", "-v"}};

    size_t lowest = 0;
    struct rlimit limits[ARRAY_SIZE(kinds)];
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (getrlimit(kinds[i].resource, &limits[i]))
            limits[i].rlim_cur = RLIM_INFINITY;
        if (limits[i].rlim_cur < limits[lowest].rlim_cur)
            lowest = i;
    }
    if (limits[lowest].rlim_cur == RLIM_INFINITY)
        return error_hint(error_new(ERROR_FAILURE, "out of memory"),
                          "free some, or record for a shorter time or at a lower -F");
    return error_hint(error_new(ERROR_FAILURE, "out of memory: attach-prof's %s is limited to %s",
                                kinds[lowest].name,
                                text_bytes((double)limits[lowest].rlim_cur).text),
                      "raise the limit with ulimit %s", kinds[lowest].option);
}

struct error *limits_explain(int errnum)
{
    struct error *error;
    if (errnum == ENOMEM)
        error = explain_memory();
    else if (errnum == ENFILE)
        error = error_hint(error_new(ERROR_FAILURE, "the system has too many open files"),
                           "raise the sysctl fs.file-max");
    else
        error = error_hint(error_new(ERROR_FAILURE,
                                     "out of descriptors: attach-prof is limited to %s open files",
                                     text_count((int64_t)descriptors_limit()).text),
                           "raise the limit with ulimit -n");
    error->errnum = errnum;
    return error;
}

struct error *limits_explain_shortage(void)
{
    return shortage_errno() ? limits_explain(shortage_errno()) : NULL;
}
