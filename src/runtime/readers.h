/* The frame readers of one program: opens one for each runtime that it has, and asks them in turn.
 */
#pragma once

#include "runtime/table.h"

struct readers;

/** @space and @stream are borrowed. */
struct readers *readers_new(struct address_space *space, struct stream *stream);
void readers_free(struct readers *readers);
DEFINE_CLEANUP(struct readers *, readers_free)

/** Notice new runtimes, and retry those that were not ready. True if another has become so. */
bool readers_update(struct readers *readers, int64_t now_ns);

/** Whether any is ready. Accepts NULL. */
bool readers_are_ready(const struct readers *readers);

/* These are as in `struct frame_reader`, for those that are ready. */
void readers_plan(struct readers *readers, struct capture_plan *plan);
enum step_verdict readers_step(void *opaque, struct frame_step *step);
void readers_interleave(struct readers *readers, const struct snapshot *snapshot,
                        const struct walk *walk, frame_list *frames);
int64_t readers_hold_global_lock(struct readers *readers, const struct snapshot *snapshot);
char *readers_thread_name(struct readers *readers, const struct libc_thread *thread);
void readers_refine_lock(struct readers *readers, const struct lock_waiter *waiter,
                         struct lock *lock);

/** The first runtime of the program in whose locks a deadlock could hide from us, or NULL. */
const struct runtime *readers_hidden_locks(struct readers *readers);

/** Call before each snapshot is walked. */
void readers_begin_snapshot(struct readers *readers);

/** The strings last as long as the readers. */
struct reader_status {
    const struct runtime *runtime;
    const char *version;         /* or NULL */
    const struct error *trouble; /* NULL if it is ready */
    bool has_persisted;          /* the trouble, for longer than a runtime takes to start */
};

/** Fill @statuses with those of all the runtimes, and return how many there are. */
size_t readers_list(const struct readers *readers,
                    struct reader_status statuses[static RUNTIME_MAX_COUNT]);

/** The finding for one that has trouble. It borrows from @status. */
struct finding readers_trouble(const struct reader_status *status);
