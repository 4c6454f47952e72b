/* The state that CPython keeps for each thread: how to reach it during a stop, and its name. */
#pragma once

#include "runtime/python/objects.h"

struct python_threads {
    struct python_heap heap;
    struct libc_key key; /* under which each thread keeps its state */
    uint64_t active;     /* the dictionary of threading.Thread objects by id, once it is found */
    int64_t next_search_ns;
};

/** Fails until the interpreter has started. */
struct error *python_threads_prepare(struct python_threads *threads);

/** Ask for the thread's state, the GIL and the frames with their code. */
void python_threads_plan(const struct python_threads *threads, struct capture_plan *plan);

/** What such a plan has brought of a thread. */
struct python_thread {
    uint64_t cframe; /* the innermost, where the release has them */
    bool holds_gil;
};

/** False unless @snapshot has the state of its own thread. */
bool python_thread_of(const struct python_threads *threads, const struct snapshot *snapshot,
                      struct python_thread *thread_ret);

/** What the module `threading` calls it, which the caller frees, or NULL. */
char *python_threads_name(struct python_threads *threads, uint64_t thread_pointer);

/** The code object of the innermost frame of a thread that is blocked, or 0. */
uint64_t python_threads_code(const struct python_threads *threads, uint64_t thread_pointer);
