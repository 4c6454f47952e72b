#include <fcntl.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "arch/probes.h"
#include "probe/assembler.h"
#include "probe/attachment.h"
#include "probe/permission.h"
#include "proc/proc_text.h"
#include "util/file.h"

#define OTHERWISE "or start the program under attach-prof, without --probe"

static bool file_has(const char *path, const char *text)
{
    char contents[256] = "";
    file_read_start(AT_FDCWD, path, contents, sizeof(contents));
    return strstr(contents, text);
}

static bool is_administrator(void)
{
    char status[PROC_STATUS_SIZE] = "";
    file_read_start(AT_FDCWD, "/proc/self/status", status, sizeof(status));
    return strtoull(proc_status_field(status, "CapEff") ?: "", NULL, 16) >> CAP_SYS_ADMIN & 1;
}

static struct error *refuse(const char *cause, const char *fix)
{
    return error_hint(error_new(ERROR_NOT_PERMITTED, "cannot place probes: %s", cause),
                      "%s; " OTHERWISE, fix);
}

static struct error *explain(int errnum)
{
    if (errnum == EMFILE || errnum == ENFILE || errnum == ENOMEM)
        return error_new(ERROR_FAILURE, "cannot place probes: %s", strerror(errnum));
    bool is_denied = errnum == EPERM || errnum == EACCES;
    if (prctl(PR_GET_SECCOMP) > 0 && (is_denied || errnum == ENOSYS))
        return refuse("a seccomp filter forbids BPF or perf events",
                      "run as root on the host, or in a privileged container");
    if (is_denied && access("/proc/self/uid_map", F_OK) == 0 &&
        !file_has("/proc/self/uid_map", " 4294967295"))
        return refuse("CAP_SYS_ADMIN counts for nothing in a user namespace",
                      "run as root on the host");
    if (file_has("/sys/kernel/security/lockdown", "[confidentiality]"))
        return refuse("the kernel is locked down", "boot with lockdown=integrity");
    if (is_denied)
        return refuse("a security policy forbids BPF or perf events, or locked memory has run out",
                      "run as root outside any confinement, with a higher ulimit -l");
    return refuse("this kernel is too old, or lacks BPF for probes",
                  "use Linux 5.8 or later with CONFIG_BPF_EVENTS");
}

/** Uses the newest things that the real program needs. */
static bool can_load(void)
{
    AUTO_CLOSE int ring_fd = bpf_new_map(MAP_TYPE_RING, 0, 0, (size_t)sysconf(_SC_PAGESIZE), 0);
    if (ring_fd < 0)
        return false;
    AUTO(asm_free) struct assembler assembler = {0};
    struct assembler *as = &assembler;
    SET_MAP(R1, ring_fd);
    SET(R2, 0);
    CALL(RING_QUERY);
    ADDRESS(R1, FRAME, -8);
    SET(R2, 8);
    SET(R3, 0);
    CALL(READ_USER);
    RETURN();
    AUTO_CLOSE int program_fd = asm_load(as, false);
    return program_fd >= 0;
}

void permission_raise_memory_limit(void)
{
    struct rlimit limit = {RLIM_INFINITY, RLIM_INFINITY};
    if (setrlimit(RLIMIT_MEMLOCK, &limit) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0)
        setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){limit.rlim_max, limit.rlim_max});
}

struct error *permission_check(void)
{
    if (!probe_arch.find_points)
        return refuse("they are not supported on this architecture", "use --probe on x86-64");
    if (!is_administrator() && geteuid() != 0)
        return refuse("that takes root", "run with sudo");
    if (!is_administrator())
        return refuse("that takes the capability CAP_SYS_ADMIN",
                      "run on the host, or give the container that capability");

    /* A command that we start must not inherit the higher limit. */
    struct rlimit limit;
    getrlimit(RLIMIT_MEMLOCK, &limit);
    permission_raise_memory_limit();
    int errnum = can_load() ? 0 : errno;
    setrlimit(RLIMIT_MEMLOCK, &limit);
    if (errnum)
        return explain(errnum);
    if (bpf_has_links())
        return NULL;
    if (attachment_event_type() < 0)
        return refuse("there is no /sys/bus/event_source/devices/uprobe",
                      "mount /sys, use a kernel with CONFIG_UPROBE_EVENTS");
    return attachment_may_open_events() ? NULL : explain(errno);
}
