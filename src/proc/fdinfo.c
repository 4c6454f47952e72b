#include "proc/fdinfo.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/epoll.h>

#include "proc/proc_text.h"

#define MAX_LINE 160

/** sscanf() measures all of its text, so it gets one line at a time. */
struct line {
    char text[MAX_LINE];
};

static struct line first_line(const char *text)
{
    struct line line = {""};
    memcpy(line.text, text, MIN(strcspn(text, "\n"), sizeof(line.text) - 1));
    return line;
}

int fdinfo_access_mode(const char *text)
{
    const char *flags = proc_status_field(text, "flags");
    return flags ? (int)(strtoul(flags, NULL, 8) & O_ACCMODE) : -1;
}

void fdinfo_list_epoll(const char *text, polled_fd_list *fds)
{
    for (const char *field = text; (field = proc_status_field(field, "tfd"));) {
        int fd;
        unsigned events;
        if (!strchr(field, '\n') ||
            sscanf(first_line(field).text, "%9d events: %8x", &fd, &events) != 2)
            continue;
        /* An edge-triggered descriptor is registered for writing once and for all. */
        VEC_PUSH(fds, (struct polled_fd){fd, (events & (EPOLLOUT | EPOLLET)) == EPOLLOUT});
    }
}

/** "1: POSIX  ADVISORY  WRITE 4121 08:01:917 0 EOF", or the same with "->" for the number. */
static bool parse_lock(const char *text, struct file_lock *lock_ret)
{
    static const char *const owners[] = {[FILE_LOCK_BY_FLOCK] = "FLOCK",
                                         [FILE_LOCK_BY_PROCESS] = "POSIX",
                                         [FILE_LOCK_BY_DESCRIPTION] = "OFDLCK"};
    char owner[8], type[8], last[24];
    struct file_lock lock = {0};
    if (sscanf(text, "%*s %7s %*s %7s %9d %*x:%*x:%" SCNu64 " %" SCNd64 " %23s", owner, type,
               &lock.pid, &lock.inode, &lock.first, last) != 6)
        return false;
    while (lock.owner < ARRAY_SIZE(owners) && strcmp(owners[lock.owner], owner) != 0)
        lock.owner++;
    lock.is_exclusive = strcmp(type, "WRITE") == 0;
    lock.last = strcmp(last, "EOF") == 0 ? INT64_MAX : strtoll(last, NULL, 10);
    *lock_ret = lock;
    return lock.owner < ARRAY_SIZE(owners);
}

void fdinfo_list_locks(const char *text, file_lock_list *locks)
{
    struct file_lock lock;
    for (const char *field = text; (field = proc_status_field(field, "lock"));) {
        if (parse_lock(first_line(field).text, &lock))
            VEC_PUSH(locks, lock);
    }
}

/* Each lock is followed by its waiters. */
bool file_locks_find_blocker(const char *text, pid_t waiter, uint64_t inode,
                             struct file_lock *lock_ret)
{
    bool has_lock = false;
    for (; *text; text += strspn(text, "\n")) {
        struct line line = first_line(text);
        const char *arrow = strstr(line.text, "->");
        struct file_lock request;
        if (!arrow)
            has_lock = parse_lock(line.text, lock_ret);
        else if (parse_lock(arrow, &request) && request.pid == waiter && request.inode == inode)
            return has_lock;
        text += strcspn(text, "\n");
    }
    return false;
}

bool file_locks_conflict(const struct file_lock *a, const struct file_lock *b)
{
    return (a->owner == FILE_LOCK_BY_FLOCK) == (b->owner == FILE_LOCK_BY_FLOCK) &&
           (a->is_exclusive || b->is_exclusive) && a->first <= b->last && b->first <= a->last;
}
