#include "runtime/go/traceback.h"

#include "runtime/go/machine.h"
#include "unwind/unwinder.h"

#define MAX_COPY_BYTES MIB
#define MAX_ATTEMPTS 8

void go_tracer_free(struct go_tracer *tracer)
{
    VEC_FREE(&tracer->calls);
    VEC_FREE(&tracer->copy);
    VEC_FREE(&tracer->second_copy);
}

bool go_g_is_unused(const struct go_g *g)
{
    return g->status == GO_IDLE || g->status == GO_DEAD || g->status == GO_DEAD_EXTRA;
}

void go_tracer_give_up(struct go_tracer *tracer, const struct finding *reason)
{
    tracer->calls.count = 0;
    tracer->incomplete_reason = reason;
    tracer->has_program_code = false;
}

static bool is_at_rest(const struct go_g *g)
{
    return g->status == GO_RUNNABLE || g->status == GO_SYSCALL || g->status == GO_WAITING ||
           g->status == GO_PREEMPTED || g->status == GO_LEAKED;
}

/** In a system call or in C, the usual place may be in use for calls on the thread's own stack. */
static uint64_t innermost_sp(const struct go_g *g)
{
    return g->syscall_sp ?: g->sp;
}

/** Read @g again, and tell whether it is as before. */
static bool is_unchanged(const struct go_tracer *tracer, struct go_g *g)
{
    struct go_g now;
    if (!go_g_read(tracer->target, tracer->layout, g->self, &now) || now.self != g->self)
        return false;
    bool is_same = memcmp(&now, g, sizeof(now)) == 0;
    *g = now;
    return is_same;
}

/*
 * One that runs and comes back to the same place differs only in its count of turns. That count
 * wraps, and the runtime's quickest switches leave it alone, so the stack must repeat as well.
 */
static bool copy_stack(struct go_tracer *tracer, struct go_g *g)
{
    uint64_t sp = innermost_sp(g);
    size_t size = sp >= g->stack_start && sp < g->stack_end ? g->stack_end - sp : 0;
    size = MIN(size, MAX_COPY_BYTES);
    tracer->copy.count = 0;
    uint8_t *first = VEC_RESERVE(&tracer->copy, size);
    uint8_t *second = VEC_RESERVE(&tracer->second_copy, size);
    bool is_readable = go_target_read(tracer->target, sp, first, size);
    if (!is_unchanged(tracer, g))
        return false;
    is_readable = is_readable && go_target_read(tracer->target, sp, second, size);
    tracer->copy.count = is_readable ? size : 0;
    return is_unchanged(tracer, g) && memcmp(first, second, tracer->copy.count) == 0;
}

/** A callback from C returns to the thread's stack, but leaves a frame that leads to the caller. */
static bool leaves_stack(const struct go_function *function)
{
    return function->writes_sp && strcmp(function->name, "runtime.cgocallback") != 0;
}

static uint64_t copied_word(const struct go_tracer *tracer, uint64_t offset)
{
    uint64_t word;
    memcpy(&word, tracer->copy.items + offset, sizeof(word));
    return word;
}

static enum walk_end walk_copy(struct go_tracer *tracer, const struct go_g *g)
{
    uint64_t pc = g->syscall_sp ? g->syscall_pc : g->pc, offset = 0;
    uint64_t link = g->syscall_sp ? 0 : g->link;
    bool was_interrupted = false;
    while (tracer->calls.count < UNWIND_MAX_FRAMES) {
        struct go_function function;
        if (!go_target_function(tracer->target, pc, &function) || function.frame_size < 0)
            return WALK_UNKNOWN_CODE;
        uint64_t address = pc - tracer->target->bias;
        /* One that has yet to start is at the entry of its function. */
        VEC_PUSH(&tracer->calls,
                 (struct goroutine_call){address, !was_interrupted && address != function.entry});
        tracer->has_program_code |= !go_function_is_runtime(&function);
        if (function.is_outermost)
            return innermost_sp(g) + offset == g->outermost_sp ? WALK_COMPLETE : WALK_DAMAGED;
        if (leaves_stack(&function) && !(g->syscall_sp && tracer->calls.count == 1))
            return WALK_LEFT_STACK;

        struct go_frame frame = go_machine.frame_of(&function);
        if (offset + frame.size > tracer->copy.count)
            return tracer->copy.count == MAX_COPY_BYTES ? WALK_NEEDS_BYTES
                                                        : WALK_RUNTIME_UNREADABLE;
        if (frame.size % sizeof(pc))
            return WALK_DAMAGED;
        pc = frame.return_at == GO_NOT_ON_STACK ? link
                                                : copied_word(tracer, offset + frame.return_at);
        link = frame.link_at == GO_NOT_ON_STACK ? 0 : copied_word(tracer, offset + frame.link_at);
        offset += frame.size;
        was_interrupted = go_function_interrupts(&function);
    }
    return WALK_TOO_DEEP;
}

void go_tracer_trace(struct go_tracer *tracer, struct go_g *g)
{
    static const struct finding running = {.kind = FINDING_STACK_ON_THREAD};
    static const struct finding restless = {.kind = FINDING_STACK_KEPT_CHANGING};
    go_tracer_give_up(tracer, &restless);
    for (int i = 0; i < MAX_ATTEMPTS && g->status != GO_RUNNING && !go_g_is_unused(g); i++) {
        if (!is_at_rest(g)) {
            is_unchanged(tracer, g);
        } else if (!copy_stack(tracer, g)) {
            tracer->incomplete_reason = &restless;
        } else if (!tracer->copy.count) {
            /* The collector marks itself as waiting while it runs, and its pc is then an old one.
             */
            tracer->incomplete_reason = walk_end_reason(WALK_RUNTIME_UNREADABLE);
        } else {
            tracer->incomplete_reason = walk_end_reason(walk_copy(tracer, g));
            return;
        }
    }
    if (g->status == GO_RUNNING)
        tracer->incomplete_reason = &running;
}
