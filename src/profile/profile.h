/*
 * A profile: plain data that a recording or a file fills and every report reads.
 *
 * Tables refer to each other by index. Every string and finding is interned in the profile, so
 * equal ones have equal addresses. What is not known is NULL, PROFILE_UNKNOWN or PROFILE_NONE,
 * never zero.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "profile/finding.h"
#include "profile/states.h"
#include "profile/timeline.h"
#include "util/cleanup.h"
#include "util/hash.h"
#include "util/string_pool.h"
#include "util/vec.h"

#define PROFILE_UNKNOWN INT64_MIN /* a number */
#define PROFILE_NONE UINT32_MAX   /* an index */

static inline bool profile_known(int64_t value)
{
    return value != PROFILE_UNKNOWN;
}

/** Add @amount to *@total, where either may be unknown. Saturates. */
void profile_accumulate(int64_t *total, int64_t amount);

/** What a stack can be weighed by. */
enum profile_weight {
    WEIGHT_CPU,   /* nanoseconds on a core */
    WEIGHT_WALL,  /* nanoseconds, running or not */
    WEIGHT_ALLOC, /* bytes, from samples taken inside the allocator */
    WEIGHT_COUNT,
};

struct profile_process {
    const char *host, *name;
    int64_t pid, ns_pid;
    int64_t start_ticks; /* since boot: with host and pid, the process's identity */
    int64_t generation;  /* how often it called exec while watched; the name is the latest */
    int64_t observed_ns; /* how long it was watched */
    int64_t cpu_ns;      /* by its own clock, so with threads too short-lived to be seen */
    int64_t unseen_children_cpu_ns; /* of descendants that ended without being seen */
    int64_t rss_start_bytes, rss_end_bytes;
    int64_t throttled_ns;
    const char *alloc_source;                /* "symbol", "jemalloc", "dotnet", "hotspot" or NULL */
    const struct finding *alloc_unavailable; /* without a source: why, and how to get one */
    int64_t alloc_site_samples;            /* unknown when the process does not sample its sites */
    const struct finding *locks_checked;   /* the kinds of lock searched for deadlocks */
    const struct finding *locks_unchecked; /* where one could hide from that search, or NULL */
};

/** What a thread was blocked in when last seen. */
struct profile_wait {
    const char *call;             /* the system call, or NULL if it was not in one */
    const struct finding *object; /* the lock, file, socket address, child or thread */
    int64_t owner_tid;
    const char *kernel_function; /* where in the kernel, for a thread in disk sleep */
};

struct profile_alloc {
    int64_t bytes, freed_bytes, count; /* during the recording */
    int64_t total_bytes;               /* since the thread began; unknown without counters */
    int64_t soh_bytes, uoh_bytes;      /* .NET: the two parts of total_bytes */
};

struct profile_thread {
    uint32_t process; /* PROFILE_NONE in a foreign file */
    int64_t tid, ns_tid;
    const char *name;
    enum thread_state state;
    int64_t cpu_ns, unplaced_cpu_ns, run_delay_ns, minor_faults;
    uint32_t last_stack; /* where it was when last seen */
    struct profile_wait wait;
    struct profile_alloc alloc;
    struct timeline timeline;
};

struct profile_module {
    const char *path;
    const char *build_id; /* in hexadecimal */
    const char *found_in; /* "tool_namespace", "target_root", "map_files", "memory" or NULL */
};

struct profile_frame {
    const char *function; /* NULL when unnamed */
    const char *file;
    int64_t line;
    bool inlined;
};

/** One physical frame. It has no frames until it has been named, and may stay without. */
struct profile_location {
    uint32_t module;
    bool has_address;        /* false for a frame that a foreign file gave by name alone */
    bool is_return_address;  /* so look up address - 1 */
    uint64_t address;        /* in the module's ELF addresses, or the process's without a module */
    uint64_t function_start; /* groups the addresses of an unnamed function; 0 if unknown */
    uint32_t first_frame, frame_count; /* in profile.frames, the innermost inlined call first */
};

struct profile_stack {
    uint32_t thread;
    uint32_t first_location, depth;          /* in profile.stack_locations, innermost first */
    const struct finding *incomplete_reason; /* NULL when the walk reached the outermost frame */
    double samples;                          /* fractional only when read from a folded file */
    int64_t weights[WEIGHT_COUNT];
};

/** Each thread waits for the next and the last for the first, or its owner has exited. */
struct profile_deadlock {
    uint32_t process;
    VEC(uint32_t) threads;
    const struct finding *description; /* of the threads and locks */
};

struct profile_quality {
    int64_t missed_ticks, stops;
    int64_t pause_p50_ns, pause_p99_ns, pause_max_ns, pause_total_ns;
};

struct profile {
    int64_t start_time_ns; /* since the epoch */
    int64_t duration_ns;
    int64_t frequency_hz;
    enum profile_ending ended_by;

    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(struct profile_module) modules;
    VEC(struct profile_frame) frames;
    VEC(struct profile_location) locations;
    VEC(uint32_t) stack_locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_deadlock) deadlocks;
    VEC(const struct finding *) warnings;
    struct profile_quality quality;

    struct string_pool strings;
    struct finding_pool findings;
    struct hash_index location_index, stack_index;
};

/** An empty profile in which everything is unknown. */
struct profile *profile_new(void);
void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

/** The profile's own copy of @text, or NULL for NULL. */
const char *profile_intern(struct profile *profile, const char *text);

/** Likewise for @finding. */
const struct finding *profile_intern_finding(struct profile *profile,
                                             const struct finding *finding);

/** Add an entry in which everything else is unknown, and return its index. */
uint32_t profile_add_process(struct profile *profile);
uint32_t profile_add_thread(struct profile *profile, uint32_t process);

/** Add a module, interning its strings, and return its index. */
uint32_t profile_add_module(struct profile *profile, const struct profile_module *module);

/** The index of the location with this module and address, added without frames if it is new. */
uint32_t profile_locate(struct profile *profile, uint32_t module, uint64_t address,
                        bool is_return_address);

/** Give @location these frames, innermost first, interning their strings. */
void profile_name_location(struct profile *profile, uint32_t location,
                           const struct profile_frame *frames, size_t count);

/** The index of this stack of @thread, added with no samples and unknown weights if it is new. */
uint32_t profile_find_stack(struct profile *profile, uint32_t thread, const uint32_t *locations,
                            size_t depth, const struct finding *incomplete_reason);

/** Remove the stacks that have neither samples nor weight. This renumbers the others. */
void profile_drop_empty_stacks(struct profile *profile);

/** The @level-th location of @stack, counted from the innermost. */
static inline const struct profile_location *
profile_stack_location(const struct profile *profile, const struct profile_stack *stack,
                       size_t level)
{
    return &profile->locations.items[profile->stack_locations.items[stack->first_location + level]];
}

/** Add a copy of @finding to the warnings, unless it is NULL or among them already. */
void profile_note(struct profile *profile, const struct finding *finding);
