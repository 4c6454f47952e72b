/*
 * The record of a goroutine, runtime.g. Its fields move between releases, but the type descriptor
 * that the allocator is given for it keeps their names and offsets, even in a stripped binary.
 */
#pragma once

#include "runtime/go/target.h"

/** As the runtime numbers them. */
enum go_status {
    GO_IDLE = 0,
    GO_RUNNABLE = 1,
    GO_RUNNING = 2,
    GO_SYSCALL = 3,
    GO_WAITING = 4,
    GO_DEAD = 6,
    GO_COPYSTACK = 8,
    GO_PREEMPTED = 9,
    GO_LEAKED = 10,     /* waiting, for what the collector has found that nothing can reach */
    GO_DEAD_EXTRA = 11, /* kept for a thread of C's that may call into Go */
};

/** Only words, so that two can be compared as bytes. */
struct go_g {
    uint64_t stack_start, stack_end;
    uint64_t sp, pc; /* where it left off, unless it is running */
    uint64_t syscall_sp, syscall_pc;
    uint64_t outermost_sp;
    uint64_t self;
    uint64_t status, wait_reason;
    uint64_t id;
    uint64_t created_at, start_pc;
    uint64_t turns; /* how often it has stopped running, modulo 256 */
    uint64_t waiting_since_ns;
    uint64_t link; /* the register that goes with `sp` and `pc`, on a machine that has one */
};

#define GO_G_FIELD_COUNT (sizeof(struct go_g) / sizeof(uint64_t))

struct go_g_layout {
    uint16_t offsets[GO_G_FIELD_COUNT];
    uint16_t size; /* up to the end of the last of them */
};

/** False if what is at @address is not the type descriptor of runtime.g. */
bool go_g_read_layout(const struct go_target *target, uint64_t address,
                      struct go_g_layout *layout_ret);

/** False if there is no g at @address. */
bool go_g_read(const struct go_target *target, const struct go_g_layout *layout, uint64_t address,
               struct go_g *g_ret);
