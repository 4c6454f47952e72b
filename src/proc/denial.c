#include "proc/denial.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <string.h>

#include "util/memory.h"

#define CONTAINER_SETTING                                                                          \
    "Docker: --cap-add SYS_PTRACE; Kubernetes: securityContext.capabilities.add: [SYS_PTRACE]"

/** The first three columns of the Uid and Gid lines. */
struct ids {
    unsigned long real, effective, saved;
};

static struct ids read_ids(const char *status, const char *key)
{
    const char *field = proc_status_field(status, key);
    struct ids ids = {0};
    if (field) {
        char *rest;
        ids.real = strtoul(field, &rest, 10);
        ids.effective = strtoul(rest, &rest, 10);
        ids.saved = strtoul(rest, NULL, 10);
    }
    return ids;
}

static uint64_t read_capabilities(const char *status, const char *key)
{
    const char *field = proc_status_field(status, key);
    return field ? strtoull(field, NULL, 16) : 0;
}

static bool own_set_has_ptrace(const struct denial_facts *facts, const char *key)
{
    return read_capabilities(facts->own_status, key) >> CAP_SYS_PTRACE & 1;
}

PRINTF_LIKE(2, 3)
static struct error *refuse(const struct denial_facts *facts, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *cause = mem_vprintf(format, arguments);
    va_end(arguments);
    return error_new(ERROR_NOT_PERMITTED, "cannot attach to %d (%s): %s", facts->pid,
                     facts->stat.name, cause);
}

/** CAP_SYS_PTRACE would overcome @error. Sudo cannot give what the bounding set lacks. */
static struct error *suggest_capability(const struct denial_facts *facts, struct error *error,
                                        const char *alternative)
{
    if (read_ids(facts->own_status, "Uid").effective == 0 || !own_set_has_ptrace(facts, "CapBnd"))
        return error_hint(error,
                          "run as root with the capability CAP_SYS_PTRACE, which is missing "
                          "here (" CONTAINER_SETTING ")%s",
                          alternative);
    return error_hint(error,
                      "run with sudo, or grant the capabilities CAP_SYS_PTRACE and "
                      "CAP_DAC_READ_SEARCH%s",
                      alternative);
}

static struct error *explain_nature(const struct denial_facts *facts)
{
    if (facts->stat.flags & PROC_FLAG_KERNEL_THREAD)
        return error_hint(refuse(facts, "it is a kernel thread, which has no user stack"),
                          "use perf for kernel code, or read /proc/%d/stack", facts->pid);
    if (facts->has_threads)
        return NULL;
    bool is_zombie = facts->stat.state == 'Z';
    struct error *error = refuse(facts, is_zombie ? "it is a zombie: it has exited, and its parent "
                                                    "has not waited for it"
                                                  : "it is exiting, and has given up its memory");
    error->kind = ERROR_NO_PROCESS;
    return is_zombie
               ? error_hint(error, "look at the parent: attach-prof dump -p %d", facts->stat.parent)
               : error;
}

static struct error *explain_blocked_call(const struct denial_facts *facts)
{
    if (!facts->blocked_call)
        return NULL;
    if (!proc_status_last_number(facts->own_status, "Seccomp", 0))
        return error_hint(refuse(facts, "this kernel does not offer %s", facts->blocked_call),
                          "run on a kernel that does, outside any sandbox or emulator");
    return error_hint(
        refuse(facts, "a seccomp filter on attach-prof blocks %s", facts->blocked_call),
        "allow ptrace and process_vm_readv (" CONTAINER_SETTING
        "; systemd: SystemCallFilter=@debug @ipc)");
}

