#include "runtime/python/interleave.h"

#define OWNED_BY_EVALUATOR 3 /* or more: an entry frame, which lies on the machine's stack */

/** The frames that one call of the evaluator runs. */
struct python_run {
    size_t end;      /* in `locations`; they begin where those of the run before end */
    uint64_t anchor; /* an address in that call's native frame, or 0 */
};

void python_stacks_free(struct python_stacks *stacks)
{
    python_codes_free(&stacks->codes);
    python_evaluator_free(&stacks->evaluator);
    VEC_FREE(&stacks->locations);
    VEC_FREE(&stacks->runs);
    VEC_FREE(&stacks->native);
}

static void end_run(struct python_stacks *stacks, uint64_t anchor)
{
    VEC_PUSH(&stacks->runs, (struct python_run){stacks->locations.count, anchor});
}

/** From 3.13, a call of a class leaves a frame whose code is a constant of the binary. */
static bool is_shim(const struct python_stacks *stacks, const struct python_frame *frame)
{
    const struct loaded_module *module = &stacks->evaluator.context->module;
    return stacks->codes.heap.layout->minor >= 13 && frame->code >= module->start &&
           frame->code < module->end;
}

static void add_frame(struct python_stacks *stacks, const struct snapshot *snapshot,
                      const struct python_frame *frame, uint64_t *cframe)
{
    const struct python_layout *layout = stacks->codes.heap.layout;
    /* In 3.11 this byte is 1 for the outermost frame of a run. */
    uint8_t owner = frame->flags >> layout->owner % sizeof(uint64_t) * 8;
    if (layout->minor >= 12 && owner >= OWNED_BY_EVALUATOR) {
        end_run(stacks, frame->address);
        return;
    }
    if (!is_shim(stacks, frame))
        VEC_PUSH(&stacks->locations, python_codes_locate(&stacks->codes, frame));
    if (layout->minor < 11 || (layout->minor == 11 && owner)) {
        end_run(stacks, *cframe);
        if (!snapshot_read(snapshot, *cframe + layout->previous_cframe, cframe, sizeof(*cframe)))
            *cframe = 0;
    }
}

/** False if the frames are not known. */
static bool list_runs(struct python_stacks *stacks, const struct snapshot *snapshot)
{
    const struct snapshot_extra *list = snapshot_find_extra(snapshot, EXTRA_LIST_NODES);
    struct python_thread thread;
    if (!list || !python_thread_of(stacks->threads, snapshot, &thread))
        return false;
    python_codes_begin(&stacks->codes, snapshot);
    struct python_frame frame = {0};
    for (size_t at = 0; at + sizeof(frame) <= list->size; at += sizeof(frame)) {
        memcpy(&frame, list->bytes + at, sizeof(frame));
        add_frame(stacks, snapshot, &frame, &thread.cframe);
    }
    if (frame.back)
        VEC_PUSH(&stacks->locations, frame_names_unknown(stacks->codes.names));
    size_t in_runs = stacks->runs.count ? stacks->runs.items[stacks->runs.count - 1].end : 0;
    if (stacks->locations.count > in_runs)
        end_run(stacks, thread.cframe);
    return true;
}

/** Before 3.10 nothing on the stack marks a call of the evaluator, so they pair off in order. */
static void pair_with_evaluators(struct python_stacks *stacks, const struct walk *walk)
{
    size_t count = 0, next = 0;
    VEC_FOREACH (frame, &stacks->native)
        count += python_evaluator_has(&stacks->evaluator, frame);
    /* The innermost has yet to link its frame, or has unlinked it. */
    bool skips_one = walk->end == WALK_COMPLETE && count == stacks->runs.count + 1;
    VEC_FOREACH (frame, &stacks->native) {
        if (next == stacks->runs.count || !python_evaluator_has(&stacks->evaluator, frame))
            continue;
        if (!skips_one)
            stacks->runs.items[next++].anchor = frame->sp;
        skips_one = false;
    }
}

static void put(frame_list *frames, uint32_t location)
{
    VEC_PUSH(frames, (struct frame){.location = location, .kind = FRAME_RUNTIME});
}

static void put_run(const struct python_stacks *stacks, size_t index, frame_list *frames)
{
    size_t first = index ? stacks->runs.items[index - 1].end : 0;
    for (size_t i = first; i < stacks->runs.items[index].end; i++)
        put(frames, stacks->locations.items[i]);
}

void python_stacks_interleave(struct python_stacks *stacks, const struct snapshot *snapshot,
                              const struct walk *walk, frame_list *frames)
{
    stacks->locations.count = stacks->runs.count = stacks->native.count = 0;
    VEC_APPEND(&stacks->native, frames->items, frames->count);
    frames->count = 0;
    bool is_known = list_runs(stacks, snapshot);
    if (stacks->codes.heap.layout->minor < 10)
        pair_with_evaluators(stacks, walk);

    size_t next = 0;
    bool has_run = false;
    const struct frame *end = stacks->native.items + stacks->native.count;
    VEC_FOREACH (frame, &stacks->native) {
        /* Under -X perf each call of the evaluator comes from a stub that a perf map names. */
        if (has_run && frame->kind == FRAME_JIT) {
            put(frames, frame_names_machinery(stacks->codes.names, "[perf stub]"));
            has_run = false;
            continue;
        }
        uint64_t size = frame + 1 < end && frame[1].sp > frame->sp ? frame[1].sp - frame->sp : 0;
        for (has_run = false;
             next < stacks->runs.count && stacks->runs.items[next].anchor - frame->sp < size;
             has_run = true)
            put_run(stacks, next++, frames);
        bool may_be_between = is_known && frame == stacks->native.items;
        bool has_stub = frame + 1 < end && frame[1].kind == FRAME_JIT;
        if (!has_run && !may_be_between && !has_stub &&
            python_evaluator_has(&stacks->evaluator, frame))
            put(frames, frame_names_unknown(stacks->codes.names));
        VEC_PUSH(frames, *frame);
    }
    /* The walk was cut, but what Python says of the callers holds all the same. */
    while (next < stacks->runs.count)
        put_run(stacks, next++, frames);
}
