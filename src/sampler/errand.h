/*
 * Reading a process's memory waits for its mmap_lock, which a large mprotect() or munmap() holds
 * for many milliseconds. Only the tracing thread can let go of a stopped thread, so where that may
 * happen it has another thread do the reading, and is free to give up.
 */
#pragma once

#include <pthread.h>
#include <semaphore.h>
#include <stdbool.h>

/** A zeroed one has no thread yet. */
struct errand {
    bool is_started;
    int cpu;
    pthread_t thread;
    clockid_t clock;
    sem_t asked, done;
    void (*job)(void *argument);
    void *argument;
};

/** Do what is slow about errand_begin() ahead of it. False if there can be no thread. */
bool errand_prepare(struct errand *errand);

/** Run an empty one, so that the next finds the caches warm. */
void errand_warm_up(struct errand *errand);

/** After errand_prepare(), have job(@argument) run. */
void errand_begin(struct errand *errand, void (*job)(void *argument), void *argument);

/** Wait for as long as the job makes progress. True if it is done; otherwise wait again later. */
bool errand_await(struct errand *errand);
