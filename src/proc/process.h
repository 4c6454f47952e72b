/*
 * proc/ reads a live process through /proc, and nothing in it stops one. This is the handle on a
 * process and its memory, and proc_text.h parses its small files. The others each answer one
 * question: what it has mapped, who its children are, what its cgroup does to it, why we may not.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "proc/proc_text.h"
#include "util/error.h"
#include "util/vec.h"

struct process {
    pid_t pid;
    int dir_fd;     /* /proc/PID, which never comes to mean another process with the same pid */
    pid_t live_tid; /* the thread to go through for memory and files: the main one may be gone */
    bool retired;   /* it no longer runs the program that we know, so memory and entries fail */
};

typedef VEC(pid_t) pid_list;

/** Fails with ERROR_NO_PROCESS if there is none. */
struct error *process_open(pid_t pid, struct process *process_ret);
void process_close(struct process *process);

/**
 * Open @name ("maps", "exe", "root", "fd/3", "map_files/...") in the /proc directory of a thread
 * that is still alive. Adds O_CLOEXEC. Returns the descriptor, or -1 with errno set.
 */
int process_open_entry(struct process *process, const char *name, int flags);

/** Where the link @name in that directory leads, which the caller frees, or NULL. */
char *process_read_link(struct process *process, const char *name);

/** Read the start of /proc/PID/task/@tid/@name and terminate it. Returns the length, or -1. */
ssize_t process_read_thread_file(const struct process *process, pid_t tid, const char *name,
                                 char *buffer, size_t size);

/** Copy memory up to the first unreadable page, and return how many bytes that was. */
size_t process_read_some(struct process *process, uint64_t address, void *buffer, size_t size);

#define PROCESS_MAX_PIECES 1024

/** Likewise for @size bytes at each of @count @addresses in turn, with one system call. */
size_t process_read_pieces(struct process *process, const uint64_t *addresses, size_t count,
                           size_t size, void *buffer);

/** Copy exactly @size bytes of memory. */
static inline bool process_read(struct process *process, uint64_t address, void *buffer,
                                size_t size)
{
    return process_read_some(process, address, buffer, size) == size;
}

/** Replace the contents of @tids with the process's threads. False if the process is gone. */
bool process_list_threads(const struct process *process, pid_list *tids);

/** Append the numbers among the names in the directory @path, relative to @dir_fd, to @pids. */
bool process_list_directory(int dir_fd, const char *path, pid_list *pids);

/** The id of thread @tid in its own pid namespace, or -1. The process's is that of its pid. */
pid_t process_ns_tid(const struct process *process, pid_t tid);

/** How often thread @tid has been on a core, or -1 if it is gone. */
int64_t process_count_runs(const struct process *process, pid_t tid);

/** Read and parse the `stat` file at @path, relative to @dir_fd. */
bool process_read_stat_at(int dir_fd, const char *path, struct proc_stat *stat_ret);

/** Likewise for that of whichever process has @pid now. */
bool process_read_stat_of(pid_t pid, struct proc_stat *stat_ret);

/** Read and parse the `stat` file of thread @tid. */
bool process_read_stat(const struct process *process, pid_t tid, struct proc_stat *stat_ret);

/** Set `live_tid` to a thread that still has the memory. False, with ESRCH, if none has. */
bool process_find_live_thread(struct process *process);

struct process_residence {
    int64_t rss_bytes;
    int64_t shared_bytes; /* the part of it that is files or shared memory */
};

/** Its resident memory; zeroed once it has exited. */
struct process_residence process_residence(struct process *process);

/** The time since boot, in the unit of proc_stat.start_ticks. */
uint64_t process_now_ticks(void);
