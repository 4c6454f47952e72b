/* Rows for devices, regular files, pipes and terminals. */
#pragma once

#include <pty.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <termios.h>

#include "calls/row.h"

#define DIRECTORY_ENTRIES 500

static const struct iovec halves[] = {{buffer, LARGE / 2}, {buffer + LARGE / 2, LARGE / 2}};

static void dev_zero(struct kit *kit)
{
    kit->fd = opened("/dev/zero", O_RDWR);
}

static void dev_urandom(struct kit *kit)
{
    kit->fd = opened("/dev/urandom", O_RDONLY);
}

ROW(read_zero, dev_zero, read(kit->fd, buffer, LARGE), LARGE);
ROW(readv_zero, dev_zero, readv(kit->fd, halves, 2), LARGE);
ROW(read_zero_small, dev_zero, read(kit->fd, buffer, SMALL), SMALL);
ROW(read_urandom, dev_urandom, read(kit->fd, buffer, MEDIUM), MEDIUM);
ROW(getrandom, nothing, getrandom(buffer, MEDIUM, 0), MEDIUM);
ROW(getrandom_small, nothing, getrandom(buffer, SMALL, 0), SMALL);

static void two_files(struct kit *kit)
{
    kit->fd = large_file();
    kit->other_fd = large_file();
}

static int rewound(int fd)
{
    REQUIRE(lseek(fd, 0, SEEK_SET) == 0);
    return fd;
}

ROW(read_file, one_file, read(rewound(kit->fd), buffer, LARGE), LARGE);
ROW(write_file, one_file, write(rewound(kit->fd), buffer, LARGE), LARGE);
ROW(pread_small, one_file, pread(kit->fd, buffer, SMALL, 0), SMALL);
ROW(pwritev_file, one_file, pwritev(kit->fd, halves, 2, 0), LARGE);
ROW(fstat, one_file, fstat(kit->fd, &(struct stat){0}), 0);
ROW(open_and_close, nothing, close(open("/dev/null", O_RDONLY)), 0);
ROW(sendfile, two_files, sendfile(rewound(kit->other_fd), kit->fd, &(off_t){0}, LARGE), LARGE);
ROW(copy_file_range, two_files,
    copy_file_range(kit->fd, &(off_t){0}, kit->other_fd, &(off_t){0}, LARGE, 0), LARGE);

static void memory_file(struct kit *kit)
{
    kit->fd = memfd_create("calls", 0);
    REQUIRE(kit->fd >= 0);
}

ROW(fallocate, memory_file, ftruncate(kit->fd, 0) ?: fallocate(kit->fd, 0, 0, LARGE), 0);
ROW(write_memfd, memory_file, ftruncate(kit->fd, 0) ?: pwrite(kit->fd, buffer, LARGE, 0), LARGE);

/** The descriptors of a process that keeps still are a large directory that needs no cleaning. */
static void large_directory(struct kit *kit)
{
    int sides[2];
    REQUIRE(pipe(sides) == 0);
    pid_t pid = fork();
    REQUIRE(pid >= 0);
    if (!pid) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        closefrom(sides[1] + 1);
        for (int fd = 0; fd < DIRECTORY_ENTRIES; fd++)
            REQUIRE(dup2(sides[1], fd) == fd);
        REQUIRE(write(sides[1], "", 1) == 1);
        for (;;)
            pause();
    }
    char path[32];
    REQUIRE(read(sides[0], path, 1) == 1);
    snprintf(path, sizeof(path), "/proc/%d/fd", pid);
    kit->fd = opened(path, O_RDONLY | O_DIRECTORY);
}

/* With names of up to four bytes an entry takes 24, and "." and ".." are two more. */
ROW(getdents, large_directory, syscall(SYS_getdents64, rewound(kit->fd), buffer, LARGE),
    24 * (DIRECTORY_ENTRIES + 2));

static int contended_fd;

/** On a request, take the lock and keep it for a moment. */
static void hold_lock(int fd)
{
    char byte;
    REQUIRE(read(fd, &byte, 1) == 1 && flock(contended_fd, LOCK_EX) == 0);
    REQUIRE(write(fd, &byte, 1) == 1);
    usleep(200);
    REQUIRE(flock(contended_fd, LOCK_UN) == 0);
}

static void contended_file(struct kit *kit)
{
    int sides[2];
    char path[32];
    memory_file(kit);
    snprintf(path, sizeof(path), "/proc/self/fd/%d", kit->fd);
    contended_fd = opened(path, O_RDWR);
    REQUIRE(socketpair(AF_UNIX, SOCK_STREAM, 0, sides) == 0);
    kit->other_fd = sides[0];
    start_peer(hold_lock, sides[1]);
}

static long wait_for_lock(struct kit *kit)
{
    char byte = 0;
    if (write(kit->other_fd, &byte, 1) != 1 || read(kit->other_fd, &byte, 1) != 1)
        return -1;
    return flock(kit->fd, LOCK_EX) ?: flock(kit->fd, LOCK_UN);
}

static long set_lock(int fd, short type)
{
    return fcntl(fd, F_SETLKW, &(struct flock){.l_type = type});
}

ROW(flock, contended_file, wait_for_lock(kit), 0);
ROW(record_lock, memory_file, set_lock(kit->fd, F_WRLCK) ?: set_lock(kit->fd, F_UNLCK), 0);

static void drained_pipe(struct kit *kit)
{
    int sides[2];
    REQUIRE(pipe(sides) == 0);
    kit->fd = sides[1];
    start_peer(drain, sides[0]);
}

static void fed_pipe(struct kit *kit)
{
    int sides[2];
    REQUIRE(pipe(sides) == 0 && fcntl(sides[0], F_SETPIPE_SZ, 4096) > 0);
    kit->fd = sides[0];
    start_peer(trickle, sides[1]);
}

static void file_and_wide_pipe(struct kit *kit)
{
    static int sides[2];
    two_files(kit);
    REQUIRE(pipe(sides) == 0 && fcntl(sides[0], F_SETPIPE_SZ, 2 * MEDIUM) > 0);
    kit->data = sides;
}

/** The result of the first short splice. The pipe is left empty either way. */
static long splice_through_pipe(struct kit *kit)
{
    const int *sides = kit->data;
    long filled = splice(kit->fd, &(off_t){0}, sides[1], NULL, MEDIUM, 0);
    if (filled <= 0)
        return filled;
    long moved = splice(sides[0], NULL, kit->other_fd, &(off_t){0}, filled, 0);
    if (moved != filled)
        REQUIRE(read(sides[0], buffer, MEDIUM) > 0);
    return moved;
}

ROW(write_pipe, drained_pipe, write(kit->fd, buffer, MEDIUM), MEDIUM);
ROW(writev_pipe, drained_pipe, writev(kit->fd, halves, 1), LARGE / 2);
ROW(write_pipe_small, drained_pipe, write(kit->fd, buffer, SMALL), SMALL);
ROW(read_pipe, fed_pipe, read(kit->fd, buffer, SMALL), SMALL);
ROW(splice, file_and_wide_pipe, splice_through_pipe(kit), MEDIUM);

static void drained_terminal(struct kit *kit)
{
    struct termios modes = {0};
    cfmakeraw(&modes);
    REQUIRE(openpty(&kit->other_fd, &kit->fd, NULL, &modes, NULL) == 0);
    start_peer(drain, kit->other_fd);
}

ROW(write_pty, drained_terminal, write(kit->fd, buffer, 1 << 15), 1 << 15);
ROW(tcdrain, drained_terminal, tcdrain(kit->fd), 0);
