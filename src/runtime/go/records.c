#include "runtime/go/records.h"

#define LEFT_GOROUTINE_TAG 0x676f2d67 /* "go-g" */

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
    G_WORDS,
};

/* Words of runtime.m. The g0 has the thread's own stack; curg is in word 24 or, lately, 23. */
enum {
    M_G0 = 0,
    M_FIRST_CURG = 23,
    M_WORDS = 25,
};

/** A read of the g that @word of @m points to, which counts only if it belongs to that m. */
static struct plan_read g_of(plan_read_id m, uint8_t word)
{
    return (struct plan_read){
        .from = m,
        .from_word = word,
        .words = G_WORDS,
        .checks = {{G_M, m}, {G_SELF, PLAN_THIS_READ}},
    };
}

static void add_stack(struct capture_plan *plan, struct plan_read g, bool is_left)
{
    plan_add_stack(plan, (struct plan_stack){plan_add_read(plan, g), G_STACK_START, G_STACK_END,
                                             STACK_SLACK_BYTES, is_left, G_SAVED_SP});
}

void go_records_plan(struct capture_plan *plan, int32_t g_slot)
{
    plan_read_id slot = plan_add_read(plan, (struct plan_read){.offset = g_slot, .words = 1});
    plan_read_id present = plan_add_read(plan, (struct plan_read){.from = slot, .words = G_WORDS});
    const struct plan_read m = {.from = present, .from_word = G_M, .words = M_WORDS};

    plan_read_id any_m = plan_add_read(plan, m);
    for (int word = M_FIRST_CURG; word < M_WORDS; word++)
        add_stack(plan, g_of(any_m, word), false);

    /* What curg has saved is up to date only while the thread is on g0. */
    struct plan_read on_g0 = m;
    on_g0.checks[0] = (struct plan_check){M_G0, present};
    plan_read_id m_on_g0 = plan_add_read(plan, on_g0);
    for (int word = M_FIRST_CURG; word < M_WORDS; word++) {
        struct plan_read left = g_of(m_on_g0, word);
        left.tag = LEFT_GOROUTINE_TAG;
        add_stack(plan, left, true);
    }

    /* Of the C library's threads the runtime knows only the part of the stack below its entry. */
    struct plan_read without_libc = m;
    without_libc.holds_thread_pointer = true;
    add_stack(plan, g_of(plan_add_read(plan, without_libc), M_G0), false);

    /* A callback from C runs on a goroutine's stack, and its callers are on the thread's. */
    plan->follows_frame_pointer = true;
    plan->runs_signal_handlers = true; /* that is how it preempts a goroutine */
}

bool go_records_left_goroutine(const struct snapshot *snapshot, uint64_t *sp_ret, uint64_t *pc_ret)
{
    uint64_t g[G_WORDS];
    if (!snapshot_read_extra(snapshot, LEFT_GOROUTINE_TAG, g, sizeof(g)))
        return false;
    *sp_ret = g[G_SAVED_SP];
    *pc_ret = g[G_SAVED_PC];
    return *sp_ret >= g[G_STACK_START] && *sp_ret < g[G_STACK_END] &&
           snapshot_holds(snapshot, *sp_ret);
}
