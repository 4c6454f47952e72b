#include <fcntl.h>
#include <sys/mman.h>

#include "proc/fdinfo.h"
#include "proc/open_files.h"
#include "unit.h"
#include "util/cleanup.h"
#include "util/random.h"

#define HEAD "pos:\t0\nflags:\t0100001\nmnt_id:\t25\n"

START_TEST(a_descriptor_tells_its_mode_and_its_locks)
{
    const char *text = HEAD "lock:\t1: FLOCK  ADVISORY  WRITE 0 08:01:917 0 EOF\n"
                            "lock:\t2: LEASE  ACTIVE    READ 7 08:01:917 0 EOF\n"
                            "lock:\t3: OFDLCK ADVISORY  READ -1 08:01:917 10 19\n";
    AUTO_VEC file_lock_list locks = {0};
    fdinfo_list_locks(text, &locks);
    ck_assert_int_eq(fdinfo_access_mode(text), O_WRONLY);
    ck_assert_int_eq(fdinfo_access_mode(""), -1);
    ck_assert_uint_eq(locks.count, 2);
    ck_assert(locks.items[0].is_exclusive && locks.items[0].last == INT64_MAX);
    ck_assert_int_eq(locks.items[1].owner, FILE_LOCK_BY_DESCRIPTION);
    ck_assert(!locks.items[1].is_exclusive && locks.items[1].first == 10);
}

START_TEST(only_a_level_triggered_descriptor_waits_to_write)
{
    AUTO_VEC polled_fd_list fds = {0};
    fdinfo_list_epoll(HEAD "tfd:        5 events:       1c data: 0  pos:0 ino:1 sdev:8\n"
                           "tfd:       12 events: 8000201d data: 0  pos:0 ino:2 sdev:8\n"
                           "tfd:       13 events:       1",
                      &fds);
    ck_assert_uint_eq(fds.count, 2);
    ck_assert(fds.items[0].fd == 5 && fds.items[0].wants_to_write);
    ck_assert(fds.items[1].fd == 12 && !fds.items[1].wants_to_write);
}

START_TEST(a_waiter_is_queued_behind_the_lock_above_it)
{
    const char *table = "1: POSIX  ADVISORY  WRITE 40 08:01:5 0 EOF\n"
                        "1: -> POSIX  ADVISORY  WRITE 41 08:01:5 0 EOF\n"
                        "2: FLOCK  ADVISORY  WRITE 50 08:01:6 0 EOF\n"
                        "2: -> FLOCK  ADVISORY  WRITE 51 08:01:6 0 EOF\n"
                        "2:  -> FLOCK  ADVISORY  WRITE 41 08:01:6 0 EOF\n";
    struct file_lock lock;
    ck_assert(file_locks_find_blocker(table, 41, 6, &lock) && lock.pid == 50);
    ck_assert(file_locks_find_blocker(table, 41, 5, &lock) && lock.pid == 40);
    ck_assert(!file_locks_find_blocker(table, 40, 5, &lock));
}

static struct flock random_range(uint64_t *seed)
{
    return (struct flock){random_below(seed, 2) ? F_WRLCK : F_RDLCK, SEEK_SET,
                          (off_t)random_below(seed, 8), (off_t)random_below(seed, 4), 0};
}

static struct file_lock take(int fd, struct flock range, bool *is_taken_ret)
{
    *is_taken_ret = fcntl(fd, F_OFD_SETLK, &range) == 0;
    return (struct file_lock){FILE_LOCK_BY_DESCRIPTION, range.l_type == F_WRLCK, range.l_start,
                              .last = range.l_len ? range.l_start + range.l_len - 1 : INT64_MAX};
}

START_TEST(conflicts_are_those_that_the_kernel_sees)
{
    AUTO_CLOSE int file = memfd_create("locks", 0);
    AUTO_FREE char *path = mem_printf("/proc/self/fd/%d", file);
    for (uint64_t round = 0, seed = 1; round < 2000; round++) {
        AUTO_CLOSE int holder = open(path, O_RDWR);
        AUTO_CLOSE int waiter = open(path, O_RDWR);
        bool is_taken;
        take(holder, random_range(&seed), &is_taken);
        struct file_lock request = take(waiter, random_range(&seed), &is_taken);
        AUTO_FREE char *info = open_file_read_info((struct open_file){getpid(), holder});
        AUTO_VEC file_lock_list held = {0};
        fdinfo_list_locks(info, &held);
        ck_assert_uint_eq(held.count, 1);
        ck_assert_int_eq(file_locks_conflict(held.items, &request), !is_taken);
    }
}

UNIT_MAIN("fdinfo", a_descriptor_tells_its_mode_and_its_locks,
          only_a_level_triggered_descriptor_waits_to_write,
          a_waiter_is_queued_behind_the_lock_above_it, conflicts_are_those_that_the_kernel_sees)
