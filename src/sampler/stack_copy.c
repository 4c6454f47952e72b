#include "sampler/stack_copy.h"

#include "arch/thread.h"
#include "libc/thread.h"
#include "util/clock.h"
#include "util/hash.h"
#include "util/shortage.h"

/* Where a stack's end is unknown, as a coroutine's is, until a plan says what the walks need. */
#define OPEN_ENDED_BYTES MIB
#define OTHER_STACK_BYTES (32 * KIB)
#define SIGNAL_FRAME_SEARCH_BYTES (256 * KIB)
#define FIRST_BUFFER_BYTES (256 * KIB)
#define WARM_BUFFER_BYTES (64 * KIB)

/* One for the first range, one for the second, and one that the plan's pieces share. */
enum {
    PIECES_BUFFER = 2,
    BUFFER_COUNT
};
_Static_assert(PIECES_BUFFER + PLAN_MAX_PIECES <= SNAPSHOT_MAX_RANGES, "each piece needs a range");

struct stack_copier {
    /* The copy in progress. */
    struct stack_source source;
    struct snapshot *snapshot;
    struct stack_range ahead;
    struct chase chase;
    bool followed_frame_pointer; /* to the second range */

    unsigned char ahead_buffer[STACK_AHEAD_BYTES];
    struct range_buffer {
        unsigned char *bytes;
        size_t size;
    } buffers[BUFFER_COUNT];
};

struct stack_copier *stack_copier_new(void)
{
    struct stack_copier *copier = MEM_NEW(struct stack_copier);
    for (size_t i = 0; i < PIECES_BUFFER; i++)
        copier->buffers[i] =
            (struct range_buffer){mem_resize(NULL, FIRST_BUFFER_BYTES, 1), FIRST_BUFFER_BYTES};
    /* Take the page faults now, and not while a thread is stopped. */
    memset(copier->buffers[0].bytes, 1, WARM_BUFFER_BYTES);
    memset(copier->ahead_buffer, 1, sizeof(copier->ahead_buffer));
    return copier;
}

/*
 * The main thread's stack ends at the program's arguments, and C libraries put the thread block
 * above any other. Neither lies inside a stack, so the nearest one is always far enough.
 */
static uint64_t bytes_to_end(const struct stack_source *source, uint64_t thread_pointer,
                             uint64_t sp)
{
    uint64_t arguments = source->main_stack_start + 2 * sizeof(uint64_t);
    uint64_t to_block = thread_pointer - sp;
    /* A runtime that makes its own threads may keep their blocks anywhere in its heap. */
    if (to_block > OPEN_ENDED_BYTES && !libc_may_own_thread(thread_pointer))
        to_block = UINT64_MAX;
    return MIN(arguments - sp, to_block);
}

bool stack_copy_trim(struct stack_source source, struct snapshot *snapshot)
{
    struct stack_range *range = &snapshot->ranges[0];
    uint64_t to_end = bytes_to_end(&source, snapshot->thread_pointer, range->start);
    range->size = MIN(range->size, to_end);
    snapshot->whole_ranges = range->size == to_end;
    return range->size == to_end || to_end > SNAPSHOT_MAX_STACK_BYTES;
}

static size_t bytes_to_copy(struct stack_copier *copier, uint64_t sp)
{
    uint64_t planned_end = chase_stack_end(&copier->chase, sp);
    if (planned_end)
        return planned_end - sp;

    uint64_t to_end = bytes_to_end(&copier->source, copier->snapshot->thread_pointer, sp);
    uint64_t limit = copier->source.plan->stack_limit;
    if (limit)
        return MIN(to_end, limit);
    return to_end <= SNAPSHOT_MAX_STACK_BYTES ? to_end : OPEN_ENDED_BYTES;
}

static struct stack_range read_range(struct process *process, uint64_t start, size_t size,
                                     unsigned char *buffer)
{
    return (struct stack_range){start, process_read_some(process, start, buffer, size), buffer};
}

/** Grow @buffer to @size bytes if memory allows, and return how many of those it has. */
static size_t fit_buffer(struct range_buffer *buffer, size_t size)
{
    if (size <= buffer->size)
        return size;
    size_t grown_size = roundup(size, MIB);
    unsigned char *grown = mem_try_resize(buffer->bytes, buffer->size, grown_size);
    if (grown)
        *buffer = (struct range_buffer){grown, grown_size};
    else
        shortage_note(ENOMEM);
    return MIN(size, buffer->size);
}

