#include "sampler/guard.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "sampler/fragile.h"
#include "sampler/thread_files.h"

#define WARY_NS NS_PER_S
#define LOOK_AGAIN_NS (100 * NS_PER_MS)
#define HEAVY_SYSTEM_SHARE 0.25
#define DESCRIPTORS_SEARCHED 32
#define CALL_GLIMPSES 32
#define MEMORY_DEVICES_MAJOR 1
#define NULL_DEVICE_MINOR 3

struct descriptor {
    enum descriptor_kind kind;
    bool is_socket, is_readable, is_writable;
};

static enum descriptor_kind kind_of(const struct stat *file, long flags)
{
    if (S_ISCHR(file->st_mode) && major(file->st_rdev) == MEMORY_DEVICES_MAJOR)
        return minor(file->st_rdev) == NULL_DEVICE_MINOR ? DESCRIPTOR_NONBLOCKING
                                                         : DESCRIPTOR_ENDLESS;
    if (S_ISREG(file->st_mode) || S_ISBLK(file->st_mode))
        return DESCRIPTOR_FILE;
    return flags & O_NONBLOCK || S_ISDIR(file->st_mode) ? DESCRIPTOR_NONBLOCKING
                                                        : DESCRIPTOR_BLOCKING;
}

static struct descriptor look_up_descriptor(const struct sampler_thread *thread, int fd)
{
    struct stat file;
    if (!thread_files_stat_descriptor(thread, fd, &file))
        return (struct descriptor){.kind = DESCRIPTOR_UNKNOWN};
    char name[32], text[128];
    snprintf(name, sizeof(name), "fdinfo/%d", fd);
    if (process_read_thread_file(&thread->owner->process, thread->tid, name, text, sizeof(text)) <=
        0)
        return (struct descriptor){.kind = DESCRIPTOR_UNKNOWN};
    long flags = strtol(proc_status_field(text, "flags") ?: "", NULL, 8);
    return (struct descriptor){kind_of(&file, flags), S_ISSOCK(file.st_mode),
                               (flags & O_ACCMODE) != O_WRONLY, (flags & O_ACCMODE) != O_RDONLY};
}

/** Which way its transfers since the last look were larger than a pipe takes in one piece. */
static void read_transfers(struct sampler_thread *thread, bool *reads_ret, bool *writes_ret)
{
    char text[256] = "";
    process_read_thread_file(&thread->owner->process, thread->tid, "io", text, sizeof(text));
    struct transfer_totals before = thread->guard.transfers;
    struct transfer_totals now = {
        .read_bytes = proc_status_last_number(text, "rchar", 0),
        .reads = proc_status_last_number(text, "syscr", 0),
        .streamed_bytes = proc_status_last_number(text, "wchar", 0) -
                          proc_status_last_number(text, "write_bytes", 0),
        .writes = proc_status_last_number(text, "syscw", 0),
    };
    thread->guard.transfers = now;
    *reads_ret = now.read_bytes - before.read_bytes > (now.reads - before.reads) * PIPE_BUF;
    *writes_ret =
        now.streamed_bytes - before.streamed_bytes > (now.writes - before.writes) * PIPE_BUF;
}

/** Large transfers take no harm on files and non-blocking sockets, so only if it has none. */
static bool makes_fragile_transfers(struct sampler_thread *thread)
{
    bool reads, writes, has_source = false, has_sink = false;
    read_transfers(thread, &reads, &writes);
    for (int fd = 0; fd < DESCRIPTORS_SEARCHED && (reads || writes); fd++) {
        struct descriptor found = look_up_descriptor(thread, fd);
        bool is_safe = found.kind == DESCRIPTOR_FILE ||
                       (found.kind == DESCRIPTOR_NONBLOCKING && found.is_socket);
        reads &= !(is_safe && found.is_readable);
        writes &= !(is_safe && found.is_writable && fd != STDERR_FILENO);
        has_source |= found.kind == DESCRIPTOR_ENDLESS;
        has_sink |= found.kind == DESCRIPTOR_BLOCKING && found.is_writable && fd != STDERR_FILENO;
    }
    return (reads && has_source) || (writes && has_sink);
}

/** A thread that sleeps often shows within moments which call it does that in. */
static void glimpse_call(struct sampler_thread *thread, int64_t now_ns)
{
    struct snapshot seen = {0};
    for (int i = 0; i < CALL_GLIMPSES; i++) {
        if (thread_files_read_call(thread, &seen)) {
            guard_note_wait(thread, &seen, now_ns);
            return;
        }
    }
}

bool guard_allows(struct sampler_thread *thread, int64_t now_ns)
{
    struct guard *guard = &thread->guard;
    if (!guard->is_off_limits && now_ns >= guard->next_look_ns) {
        if (!guard->has_looked && !habits_rarely_sleeps(&thread->habits))
            glimpse_call(thread, now_ns);
        guard->has_looked = true;
        bool is_young = thread->stat.cpu_ticks < HABITS_TELLING_TICKS;
        if (is_young || habits_system_share(&thread->habits) > HEAVY_SYSTEM_SHARE) {
            guard->next_look_ns = is_young ? 0 : now_ns + LOOK_AGAIN_NS;
            if (makes_fragile_transfers(thread))
                guard->wary_until_ns = now_ns + (is_young ? LOOK_AGAIN_NS : WARY_NS);
        }
    }
    return !guard->is_off_limits && now_ns >= guard->wary_until_ns;
}

void guard_note_wait(struct sampler_thread *thread, const struct snapshot *seen, int64_t now_ns)
{
    sightings_add(&thread->guard.sightings, &seen->registers, &seen->syscall);
    if (fragile_is_batch(&seen->syscall))
        thread->guard.wary_until_ns = now_ns + WARY_NS;
}

/** Where the result has taken the descriptor's place, a read is judged by all that are open. */
static bool may_be_disturbed(const struct sampler_thread *thread, const struct snapshot *snapshot,
                             int64_t result)
{
    enum descriptor_kind kind =
        look_up_descriptor(thread, fragile_descriptor(snapshot, result)).kind;
    if (!fragile_may_be_disturbed(snapshot, result, kind))
        return false;
    if (snapshot->syscall.arguments[0] != SYSCALL_LOST_ARGUMENT ||
        fragile_may_be_disturbed(snapshot, result, DESCRIPTOR_BLOCKING))
        return true;
    for (int fd = 0; fd < DESCRIPTORS_SEARCHED; fd++) {
        if (look_up_descriptor(thread, fd).kind == DESCRIPTOR_ENDLESS)
            return true;
    }
    return false;
}

bool guard_note_stop(struct sampler_thread *thread, const struct snapshot *snapshot, int64_t result)
{
    struct guard *guard = &thread->guard;
    const struct syscall_state *call = &snapshot->syscall;
    bool is_disturbed = may_be_disturbed(thread, snapshot, result);
    if (result >= 0)
        sightings_add(&guard->sightings, &snapshot->registers, call);
    /* A call that has been made to start over twice in a row may take longer than our interval. */
    bool starts_over = fragile_may_lose_work(call, result);
    guard->is_off_limits |=
        is_disturbed || (starts_over && guard->started_over == call->number + 1);
    guard->started_over = starts_over ? call->number + 1 : 0;
    return is_disturbed;
}
