#include "runtime/go/records.h"

#define LEFT_GOROUTINE_TAG 0x676f2d67 /* "go-g" */
#define GOROUTINE_TAG 0x676f2d63      /* "go-c" */

/* The frames of Go's entry code lie above the end that it records. */
#define STACK_SLACK_BYTES 256

/* Words at the start of runtime.g, which the runtime's assembly code relies on. */
enum {
    G_STACK_START = 0,
    G_STACK_END = 1,
    G_M = 6,
    G_SAVED_SP = 7,
    G_SAVED_PC = 8,
    G_SELF = 9,
    G_FIRST_LINK = 11,
    G_MAX_WORDS = 13,
};

/*
 * Words of runtime.m. The g0 has the thread's own stack. Lately a saved position has lost a word,
 * so that curg has moved from 24 to 23, and with it a g's saved link register from 12 to 11.
 */
enum {
    M_G0 = 0,
    M_FIRST_CURG = 23,
    M_WORDS = 25,
};

/** A read of the g that @word of @m points to, which counts only if it belongs to that m.
 * That of curg ends with its saved link register. */
static struct plan_read g_of(plan_read_id m, uint8_t word)
{
    return (struct plan_read){
        .from = m,
        .from_word = word,
        .words = word == M_G0 ? G_SELF + 1 : G_FIRST_LINK + 1 + word - M_FIRST_CURG,
        .checks = {{G_M, m}, {G_SELF, PLAN_THIS_READ}},
    };
}

static plan_read_id add_stack(struct capture_plan *plan, struct plan_read g, bool is_left)
{
    plan_read_id record = plan_add_read(plan, g);
    plan_add_stack(plan, (struct plan_stack){record, G_STACK_START, G_STACK_END, STACK_SLACK_BYTES,
                                             is_left, G_SAVED_SP});
    return record;
}

static plan_read_id add_present_g(struct capture_plan *plan, const struct go_thread_shape *shape)
{
    plan->base_register = shape->g_register;
    struct plan_read g = {.words = G_M + 1};
    if (!shape->g_register)
        g.from = plan_add_read(plan, (struct plan_read){.offset = shape->g_slot, .words = 1});
    return plan_add_read(plan, g);
}

void go_records_plan(struct capture_plan *plan, const struct go_thread_shape *shape)
{
    plan_read_id present = add_present_g(plan, shape);
    const struct plan_read m = {.from = present, .from_word = G_M, .words = M_WORDS};

    plan_read_id any_m = plan_add_read(plan, m);
    for (int word = M_FIRST_CURG; word < M_WORDS; word++) {
        struct plan_read goroutine = g_of(any_m, word);
        goroutine.tag = shape->wants_goroutine ? GOROUTINE_TAG : 0;
        add_stack(plan, goroutine, false);
    }

    /* What curg has saved is up to date only while the thread is on g0. */
    struct plan_read on_g0 = m;
    on_g0.checks[0] = (struct plan_check){M_G0, present};
    plan_read_id m_on_g0 = plan_add_read(plan, on_g0);
    for (int word = M_FIRST_CURG; word < M_WORDS; word++) {
        struct plan_read left = g_of(m_on_g0, word);
        left.tag = LEFT_GOROUTINE_TAG;
        add_stack(plan, left, true);
    }

    if (shape->g_register) {
        /* A blocked thread does not show that register, but its g0 leads to the same records. */
        plan->base_stand_in = add_stack(plan, g_of(any_m, M_G0), false);
    } else {
        /* Of libc's threads the runtime knows only the part of the stack below its entry. */
        struct plan_read without_libc = m;
        without_libc.holds_thread_pointer = true;
        add_stack(plan, g_of(plan_add_read(plan, without_libc), M_G0), false);
    }

    plan->bytes_below_sp = shape->bytes_below_sp;
    /* A callback from C runs on a goroutine's stack, and its callers are on the thread's. */
    plan->follows_frame_pointer = true;
    plan->runs_signal_handlers = true; /* that is how it preempts a goroutine */
}

/** Returns how many words the g with @tag has, or 0. */
static size_t read_g(const struct snapshot *snapshot, uint32_t tag, uint64_t g[static G_MAX_WORDS])
{
    for (size_t words = G_FIRST_LINK + 1; words <= G_MAX_WORDS; words++) {
        if (snapshot_read_extra(snapshot, tag, g, words * sizeof(*g)))
            return words;
    }
    return 0;
}

bool go_records_left_goroutine(const struct snapshot *snapshot, struct go_position *position_ret)
{
    uint64_t g[G_MAX_WORDS];
    size_t words = read_g(snapshot, LEFT_GOROUTINE_TAG, g);
    if (!words)
        return false;
    uint64_t sp = g[G_SAVED_SP];
    *position_ret = (struct go_position){sp, g[G_SAVED_PC], g[words - 1]};
    return sp >= g[G_STACK_START] && sp < g[G_STACK_END] && snapshot_holds(snapshot, sp);
}

bool go_records_stack_end(const struct snapshot *snapshot, uint64_t address, uint64_t *end_ret)
{
    uint64_t g[G_MAX_WORDS];
    if (!read_g(snapshot, GOROUTINE_TAG, g) || g[G_SELF] != address)
        return false;
    *end_ret = g[G_STACK_END];
    return true;
}
