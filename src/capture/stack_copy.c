#include "capture/stack_copy.h"

#include <sys/syscall.h>

#include "util/clock.h"

/* Where a stack's end is unknown, as a coroutine's is, until the tool has seen what it needs. */
#define OPEN_ENDED_BYTES MIB
#define OTHER_STACK_BYTES (32 * KIB)
#define THREAD_BLOCK_ALIGNMENT 64
#define SIGNAL_FRAME_SEARCH_BYTES (256 * KIB)
#define THREAD_BLOCK_BYTES 1536 /* glibc has its robust list head within this */

/*
 * The main thread's stack ends at the program's arguments, and C libraries put the thread block
 * above any other. Neither lies inside a stack, so the nearest one is always far enough.
 */
static size_t bytes_to_copy(const struct watched_thread *thread, const struct snapshot *snapshot,
                            uint64_t sp)
{
    uint64_t arguments = thread->watch->facts.program.stack_start + 2 * sizeof(uint64_t);
    uint64_t to_block = snapshot->thread_pointer - sp;
    /* Go's thread pointer is somewhere in its heap, and may be far above a goroutine's stack. */
    if (to_block > OPEN_ENDED_BYTES && snapshot->thread_pointer % THREAD_BLOCK_ALIGNMENT)
        to_block = UINT64_MAX;
    uint64_t to_end = MIN(arguments - sp, to_block);
    if (thread->stack_limit)
        return MIN(to_end, thread->stack_limit);
    return to_end <= SNAPSHOT_MAX_STACK_BYTES ? to_end : OPEN_ENDED_BYTES;
}

static struct stack_range read_range(const struct watched_thread *thread, uint64_t start,
                                     size_t size, unsigned char *buffer)
{
    struct process through = thread->watch->process;
    through.live_tid = thread->tid;
    return (struct stack_range){start, process_read_some(&through, start, buffer, size), buffer};
}

static void copy_range(const struct watched_thread *thread, struct snapshot *snapshot, uint64_t sp,
                       size_t limit, const struct stack_range *ahead, unsigned char *buffer)
{
    size_t above = MIN(bytes_to_copy(thread, snapshot, sp), limit - arch_thread.red_zone);
    struct stack_range range = {sp - arch_thread.red_zone, above + arch_thread.red_zone, NULL};
    if (ahead && range.size <= ahead->size &&
        range.start - ahead->start <= ahead->size - range.size)
        range.bytes = ahead->bytes + (range.start - ahead->start);
    else
        range = read_range(thread, range.start, range.size, buffer);
    if (!range.size) /* the red zone may not be mapped yet */
        range = read_range(thread, sp, above, buffer);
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
    return read_range(thread, usual->start, usual->end - usual->start, session->ahead_buffer);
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

void stack_copy(struct session *session, struct watched_thread *thread,
                const struct stack_range *ahead, struct snapshot *snapshot)
{
    snapshot->time_ns = clock_now_ns();
    snapshot->range_count = 0;
    copy_range(thread, snapshot, snapshot->registers.value[REGISTER_SP], SNAPSHOT_MAX_STACK_BYTES,
               ahead, session->stack_buffer);
    struct stack_range *first = &snapshot->ranges[0];
    note_usual_span(&thread->usual_span, first);

    struct alternate_stack alternate;
    if (arch_thread.find_alternate_stack(first->bytes, MIN(first->size, SIGNAL_FRAME_SEARCH_BYTES),
                                         first->start, &alternate)) {
        first->size = MIN(first->size, alternate.end - first->start);
        copy_range(thread, snapshot, alternate.interrupted_sp, SNAPSHOT_MAX_STACK_BYTES, NULL,
                   session->stack_buffer + first->size);
        return;
    }
    uint64_t frame = thread->watch->copies_other_stacks ? frame_on_other_stack(snapshot) : 0;
    if (frame)
        copy_range(thread, snapshot, frame, OTHER_STACK_BYTES, NULL,
                   session->stack_buffer + first->size);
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
