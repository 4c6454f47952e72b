/*
 * How a runtime gives the frames of its language, from the memory of a live process.
 *
 * Where each call has a frame on the machine's stack, as under a JIT compiler, the reader takes
 * part in the walk through `step`. Where an interpreter keeps its calls elsewhere, the reader has
 * them copied with the stack through `plan`, and puts them in their places through `interleave`.
 *
 * The thread has run on since its snapshot, so code may have been freed and objects moved. A
 * reader names a frame at once, checks what it has cached before it trusts it, and gives
 * frame_names_unknown() where it is not sure.
 */
#pragma once

#include "libc/locks.h"
#include "libc/thread.h"
#include "modules/address_space.h"
#include "runtime/frame_names.h"
#include "runtime/remote.h"
#include "sample/plan.h"
#include "sample/stream.h"
#include "unwind/unwinder.h"

/** Lasts as long as the reader. remote_begin() has been called before each callback. */
struct reader_context {
    struct address_space *space;
    struct loaded_module module; /* that the runtime is in */
    struct remote *remote;
    struct frame_names names;
    struct stream *stream; /* for stream_note() */
    char version[32];      /* such as "3.11" or "21"; for `prepare` to fill in, if it can */
};

/** A thread that is blocked on a futex. */
struct lock_waiter {
    struct libc_thread thread;
    pid_t tid;        /* as we see it */
    bool is_thorough; /* a verdict rests on the answer, so that may take some time */
};

struct frame_reader {
    enum language language;
    const char *gives; /* for `check`, as in "functions, files and lines" */

    /** On a machine for which there is no reader: what users get instead. It then has no callbacks.
     */
    const char *fallback;

    /** Reads nothing yet. The result is passed to the others, and `close` frees it. */
    void *(*open)(struct reader_context *context);
    void (*close)(void *reader);

    /**
     * Learn the runtime's layout. After an error, which users get to see, it is tried again now and
     * then, since the runtime may be starting. Nothing below is called until it has succeeded.
     */
    struct error *(*prepare)(void *reader);

    /* Each of the rest may be left out. */

    /** Add what has to be copied while a thread is stopped. */
    void (*plan)(void *reader, struct capture_plan *plan);

    /** Is offered each frame of each walk, native ones too, so it must pass over those quickly. */
    enum step_verdict (*step)(void *reader, struct frame_step *step);

    /** Add frames of the kind FRAME_RUNTIME to @frames, which are those of @walk to begin with. */
    void (*interleave)(void *reader, const struct snapshot *snapshot, const struct walk *walk,
                       frame_list *frames);

    /** Whether the thread of @snapshot held the interpreter's lock: 1, 0 or PROFILE_UNKNOWN. */
    int64_t (*holds_global_lock)(void *reader, const struct snapshot *snapshot);

    /** The whole name of @thread, which the caller frees, or NULL. Is called for every thread. */
    char *(*thread_name)(void *reader, const struct libc_thread *thread);

    /**
     * @lock is what the C library makes of the futex that @waiter is blocked on. If it waits for
     * one of the runtime's own locks, make @lock a LOCK_RUNTIME and fill it in. Its address must
     * tell it from others, its strings last as long as the reader, and it has a timeout only if the
     * program gives up then. The process runs on meanwhile, and is asked about many times.
     */
    void (*refine_lock)(void *reader, const struct lock_waiter *waiter, struct lock *lock);

    /**
     * For a runtime whose locks are hidden: whether `refine_lock` sees them all in this process,
     * and did so in the thorough readings that have just been made.
     */
    bool (*sees_locks)(void *reader);
};

/** The address in the process of what the runtime's binary defines as @name, or 0. */
static inline uint64_t reader_symbol(const struct reader_context *context, const char *name)
{
    struct image_symbol symbol;
    return image_find_symbol(context->module.module->image, name, &symbol)
               ? context->module.bias + symbol.address
               : 0;
}