static size_t red_zone_of(const struct stack_copier *copier)
{
    return MAX(arch_thread.red_zone, copier->source.plan->bytes_below_sp);
}

/** Add the range of @above bytes from @sp and the red zone below it, for which @buffer has room. */
static void add_range(struct stack_copier *copier, uint64_t sp, size_t above, unsigned char *buffer)
{
    const struct stack_range *ahead = &copier->ahead;
    struct snapshot *snapshot = copier->snapshot;
    struct stack_range range = {sp - red_zone_of(copier), above + red_zone_of(copier), NULL};
    if (range.size <= ahead->size && range.start - ahead->start <= ahead->size - range.size)
        range.bytes = ahead->bytes + (range.start - ahead->start);
    else
        range = read_range(&copier->source.process, range.start, range.size, buffer);
    if (!range.size) /* the red zone may not be mapped yet */
        range = read_range(&copier->source.process, sp, above, buffer);
    bool is_whole =
        range.size && (range.start + range.size < sp + above ||
                       above == bytes_to_end(&copier->source, snapshot->thread_pointer, sp));
    snapshot->whole_ranges |= (uint32_t)is_whole << snapshot->range_count;
    snapshot->ranges[snapshot->range_count++] = range;
}

static void copy_range(struct stack_copier *copier, uint64_t sp, size_t limit)
{
    struct range_buffer *room = &copier->buffers[copier->snapshot->range_count];
    size_t wanted = bytes_to_copy(copier, sp), above = MIN(wanted, limit - red_zone_of(copier));
    above = fit_buffer(room, above + red_zone_of(copier)) - red_zone_of(copier);
    add_range(copier, sp, above, room->bytes);
}

/** Whether a read without a stop, which gives no frame pointer, would lack range @index. */
static bool takes_a_stop(const struct stack_copier *copier, size_t index)
{
    return index == 1 && copier->followed_frame_pointer;
}

/** Whether a range that a read without a stop gives too has all that there is of @piece. */
static bool is_copied(const struct stack_copier *copier, const struct plan_piece *piece)
{
    const struct snapshot *snapshot = copier->snapshot;
    for (size_t i = 0; i < snapshot->range_count; i++) {
        const struct stack_range *range = &snapshot->ranges[i];
        uint64_t offset = piece->start - range->start;
        if (!takes_a_stop(copier, i) && offset < range->size &&
            (snapshot->whole_ranges >> i & 1 || piece->size <= range->size - offset))
            return true;
    }
    return false;
}

/** Together they get as much as one stack. */
static void copy_pieces(struct stack_copier *copier)
{
    const struct capture_plan *plan = copier->source.plan;
    struct snapshot *snapshot = copier->snapshot;
    struct range_buffer *room = &copier->buffers[PIECES_BUFFER];
    size_t wanted = 0, used = 0;
    for (size_t i = 0; i < plan->piece_count; i++)
        wanted += plan->pieces[i].size + red_zone_of(copier);
    size_t size = fit_buffer(room, MIN(wanted, SNAPSHOT_MAX_STACK_BYTES));
    for (size_t i = 0; i < plan->piece_count && size - used > red_zone_of(copier); i++) {
        const struct plan_piece *piece = &plan->pieces[i];
        if (is_copied(copier, piece))
            continue;
        uint64_t to_end = bytes_to_end(&copier->source, snapshot->thread_pointer, piece->start);
        add_range(copier, piece->start,
                  MIN(MIN(piece->size, to_end), size - used - red_zone_of(copier)),
                  room->bytes + used);
        used += snapshot->ranges[snapshot->range_count - 1].size;
    }
}

/** The range grows only to what the thread has used, so reading it maps no new page. */
static void note_usual_range(struct usual_range *usual, const struct stack_range *copied)
{
    uint64_t end = copied->start + copied->size;
    bool is_small = copied->size <= STACK_AHEAD_BYTES;
    usual->is_likely = is_small && usual->end == end;
    if (is_small)
        usual->start = usual->is_likely ? MIN(usual->start, copied->start) : copied->start;
    usual->end = is_small ? end : 0;
}

