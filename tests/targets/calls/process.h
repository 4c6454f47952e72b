/* Rows for memory and child processes. */
#pragma once

#include <sched.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "calls/row.h"

/** Map fresh memory, apply @advice unless it is 0, and return how many bytes of it are present. */
static long populate(int flags, int advice)
{
    unsigned char present[LARGE / 4096];
    long page = getpagesize(), result = 0;
    void *start =
        mmap(NULL, LARGE, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    if (start == MAP_FAILED)
        return -1;
    if ((advice && madvise(start, LARGE, advice)) || mincore(start, LARGE, present))
        result = -1;
    for (long i = 0; result >= 0 && i < LARGE / page; i++)
        result += (present[i] & 1) * page;
    munmap(start, LARGE);
    return result;
}

static void mapping(struct kit *kit)
{
    kit->data = mmap(NULL, LARGE, PROT_READ | PROT_WRITE,
                     MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    REQUIRE(kit->data != MAP_FAILED);
}

static long protect_and_unprotect(void *start)
{
    return mprotect(start, LARGE, PROT_READ) ?: mprotect(start, LARGE, PROT_READ | PROT_WRITE);
}

ROW(mmap_populate, nothing, populate(MAP_POPULATE, 0), LARGE);
ROW(madvise_populate, nothing, populate(0, MADV_POPULATE_WRITE), LARGE);
ROW(madvise_dontneed, mapping, madvise(memset(kit->data, 1, MEDIUM), LARGE, MADV_DONTNEED), 0);
ROW(mprotect, mapping, protect_and_unprotect(kit->data), 0);

static long exit_status_of(pid_t pid)
{
    int status;
    if (pid < 0 || waitpid(pid, &status, 0) != pid)
        return -1;
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}

static long fork_and_wait(void)
{
    pid_t pid = fork();
    if (!pid)
        _exit(7);
    return exit_status_of(pid);
}

static long spawn_and_wait(void)
{
    pid_t pid;
    char *const command[] = {"true", NULL};
    return as_system_call(posix_spawnp(&pid, command[0], NULL, NULL, command, environ))
               ?: exit_status_of(pid);
}

ROW(fork_and_wait, nothing, fork_and_wait(), 7);
ROW(spawn_and_wait, nothing, spawn_and_wait(), 0);
ROW(sched_getaffinity, nothing, sched_getaffinity(0, sizeof(cpu_set_t), &(cpu_set_t){0}), 0);