static struct error *explain_yama(const struct denial_facts *facts)
{
    struct error *error =
        refuse(facts, "Yama's kernel.yama.ptrace_scope is %d, so %s", facts->yama_scope,
               facts->yama_scope == 1   ? "only an ancestor may attach"
               : facts->yama_scope == 2 ? "attaching takes CAP_SYS_PTRACE"
                                        : "nobody may attach, not even root");
    if (facts->yama_scope > 2)
        return error_hint(error, "lower it in /etc/sysctl.d and reboot: it cannot be lowered live");
    return suggest_capability(facts, error,
                              facts->yama_scope == 1
                                  ? "; or start it with attach-prof -- COMMAND; or sysctl "
                                    "kernel.yama.ptrace_scope=0"
                                  : "; or sysctl kernel.yama.ptrace_scope=0");
}

/** @key is "Uid" or "Gid", @unit "uid" or "gid", and @owner "user" or "group". */
static struct error *explain_ids(const struct denial_facts *facts, const char *key,
                                 const char *unit, const char *owner)
{
    struct ids its = read_ids(facts->status, key);
    unsigned long ours = read_ids(facts->own_status, key).real;
    if (its.real != ours)
        return refuse(facts, "it runs as %s %lu and you are %s %lu", unit, its.real, unit, ours);
    if (its.effective != ours || its.saved != ours)
        return refuse(facts, "it runs set-%s-ID as %s %lu and you are %s %lu", owner, unit,
                      its.effective != ours ? its.effective : its.saved, unit, ours);
    return NULL;
}

/** The kernel's own checks, in its order, for a caller without CAP_SYS_PTRACE. */
static struct error *explain_credentials(const struct denial_facts *facts)
{
    struct error *error = explain_ids(facts, "Uid", "uid", "user");
    if (error || (error = explain_ids(facts, "Gid", "gid", "group")))
        return error;
    uint64_t extra = read_capabilities(facts->status, "CapPrm") &
                     ~read_capabilities(facts->own_status, "CapPrm");
    if (extra)
        return refuse(facts, "it has capabilities that you lack (mask %#" PRIx64 ")", extra);

    /* Root's files look the same either way, so there it is what remains. */
    unsigned long uid = read_ids(facts->status, "Uid").effective;
    if (facts->file_owner != uid ||
        (uid == 0 && !facts->may_look && !facts->in_user_namespace && !*facts->security_label))
        return refuse(facts, "it is not dumpable: it changed its user, or called "
                             "prctl(PR_SET_DUMPABLE, 0)");
    return NULL;
}

static struct error *explain_confinement(const struct denial_facts *facts)
{
    if (facts->in_user_namespace && !facts->may_look)
        return error_hint(refuse(facts, "you are in a user namespace, and have no rights over a "
                                        "process outside it"),
                          "run attach-prof in the target's user namespace, or on the host");
    if (*facts->security_label)
        return error_hint(refuse(facts,
                                 "a security module denies it to attach-prof, which runs "
                                 "as '%s'",
                                 facts->security_label),
                          "see the audit log; allow ptrace in the AppArmor profile, or in SELinux "
                          "with setsebool deny_ptrace 0");
    return error_hint(refuse(facts, "the kernel denies it, though users and capabilities allow it"),
                      "a security module such as Landlock, SELinux or AppArmor is what remains: "
                      "see the audit log");
}

struct error *denial_explain(const struct denial_facts *facts)
{
    TRY(explain_nature(facts));
    TRY(explain_blocked_call(facts));
    if (facts->may_attach)
        return error_hint(refuse(facts,
                                 "its files in /proc belong to uid %u, and CAP_SYS_PTRACE "
                                 "alone does not open them",
                                 facts->file_owner),
                          "run with sudo, or grant the capability CAP_DAC_READ_SEARCH too");
    if (facts->yama_scope > 2)
        return explain_yama(facts);
    if (own_set_has_ptrace(facts, "CapEff"))
        return explain_confinement(facts);

    struct error *error = explain_credentials(facts);
    if (error)
        return suggest_capability(facts, error, "");
    return facts->yama_scope && facts->may_look ? explain_yama(facts) : explain_confinement(facts);
}
