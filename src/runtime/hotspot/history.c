#include "runtime/hotspot/history.h"

#include "util/clock.h"

/** Where cycles are not counted, one is assumed this often. */
#define ASSUMED_CYCLE_NS (20 * NS_PER_MS)

/*
 * Code is freed only after it has been replaced, and then found on no stack in a later round of the
 * sweeper or the collector. That takes seconds, unless the code cache is under pressure.
 */
#define CODE_LIFE_NS NS_PER_S
#define PRESSED_CODE_LIFE_NS (20 * NS_PER_MS)

#define MARK_SPACING_NS (20 * NS_PER_MS)
#define COMPARED_STACK_BYTES (256 * KIB)

/** Past the remote's blocks, which would give the same count again. */
static void read_epoch(struct hotspot_history *history)
{
    uint32_t count = 0;
    process_read(history->vm->remote->process, history->count_address, &count, sizeof(count));
    history->now_ns = clock_now_ns();
    uint64_t epoch = UINT64_C(1) + count;
    if (history->count_is_partial)
        epoch += history->now_ns / ASSUMED_CYCLE_NS;
    if (epoch != history->epoch)
        history->epoch_since_ns = history->now_ns;
    history->epoch = epoch;
}

struct error *hotspot_history_start(struct hotspot_history *history, const struct hotspot_vm *vm)
{
    uint64_t heap = hotspot_word(vm, 0, HOTSPOT_HEAP_AT);
    if (!heap)
        return error_new(ERROR_FAILURE, "HotSpot's heap is not set up yet");
    *history = (struct hotspot_history){
        .vm = vm,
        .count_address = heap + vm->fields[HOTSPOT_COLLECTIONS],
        .count_is_partial =
            hotspot_flag(vm, "UseShenandoahGC") || hotspot_flag(vm, "UseConcMarkSweepGC"),
    };
    read_epoch(history);
    /* There has been no collection yet. */
    if (history->epoch == 1)
        history->epoch_since_ns = 0;
    return NULL;
}

void hotspot_history_begin(struct hotspot_history *history, const struct snapshot *snapshot)
{
    read_epoch(history);
    history->snapshot = snapshot;
    history->snapshot_ns = snapshot->time_ns ?: history->now_ns;
    history->has_compared = false;
}

/** A thread that is still in its system call keeps all of its frames alive. */
static bool is_parked(struct hotspot_history *history)
{
    const struct snapshot *snapshot = history->snapshot;
    if (snapshot->is_from_clock || snapshot->syscall.number == SYSCALL_NONE ||
        !snapshot->range_count)
        return false;
    if (!history->has_compared) {
        const struct stack_range *range = &snapshot->ranges[0];
        /* All of it, since the runtime's own frames are alike whichever method called them. */
        AUTO_FREE void *live = mem_resize(NULL, MIN(range->size, COMPARED_STACK_BYTES) + 1, 1);
        history->is_parked =
            range->size <= COMPARED_STACK_BYTES &&
            process_read(history->vm->remote->process, range->start, live, range->size) &&
            memcmp(live, range->bytes, range->size) == 0;
        history->has_compared = true;
    }
    return history->is_parked;
}

bool hotspot_history_is_quiet(struct hotspot_history *history)
{
    if (hotspot_history_was_quiet(history))
        read_epoch(history);
    return hotspot_history_was_quiet(history) || is_parked(history);
}

bool hotspot_history_is_recent(const struct hotspot_history *history)
{
    return clock_now_ns() - history->snapshot_ns <
           (history->has_seen_freed_code ? PRESSED_CODE_LIFE_NS : CODE_LIFE_NS);
}

bool hotspot_history_kept_code(struct hotspot_history *history)
{
    bool has_sweeper = hotspot_has(history->vm, HOTSPOT_NMETHOD_SWEEP_MARK);
    return hotspot_history_is_quiet(history) &&
           (!has_sweeper || hotspot_history_is_recent(history) || is_parked(history));
}

bool hotspot_history_predates(struct hotspot_history *history, int32_t compile_id)
{
    const struct hotspot_mark *last = &history->marks[history->last_mark];
    if (compile_id > last->compile_id) {
        const struct hotspot_mark *before =
            &history->marks[(history->last_mark - 1) % HOTSPOT_HISTORY_MARKS];
        if (last->time_ns - before->time_ns >= MARK_SPACING_NS)
            history->last_mark = (history->last_mark + 1) % HOTSPOT_HISTORY_MARKS;
        history->marks[history->last_mark] = (struct hotspot_mark){history->now_ns, compile_id};
    }
    for (size_t i = 0; i < HOTSPOT_HISTORY_MARKS; i++) {
        const struct hotspot_mark *mark = &history->marks[i];
        if (mark->compile_id >= compile_id && mark->time_ns <= history->snapshot_ns)
            return true;
    }
    return false;
}
