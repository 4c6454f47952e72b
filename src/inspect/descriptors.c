#include "inspect/descriptors.h"

#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <stdio.h>

#include "util/file.h"
#include "util/text.h"

#define MAX_SHOWN 3
#define MAX_WATCHED 65536
#define MAX_FDINFO_BYTES (64 * KIB)
#define MAX_LOCKS_BYTES (4 * MIB)

typedef VEC(int) fd_list;

static struct finding describe(struct inspection *inspection, int fd)
{
    struct process *process = inspection_process(inspection);
    AUTO_FREE char *entry = mem_printf("fd/%d", fd);
    AUTO_FREE char *link = process_read_link(process, entry);
    if (!link)
        return (struct finding){FINDING_DESCRIPTOR, .values = {fd}};
    const char *name = NULL;
    if (text_starts_with(link, "socket:["))
        name = sockets_describe(&inspection->sockets, process,
                                strtoull(link + strlen("socket:["), NULL, 10));
    else if (text_starts_with(link, "anon_inode:"))
        name = link + strlen("anon_inode:");
    name = string_pool_add(&inspection_pool(inspection)->strings, name ?: link);
    return (struct finding){FINDING_DESCRIPTOR, .subject = name, .values = {fd}};
}

/** @is_partial: there are others than @fds, and we do not know how many. */
static const struct finding *describe_several(struct inspection *inspection, const fd_list *fds,
                                              bool is_partial)
{
    size_t shown = MIN(fds->count, MAX_SHOWN);
    struct finding links[1 + MAX_SHOWN] = {
        {FINDING_DESCRIPTORS, .values = {(int64_t)(fds->count - shown), is_partial}}};
    for (size_t i = 0; i < shown; i++)
        links[1 + i] = describe(inspection, fds->items[i]);
    return shown ? finding_pool_add_chain(inspection_pool(inspection), links, 1 + shown) : NULL;
}

const struct finding *descriptors_of_first(struct inspection *inspection,
                                           const struct syscall_state *call)
{
    struct finding descriptor = describe(inspection, (int)call->arguments[0]);
    return finding_pool_add(inspection_pool(inspection), &descriptor);
}

/** In /proc/locks each lock is followed by its waiters, marked "->". Returns 0 if unknown. */
static pid_t find_lock_holder(pid_t waiter, uint64_t inode)
{
    AUTO_FREE char *text = file_read_at(AT_FDCWD, "/proc/locks", MAX_LOCKS_BYTES, NULL);
    pid_t holder = 0;
    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *arrow = strstr(line, "->");
        pid_t pid = 0;
        uint64_t its_inode = 0;
        sscanf(arrow ? arrow : line, "%*s %*s %*s %*s %d %*x:%*x:%" SCNu64, &pid, &its_inode);
        if (!arrow)
            holder = pid;
        else if (pid == waiter && its_inode == inode)
            return holder;
    }
    return 0;
}

/** The start of the descriptor's `fdinfo`; empty if it cannot be read. */
static char *read_fdinfo(const struct inspection *inspection, int fd)
{
    const struct process *process = inspection_process(inspection);
    AUTO_FREE char *entry = mem_printf("fdinfo/%d", fd);
    char *text = mem_alloc(MAX_FDINFO_BYTES, 1);
    process_read_thread_file(process, process->live_tid, entry, text, MAX_FDINFO_BYTES);
    return text;
}

const struct finding *descriptors_of_file_lock(struct inspection *inspection,
                                               const struct syscall_state *call)
{
    struct finding file = describe(inspection, (int)call->arguments[0]);
    AUTO_FREE char *info = read_fdinfo(inspection, (int)call->arguments[0]);
    pid_t holder = find_lock_holder(inspection_process(inspection)->pid,
                                    proc_status_last_number(info, "ino", 0));
    file.values[1] = MAX(holder, 0);
    return finding_pool_add(inspection_pool(inspection), &file);
}

const struct finding *descriptors_of_poll(struct inspection *inspection,
                                          const struct syscall_state *call)
{
    uint32_t count = call->arguments[1];
    AUTO_FREE struct pollfd *entries = mem_alloc(MIN(count, MAX_WATCHED) + 1, sizeof(*entries));
    size_t size = process_read_some(inspection_process(inspection), call->arguments[0], entries,
                                    MIN(count, MAX_WATCHED) * sizeof(*entries));
    AUTO_VEC fd_list fds = {0};
    for (size_t i = 0; i < size / sizeof(*entries); i++) {
        if (entries[i].fd >= 0)
            VEC_PUSH(&fds, entries[i].fd);
    }
    return describe_several(inspection, &fds, count > MAX_WATCHED);
}

const struct finding *descriptors_of_select(struct inspection *inspection,
                                            const struct syscall_state *call)
{
    uint32_t count = MIN((uint32_t)call->arguments[0], MAX_WATCHED);
    unsigned char sets[3][MAX_WATCHED / 8] = {0};
    for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
        process_read_some(inspection_process(inspection), call->arguments[1 + i], sets[i],
                          (count + 7) / 8);
    AUTO_VEC fd_list fds = {0};
    for (uint32_t fd = 0; fd < count; fd++) {
        if ((sets[0][fd / 8] | sets[1][fd / 8] | sets[2][fd / 8]) >> fd % 8 & 1)
            VEC_PUSH(&fds, (int)fd);
    }
    return describe_several(inspection, &fds, (uint32_t)call->arguments[0] > MAX_WATCHED);
}

static int compare_fds(const void *a, const void *b)
{
    return COMPARE(*(const int *)a, *(const int *)b);
}

const struct finding *descriptors_of_epoll(struct inspection *inspection,
                                           const struct syscall_state *call)
{
    AUTO_FREE char *info = read_fdinfo(inspection, (int)call->arguments[0]);
    AUTO_VEC fd_list fds = {0};
    for (const char *field = info; (field = proc_status_field(field, "tfd"));) {
        if (strchr(field, '\n'))
            VEC_PUSH(&fds, (int)strtol(field, NULL, 10));
    }
    VEC_SORT(&fds, compare_fds);
    return describe_several(inspection, &fds, strlen(info) == MAX_FDINFO_BYTES - 1);
}
