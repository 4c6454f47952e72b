/* What a runtime tells of the threads that it schedules by itself, most of which are on no core. */
#pragma once

#include "modules/address_space.h"
#include "profile/finding.h"

struct goroutine_call {
    uint64_t address; /* in the module's ELF addresses */
    bool is_return_address;
};

/** Those that agree in all of the members down to `calls`. */
struct goroutine_group {
    const char *state;                       /* in the runtime's words; NULL if unknown */
    const struct finding *incomplete_reason; /* static; NULL if the stack is whole */
    bool is_system;                          /* the runtime started them, and runs no other code */
    uint64_t created_at;                     /* a return address like those of the calls, or 0 */
    size_t first_call, depth;                /* in the census's calls, the innermost first */

    int64_t count, lowest_id;
    int64_t waiting_since_ns; /* the earliest, by the process's monotonic clock; 0 if none says */
};

/** A zeroed one is empty. */
struct goroutine_census {
    VEC(struct goroutine_group) groups;
    VEC(struct goroutine_call) calls;
    struct string_pool states;
    int64_t unread; /* records that are in no group. Some may be of goroutines that have ended */
};

static inline void goroutine_census_free(struct goroutine_census *census)
{
    VEC_FREE(&census->groups);
    VEC_FREE(&census->calls);
    string_pool_free(&census->states);
}

/**
 * Fill the empty @census from the runtime in @module, stopping nothing. Once the calling thread's
 * CPU clock has passed @deadline_ns, the rest are counted without their stacks.
 */
typedef struct error *goroutine_lister(struct process *process, const struct loaded_module *module,
                                       int64_t deadline_ns, struct goroutine_census *census);
