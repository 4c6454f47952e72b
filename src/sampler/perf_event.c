#include "sampler/perf_event.h"

#include <fcntl.h>
#include <linux/perf_event.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "arch/thread.h"
#include "util/clock.h"
#include "util/file.h"

static struct perf_event_attr task_clock(enum perf_reach reach, int64_t period_ns)
{
    return (struct perf_event_attr){
        .type = PERF_TYPE_SOFTWARE,
        .size = sizeof(struct perf_event_attr),
        .config = PERF_COUNT_SW_TASK_CLOCK,
        .sample_period = period_ns,
        .disabled = true,
        .exclude_kernel = reach != PERF_REACH_KERNEL,
        .exclude_hv = true,
    };
}

static int open_event(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
    return (int)syscall(SYS_perf_event_open, attributes, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

/** Have it end at an exec and not pass to child processes, which takes Linux 5.13. */
static int open_within_program(struct perf_event_attr *attributes, pid_t tid, int cpu)
{
#ifdef PERF_ATTR_SIZE_VER7
    struct perf_event_attr confined = *attributes;
    confined.remove_on_exec = true;
    confined.inherit_thread = confined.inherit;
    int fd = open_event(&confined, tid, cpu);
    if (fd >= 0 || errno != EINVAL)
        return fd;
#endif
    return open_event(attributes, tid, cpu);
}

static struct perf_event_attr recording_clock(const struct perf_clock *clock)
{
    struct perf_event_attr attributes = task_clock(clock->reach, clock->period_ns);
    attributes.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_REGS_USER |
                             PERF_SAMPLE_STACK_USER |
                             (clock->with_kernel_chain ? PERF_SAMPLE_CALLCHAIN : 0);
    attributes.exclude_callchain_user = true;
    attributes.sample_regs_user = arch_thread.perf_register_mask;
    attributes.sample_stack_user = clock->stack_bytes;
    attributes.comm = attributes.comm_exec = true;
    attributes.use_clockid = true;
    attributes.clockid = CLOCK_MONOTONIC;
    /* Nobody waits on the ring, and each wake-up would be one more interrupt of the target. */
    attributes.watermark = true;
    attributes.wakeup_watermark = UINT32_MAX;
    return attributes;
}

int perf_open_clock(const struct perf_clock *clock, pid_t tid)
{
    struct perf_event_attr attributes = recording_clock(clock);
    return open_event(&attributes, tid, -1);
}

int perf_open_inherited_clock(const struct perf_clock *clock, pid_t tid, int cpu)
{
    struct perf_event_attr attributes = recording_clock(clock);
    attributes.disabled = false;
    attributes.inherit = true;
    return open_within_program(&attributes, tid, cpu);
}

int perf_open_trigger(pid_t tid, int signal, int64_t period_ns)
{
    struct perf_event_attr attributes = task_clock(PERF_REACH_USER, period_ns);
    AUTO_CLOSE int fd = open_within_program(&attributes, tid, -1);
    if (fd < 0 || fcntl(fd, F_SETSIG, signal) ||
        fcntl(fd, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, tid}) ||
        fcntl(fd, F_SETFL, O_ASYNC))
        return -1;
    return take_fd(&fd);
}

bool perf_run_once(int fd)
{
    return ioctl(fd, PERF_EVENT_IOC_REFRESH, 1) == 0;
}

bool perf_begin_period(int fd, int64_t period_ns)
{
    return ioctl(fd, PERF_EVENT_IOC_PERIOD, &period_ns) == 0;
}

bool perf_run(int fd, int64_t period_ns)
{
    return perf_begin_period(fd, period_ns) && ioctl(fd, PERF_EVENT_IOC_ENABLE, 0) == 0;
}

int64_t perf_read_count(int fd)
{
    int64_t count;
    return read(fd, &count, sizeof(count)) == sizeof(count) ? count : -1;
}

bool perf_share_ring(int fd, int ring_fd)
{
    return ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) == 0;
}

struct perf_access perf_access_probe(void)
{
    struct perf_access access = {.reach = PERF_REACH_KERNEL};
    for (; access.reach != PERF_REACH_NONE; access.reach--) {
        struct perf_clock clock = {access.reach, false, PERF_STACK_BYTES, NS_PER_S};
        AUTO_CLOSE int fd = perf_open_clock(&clock, 0);
        if (fd >= 0)
            break;
        access.errnum = errno;
    }
    return access;
}

struct error *perf_access_explain(struct perf_access access)
{
    char level[16] = "";
    file_read_start(AT_FDCWD, "/proc/sys/kernel/perf_event_paranoid", level, sizeof(level));
    long paranoia = strtol(level, NULL, 10);
    /* The kernel's own checks give EACCES, and container runtimes' filters one of the others. */
    if (prctl(PR_GET_SECCOMP) > 0 && (access.errnum == EPERM || access.errnum == ENOSYS))
        return error_hint(
            error_new(ERROR_NOT_PERMITTED, "a seccomp filter forbids perf_event_open"),
            "run as root on the host, or give the container CAP_PERFMON");
    if (access.errnum == EACCES && paranoia > 1)
        return error_hint(
            error_new(ERROR_NOT_PERMITTED, "kernel.perf_event_paranoid is %ld", paranoia),
            "run with sudo, grant the capability CAP_PERFMON, or set that sysctl to 1");
    if (access.errnum == EACCES || access.errnum == EPERM)
        return error_hint(
            error_new(ERROR_NOT_PERMITTED, "a security policy forbids perf_event_open"),
            "run as root on the host, outside any confinement");
    if (access.errnum == EMFILE || access.errnum == ENFILE)
        return error_hint(error_new(ERROR_FAILURE, "no descriptor is left for a perf event"),
                          "raise the limit on open files (ulimit -n)");
    return error_hint(error_new(ERROR_NOT_PERMITTED, "this kernel has no usable perf events (%s)",
                                strerror(access.errnum)),
                      "use a kernel that is built with CONFIG_PERF_EVENTS");
}
