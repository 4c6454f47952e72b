/* Finds a managed runtime's object for a thread, without walking its list at every read. */
#pragma once

#include "alloc/source.h"
#include "util/hash.h"

/** A list that is longer is taken for damaged. */
#define THREAD_DIRECTORY_LIMIT 65536

/** Set the first two fields; the rest start zeroed. */
struct thread_directory {
    /** Walk the runtime's list, and put each object's address in @objects under its thread id. */
    struct error *(*list)(void *runtime, struct int_map *objects);
    void *runtime;

    struct int_map objects;
    int64_t next_walk_ns;
    bool was_walked;
};

/** Fails until the list has been walked once. With @thorough, the next miss walks it again. */
struct error *thread_directory_prepare(struct thread_directory *directory, bool thorough);

/** The object of @ns_tid as last listed, or 0. The caller checks that it still is that thread's. */
uint64_t thread_directory_find(struct thread_directory *directory, pid_t ns_tid);

/** That check has failed. */
void thread_directory_forget(struct thread_directory *directory, pid_t ns_tid);

void thread_directory_free(struct thread_directory *directory);
