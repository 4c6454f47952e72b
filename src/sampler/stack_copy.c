#include "sampler/stack_copy.h"

#include <sys/syscall.h>

#include "sampler/go_stacks.h"
#include "util/clock.h"

/* Where a stack's end is unknown, as a coroutine's is, until the tool has seen what it needs. */
#define OPEN_ENDED_BYTES MIB
#define OTHER_STACK_BYTES (32 * KIB)
/* The frames of Go's entry code lie above the end that it records. */
#define GO_END_SLACK_BYTES 256
#define THREAD_BLOCK_ALIGNMENT 64
#define SIGNAL_FRAME_SEARCH_BYTES (256 * KIB)
#define THREAD_BLOCK_BYTES 1536 /* glibc has its robust list head within this */

/** One stack_copy() in progress. */
struct copier {
    const struct watched_thread *thread;
    struct process process;
    struct snapshot *snapshot;
    struct stack_range ahead;
    struct go_stacks go;
    unsigned char *buffer;
};

/*
 * The main thread's stack ends at the program's arguments, and C libraries put the thread block
 * above any other. Neither lies inside a stack, so the nearest one is always far enough.
 */
static size_t bytes_to_copy(const struct copier *copier, uint64_t sp)
{
    uint64_t go_end = go_stacks_end(&copier->go, sp);
    if (go_end)
        return go_end - sp + GO_END_SLACK_BYTES;

    const struct watched_thread *thread = copier->thread;
    uint64_t arguments = thread->watch->facts.program.stack_start + 2 * sizeof(uint64_t);
    uint64_t thread_pointer = copier->snapshot->thread_pointer, to_block = thread_pointer - sp;
    /* Go's thread pointer is somewhere in its heap, and may be far above a goroutine's stack. */
    if (to_block > OPEN_ENDED_BYTES && thread_pointer % THREAD_BLOCK_ALIGNMENT)
        to_block = UINT64_MAX;
    uint64_t to_end = MIN(arguments - sp, to_block);
    if (thread->stack_limit)
        return MIN(to_end, thread->stack_limit);
    return to_end <= SNAPSHOT_MAX_STACK_BYTES ? to_end : OPEN_ENDED_BYTES;
}

/** The thread itself is alive, whatever has become of the others. */
static struct process seen_through(const struct watched_thread *thread)
{
    struct process process = thread->watch->process;
    process.live_tid = thread->tid;
    return process;
}

static struct stack_range read_range(struct process *process, uint64_t start, size_t size,
                                     unsigned char *buffer)
{
    return (struct stack_range){start, process_read_some(process, start, buffer, size), buffer};
}

static void copy_range(struct copier *copier, uint64_t sp, size_t limit)
{
    const struct stack_range *ahead = &copier->ahead;
    struct snapshot *snapshot = copier->snapshot;
    unsigned char *buffer = copier->buffer + (snapshot->range_count ? snapshot->ranges[0].size : 0);
    size_t above = MIN(bytes_to_copy(copier, sp), limit - arch_thread.red_zone);
    struct stack_range range = {sp - arch_thread.red_zone, above + arch_thread.red_zone, NULL};
    if (range.size <= ahead->size && range.start - ahead->start <= ahead->size - range.size)
        range.bytes = ahead->bytes + (range.start - ahead->start);
    else
        range = read_range(&copier->process, range.start, range.size, buffer);
    if (!range.size) /* the red zone may not be mapped yet */
        range = read_range(&copier->process, sp, above, buffer);
    snapshot->ranges[snapshot->range_count++] = range;
}

/** The span grows only to what the thread has used, so reading it maps no new page. */
static void note_usual_span(struct usual_span *usual, const struct stack_range *copied)
{
    uint64_t end = copied->start + copied->size;
    bool is_small = copied->size <= STACK_AHEAD_BYTES;
    usual->is_likely = is_small && usual->end == end;
    if (is_small)
        usual->start = usual->is_likely ? MIN(usual->start, copied->start) : copied->start;
    usual->end = is_small ? end : 0;
}

struct stack_range stack_copy_ahead(struct session *session, const struct watched_thread *thread)
{
    const struct usual_span *usual = &thread->usual_span;
    if (!usual->is_likely)
        return (struct stack_range){0};
    struct process process = seen_through(thread);
    return read_range(&process, usual->start, usual->end - usual->start, session->ahead_buffer);
}

