#include "proc/open_files.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <sys/stat.h>

#include "proc/fdinfo.h"
#include "util/clock.h"
#include "util/file.h"
#include "util/text.h"

#define LONGEST_READING_NS (300 * NS_PER_MS) /* of CPU time */
#define FILES_PER_CHECK 256
#define SHORTEST_LIFE_NS (100 * NS_PER_MS)
#define LIFE_PER_COST 100 /* so that reading again and again takes a hundredth of a core */
#define UNLOCKED_NS_PER_SHARER (100 * NS_PER_US) /* ten times what it costs to ask one */
#define MODE_UNREAD (-2)
#define MAX_INFO_BYTES (32 * MIB)

struct open_files_entry {
    struct open_file file;
    uint32_t previous; /* of the same name, or HASH_NONE */
    uint32_t earlier;  /* how many there are of those */
    int access_mode;
    int64_t unlocked_ns; /* when it was last seen without a lock */
};

struct path {
    char text[64];
};

static struct path path_of(const char *directory, struct open_file file)
{
    struct path path;
    snprintf(path.text, sizeof(path.text), "/proc/%d/%s/%d", file.pid, directory, file.fd);
    return path;
}

static uint64_t hash_name(const char *link)
{
    const char *name = text_base_name(link);
    return hash_bytes(0, name, strlen(name));
}

static pid_t parent_of(pid_t pid)
{
    struct proc_stat stat;
    bool is_alive = process_read_stat_of(pid, &stat) && stat.state != 'Z';
    return is_alive ? stat.parent : 0;
}

/** False if the link may not be read. */
static bool add_descriptor(struct open_files *files, int dir_fd, struct open_file file)
{
    char name[16], link[PATH_MAX];
    snprintf(name, sizeof(name), "%d", file.fd);
    ssize_t length = readlinkat(dir_fd, name, link, sizeof(link) - 1);
    if (length < 0)
        return errno != EACCES;
    link[length] = '\0';
    uint64_t key = hash_name(link), previous = HASH_NONE;
    int_map_get(&files->last_by_name, key, &previous);
    int_map_put(&files->last_by_name, key, files->entries.count);
    uint32_t earlier = previous == HASH_NONE ? 0 : files->entries.items[previous].earlier + 1;
    VEC_PUSH(&files->entries, (struct open_files_entry){file, previous, earlier, MODE_UNREAD, 0});
    return true;
}

static bool add_process(struct open_files *files, pid_t pid, int64_t deadline_ns)
{
    char path[32];
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    AUTO_CLOSE int dir_fd = file_open(AT_FDCWD, path, O_RDONLY | O_DIRECTORY);
    AUTO_VEC pid_list fds = {0};
    if (dir_fd < 0 || !process_list_directory(dir_fd, ".", &fds))
        return false;
    VEC_FOREACH (fd, &fds) {
        files->is_cut |= files->entries.count % FILES_PER_CHECK == 0 &&
                         clock_read_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns;
        if (files->is_cut || !add_descriptor(files, dir_fd, (struct open_file){pid, *fd}))
            return false;
    }
    return true;
}

static void read_all(struct open_files *files)
{
    open_files_free(files);
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    AUTO_VEC pid_list pids = {0};
    files->is_cut = !process_list_directory(AT_FDCWD, "/proc", &pids);
    for (size_t i = 0; i < pids.count && !files->is_cut; i++) {
        if (!add_process(files, pids.items[i], start_ns + LONGEST_READING_NS))
            int_map_put(&files->with_closed_child, parent_of(pids.items[i]), 0);
    }
    int64_t cost_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns;
    files->expires_ns = clock_now_ns() + MAX(cost_ns * LIFE_PER_COST, SHORTEST_LIFE_NS);
}

/** Hundreds may queue for one file or pipe, and each of them asks about all the others. */
static bool has_use(struct open_files_entry *entry, enum open_file_use use, int64_t stale_ns)
{
    if (use == OPEN_FOR_ANYTHING || (use == OPEN_WITH_LOCK && entry->unlocked_ns > stale_ns))
        return use == OPEN_FOR_ANYTHING;
    if (use == OPEN_WITH_LOCK || entry->access_mode == MODE_UNREAD) {
        AUTO_FREE char *info = open_file_read_info(entry->file);
        entry->access_mode = fdinfo_access_mode(info ?: "");
        entry->unlocked_ns = info && proc_status_field(info, "lock") ? 0 : clock_now_ns();
    }
    if (use == OPEN_WITH_LOCK)
        return !entry->unlocked_ns;
    return entry->access_mode == O_RDWR ||
           entry->access_mode == (use == OPEN_FOR_READING ? O_RDONLY : O_WRONLY);
}

void open_files_find(struct open_files *files, const char *link, enum open_file_use use,
                     open_file_list *found)
{
    if (clock_now_ns() >= files->expires_ns)
        read_all(files);
    uint64_t position;
    if (!int_map_get(&files->last_by_name, hash_name(link), &position))
        return;
    int64_t stale_ns =
        MAX(clock_now_ns() - files->entries.items[position].earlier * UNLOCKED_NS_PER_SHARER, 0);
    for (; position != HASH_NONE; position = files->entries.items[position].previous) {
        struct open_files_entry *entry = &files->entries.items[position];
        /* We and our sampler inherit descriptors from a shell, and never use them. */
        if (has_use(entry, use, stale_ns) && entry->file.pid != getpid() &&
            parent_of(entry->file.pid) != getpid())
            VEC_PUSH(found, entry->file);
    }
}

bool open_files_may_miss(const struct open_files *files, pid_t pid)
{
    uint64_t unused;
    return files->is_cut || int_map_get(&files->with_closed_child, pid, &unused);
}

void open_files_free(struct open_files *files)
{
    VEC_FREE(&files->entries);
    int_map_free(&files->last_by_name);
    int_map_free(&files->with_closed_child);
    *files = (struct open_files){0};
}

char *open_file_read_info(struct open_file file)
{
    return file_read_at(AT_FDCWD, path_of("fdinfo", file).text, MAX_INFO_BYTES, NULL);
}

static bool identify(struct open_file file, struct statx *identity_ret)
{
    return !statx(AT_FDCWD, path_of("fd", file).text, AT_STATX_DONT_SYNC, STATX_INO | STATX_TYPE,
                  identity_ret);
}

bool open_file_is_same(struct open_file a, struct open_file b)
{
    struct statx left, right;
    return identify(a, &left) && identify(b, &right) && left.stx_ino == right.stx_ino &&
           left.stx_dev_major == right.stx_dev_major && left.stx_dev_minor == right.stx_dev_minor;
}

bool open_file_is_pipe(struct open_file file)
{
    struct statx identity;
    return identify(file, &identity) && S_ISFIFO(identity.stx_mode);
}