struct stack_range stack_copy_ahead(struct stack_copier *copier, struct stack_source source)
{
    const struct usual_range *usual = source.usual;
    if (!usual->is_likely)
        return (struct stack_range){0};
    return read_range(&source.process, usual->start, usual->end - usual->start,
                      copier->ahead_buffer);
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
static void copy_second_range(struct stack_copier *copier)
{
    struct snapshot *snapshot = copier->snapshot;
    struct stack_range *first = &snapshot->ranges[0];
    struct alternate_stack alternate;
    if (arch_thread.find_alternate_stack(first->bytes, MIN(first->size, SIGNAL_FRAME_SEARCH_BYTES),
                                         first->start, &alternate)) {
        snapshot->whole_ranges |= first->size >= alternate.end - first->start;
        first->size = MIN(first->size, alternate.end - first->start);
        copy_range(copier, alternate.interrupted_sp, SNAPSHOT_MAX_STACK_BYTES);
        return;
    }
    uint64_t left_sp = chase_left_sp(&copier->chase, snapshot->registers.value[REGISTER_SP]);
    if (left_sp) {
        copy_range(copier, left_sp, SNAPSHOT_MAX_STACK_BYTES);
        return;
    }
    uint64_t frame =
        copier->source.plan->follows_frame_pointer ? frame_on_other_stack(snapshot) : 0;
    if (frame) {
        bool is_planned = chase_stack_end(&copier->chase, frame);
        copy_range(copier, frame, is_planned ? SNAPSHOT_MAX_STACK_BYTES : OTHER_STACK_BYTES);
        copier->followed_frame_pointer = true;
    }
}

static void begin_chase(struct stack_copier *copier)
{
    const struct capture_plan *plan = copier->source.plan;
    const struct snapshot *snapshot = copier->snapshot;
    struct usual_range *usual = copier->source.usual;
    if (plan->read_count && !usual->blocks)
        usual->blocks = MEM_NEW(struct usual_blocks);
    uint64_t base = !plan->base_register ? snapshot->thread_pointer
                    : registers_has(&snapshot->registers, plan->base_register)
                        ? snapshot->registers.value[plan->base_register]
                        : usual->stand_in;
    chase_begin(&copier->chase, plan, &copier->source.process, usual->blocks, base);
    usual->stand_in = chase_address(&copier->chase, plan->base_stand_in) ?: usual->stand_in;
}

void stack_copy(struct stack_copier *copier, struct stack_source source, struct stack_range ahead,
                struct snapshot *snapshot)
{
    copier->source = source;
    copier->snapshot = snapshot;
    copier->ahead = ahead;
    copier->followed_frame_pointer = false;
    begin_chase(copier);
    snapshot->time_ns = clock_now_ns();
    snapshot_drop_memory(snapshot);
    copy_range(copier, snapshot->registers.value[REGISTER_SP], SNAPSHOT_MAX_STACK_BYTES);
    note_usual_range(source.usual, &snapshot->ranges[0]);
    copy_second_range(copier);
    copy_pieces(copier);
    chase_add_extras(&copier->chase, snapshot);
}

void stack_copy_rehearse(struct stack_copier *copier, struct stack_source source,
                         uint64_t thread_pointer)
{
    if (source.plan->list.from && source.usual->blocks) {
        chase_begin(&copier->chase, source.plan, &source.process, source.usual->blocks,
                    thread_pointer);
        chase_add_extras(&copier->chase, &(struct snapshot){0});
    }
    struct stack_range range = stack_copy_ahead(copier, source);
    arch_thread.find_alternate_stack(range.bytes, range.size, range.start,
                                     &(struct alternate_stack){0});
}

uint64_t stack_copy_hash(const struct stack_copier *copier, const struct snapshot *snapshot)
{
    const uint64_t *registers = snapshot->registers.value;
    uint64_t hash = hash_mix(registers[REGISTER_PC], registers[REGISTER_SP]);
    for (size_t i = 0; i < snapshot->range_count; i++) {
        if (!takes_a_stop(copier, i))
            hash = hash_bytes(hash, snapshot->ranges[i].bytes, snapshot->ranges[i].size);
    }
    /* An interpreter comes back to the same native stack from any number of its own. */
    for (uint32_t tag = EXTRA_LIST_NODES; tag <= EXTRA_LIST_OBJECTS; tag++) {
        const struct snapshot_extra *extra = snapshot_find_extra(snapshot, tag);
        if (extra)
            hash = hash_bytes(hash, extra->bytes, extra->size);
    }
    return hash | 1;
}