/** The first frame pointer of the chain that is not in the first range, or 0. */
static uint64_t frame_on_other_stack(const struct snapshot *snapshot)
{
    const struct stack_range *range = &snapshot->ranges[0];
    if (!registers_has(&snapshot->registers, REGISTER_FP) || range->size < sizeof(uint64_t))
        return 0;
    uint64_t frame = snapshot->registers.value[REGISTER_FP];
    for (uint64_t last = 0; frame - range->start <= range->size - sizeof(frame);) {
        if (frame <= last)
            return 0;
        last = frame;
        memcpy(&frame, range->bytes + (last - range->start), sizeof(frame));
    }
    return frame;
}

/** Copy the stack that the thread has switched away from, if there is one. */
static void copy_second_range(struct copier *copier)
{
    struct snapshot *snapshot = copier->snapshot;
    struct stack_range *first = &snapshot->ranges[0];
    const struct watch *watch = copier->thread->watch;
    struct alternate_stack alternate;
    if (arch_thread.find_alternate_stack(first->bytes, MIN(first->size, SIGNAL_FRAME_SEARCH_BYTES),
                                         first->start, &alternate)) {
        first->size = MIN(first->size, alternate.end - first->start);
        copy_range(copier, alternate.interrupted_sp, SNAPSHOT_MAX_STACK_BYTES);
    } else if (copier->go.has_left_user) {
        snapshot->goroutine_sp = copier->go.user.saved_sp;
        snapshot->goroutine_pc = copier->go.user.saved_pc;
        copy_range(copier, snapshot->goroutine_sp, SNAPSHOT_MAX_STACK_BYTES);
    } else if (watch->copies_other_stacks || watch->runs_go) {
        uint64_t frame = frame_on_other_stack(snapshot);
        if (frame)
            copy_range(copier, frame,
                       go_stacks_end(&copier->go, frame) ? SNAPSHOT_MAX_STACK_BYTES
                                                         : OTHER_STACK_BYTES);
    }
}

void stack_copy(struct session *session, struct watched_thread *thread, struct stack_range ahead,
                struct snapshot *snapshot)
{
    struct copier copier = {.thread = thread,
                            .process = seen_through(thread),
                            .snapshot = snapshot,
                            .ahead = ahead,
                            .buffer = session->stack_buffer};
    uint64_t sp = snapshot->registers.value[REGISTER_SP];
    snapshot->time_ns = clock_now_ns();
    snapshot->range_count = 0;
    if (thread->watch->runs_go)
        copier.go = go_stacks_read(&copier.process, snapshot->thread_pointer, sp);
    copy_range(&copier, sp, SNAPSHOT_MAX_STACK_BYTES);
    note_usual_span(&thread->usual_span, &snapshot->ranges[0]);
    copy_second_range(&copier);
}

void stack_copy_rehearse(struct session *session, const struct watched_thread *thread)
{
    struct stack_range range = stack_copy_ahead(session, thread);
    arch_thread.find_alternate_stack(range.bytes, range.size, range.start,
                                     &(struct alternate_stack){0});
}

void stack_copy_find_thread_pointer(struct watched_thread *thread)
{
    uint64_t head = 0;
    size_t head_size;
    if (thread->thread_pointer || thread->watch->called_exec ||
        syscall(SYS_get_robust_list, thread->tid, &head, &head_size) || !head)
        return;
    unsigned char block[THREAD_BLOCK_BYTES];
    uint64_t start = head - sizeof(block);
    if (process_read(&thread->watch->process, start, block, sizeof(block)))
        thread->thread_pointer = arch_thread.find_thread_pointer(block, sizeof(block), start);
}

uint64_t stack_copy_hash(const struct snapshot *snapshot)
{
    const uint64_t *registers = snapshot->registers.value;
    uint64_t hash = hash_mix(registers[REGISTER_PC], registers[REGISTER_SP]);
    for (size_t i = 0; i < snapshot->range_count; i++)
        hash = hash_bytes(hash, snapshot->ranges[i].bytes, snapshot->ranges[i].size);
    return hash | 1;
}
