/*
 * Who waits for whom, across processes. A thread depends on all the threads that could end its
 * wait: the holder of a mutex, but every thread of the processes that have a file lock, that have
 * the other end of a pipe or that are awaited as children.
 */
#pragma once

#include "inspect/scene.h"

struct waiter {
    struct inspection *inspection;
    size_t position; /* among its threads */
};

typedef VEC(struct waiter) waiter_list;

static inline struct inspection_thread *waiter_thread(struct waiter waiter)
{
    return &waiter.inspection->threads.items[waiter.position];
}

enum dependence {
    DEPENDS_ON_NOBODY, /* that we can name, or the wait ends by itself */
    DEPENDS_ON_LOCK,   /* or on the end of a thread */
    DEPENDS_ON_FILE_LOCK,
    DEPENDS_ON_READER,
    DEPENDS_ON_WRITER,
    DEPENDS_ON_CHILD,
};

/** The kind of wait of @waiter, which takes no look at another process. */
enum dependence wait_graph_dependence(struct waiter waiter);

/**
 * Append the threads that @waiter depends on now, the most likely first. False if there may be
 * others, or if one of them does not wait for anybody.
 */
bool wait_graph_list_awaited(struct scene *scene, struct waiter waiter, waiter_list *awaited);

/** The main thread of the first child of the process of @waiter. */
bool wait_graph_first_child(struct scene *scene, struct waiter waiter, struct waiter *child_ret);

/** Whether the process of @waiter handles SIGALRM, by which flock(1) and others end a wait. */
bool wait_graph_may_time_out(struct waiter waiter);
