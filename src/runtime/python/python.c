/*
 * CPython. The machine's stack shows only its evaluator, one call of which runs one Python frame
 * or, from 3.11, several. The frames are a list in the heap, which begins in the thread's state and
 * changes within microseconds, so it is copied during the stop (threads.h). Each frame points to a
 * code object with its names and lines (codes.h). A record inside each native frame of the
 * evaluator tells which frames are its own (interleave.h).
 *
 * A blocked thread may wait for the GIL (gil.h) or for a lock of the program's (locks.h).
 */
#include "runtime/python/gil.h"
#include "runtime/python/interleave.h"
#include "runtime/python/locks.h"
#include "runtime/python/threads.h"
#include "runtime/runtime.h"

struct python_reader {
    struct reader_context *context;
    struct python_layout layout;
    struct python_threads threads;
    struct python_stacks stacks;
    struct python_locks locks;
};

static void *open_reader(struct reader_context *context)
{
    struct python_reader *reader = MEM_NEW(struct python_reader);
    reader->context = context;
    reader->threads.heap = (struct python_heap){context->remote, &reader->layout};
    reader->stacks.codes = (struct python_codes){reader->threads.heap, .names = &context->names};
    reader->stacks.threads = &reader->threads;
    reader->stacks.evaluator.context = context;
    reader->locks.threads = &reader->threads;
    return reader;
}

static void close_reader(void *opaque)
{
    struct python_reader *reader = opaque;
    python_stacks_free(&reader->stacks);
    python_locks_free(&reader->locks);
    free(reader);
}

static struct error *prepare(void *opaque)
{
    struct python_reader *reader = opaque;
    TRY(python_layout_read(reader->context, &reader->layout));
    return python_threads_prepare(&reader->threads);
}

static void add_to_plan(void *opaque, struct capture_plan *plan)
{
    struct python_reader *reader = opaque;
    python_threads_plan(&reader->threads, plan);
}

static void interleave(void *opaque, const struct snapshot *snapshot, const struct walk *walk,
                       frame_list *frames)
{
    struct python_reader *reader = opaque;
    python_stacks_interleave(&reader->stacks, snapshot, walk, frames);
}

static int64_t holds_global_lock(void *opaque, const struct snapshot *snapshot)
{
    struct python_reader *reader = opaque;
    struct python_thread thread;
    return python_thread_of(&reader->threads, snapshot, &thread) ? thread.holds_gil
                                                                 : PROFILE_UNKNOWN;
}

static char *thread_name(void *opaque, const struct libc_thread *thread)
{
    struct python_reader *reader = opaque;
    return python_threads_name(&reader->threads, thread->thread_pointer);
}

static void refine_lock(void *opaque, const struct lock_waiter *waiter, struct lock *lock)
{
    struct python_reader *reader = opaque;
    if (!python_gil_refine(&reader->threads, &waiter->thread, lock))
        python_locks_refine(&reader->locks, waiter, lock);
}

static bool is_in(struct image *image)
{
    return image_exports(image, "Py_Initialize");
}

static char *map_fix(pid_t pid)
{
    (void)pid;
    return mem_strdup("start Python with -X perf");
}

const struct runtime python_runtime = {
    .name = "Python",
    .is_in = is_in,
    .reader =
        &(const struct frame_reader){
            .language = LANGUAGE_PYTHON,
            .gives = "functions, files and lines",
            .open = open_reader,
            .close = close_reader,
            .prepare = prepare,
            .plan = add_to_plan,
            .interleave = interleave,
            .holds_global_lock = holds_global_lock,
            .thread_name = thread_name,
            .refine_lock = refine_lock,
        },
    .uses_malloc = true,
    .jit = &(const struct runtime_jit){.map_fix = map_fix},
    .locks.are_semaphores = true,
};
