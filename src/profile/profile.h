/*
 * profile/ is the result of a recording, as plain data that a sink or a file fills and every report
 * reads. A profile has processes, threads and their stacks; the code that the stacks are made of is
 * in its catalog. Tables refer to each other by index.
 */
#pragma once

#include "profile/catalog.h"
#include "profile/history.h"
#include "profile/timeline.h"
#include "util/cleanup.h"

#define PROFILE_UNKNOWN_WEIGHTS                                                                    \
    {                                                                                              \
        PROFILE_UNKNOWN, PROFILE_UNKNOWN, PROFILE_UNKNOWN, PROFILE_UNKNOWN                         \
    }

/** How a process came to be recorded. These numbers are saved. */
enum profile_choice {
    CHOSEN_NOT, /* a descendant */
    CHOSEN_WHILE_RUNNING,
    CHOSEN_AS_COMMAND,
};

struct profile_process {
    const char *host, *name;
    const char *command_line; /* as ps shows it, when last seen; or NULL */
    int64_t pid, ns_pid;
    int64_t start_ticks; /* since boot: with host and pid, the process's identity */
    int64_t generation;  /* how often it called exec while sampled; the name is the latest */
    int64_t observed_ns; /* how long it was sampled */
    int64_t first_seen_ns, last_seen_ns; /* from the start of the profile */
    int64_t exit_lag_ns;           /* how long before last_seen_ns it may have exited unnoticed */
    int64_t is_chosen, has_exited; /* an enum profile_choice; 1 or 0 */
    int64_t is_foreign;            /* 1 if another tool sampled it, or unknown */
    int64_t cpu_ns; /* by its own clock, so with threads too short-lived to be seen */
    int64_t unseen_children_cpu_ns; /* of descendants that ended without being seen */
    int64_t rss_start_bytes, rss_end_bytes, rss_peak_bytes;
    int64_t heap_start_bytes, heap_end_bytes; /* what glibc's malloc has from the system */
    int64_t throttled_ns;
    const char *managed_heap; /* the runtime that allocates without malloc, or NULL */
    const char *alloc_source; /* the name of an alloc_source, or NULL */
    const struct finding *alloc_unavailable; /* without a source: why, and how to get one */
    int64_t alloc_site_samples; /* unknown when the process does not sample its sites */
    const char *site_source;    /* the name of what samples them, or NULL */
    const struct finding *sites_unavailable; /* why they were not sampled or followed, or NULL */
    int64_t live_samples;                /* how many were live; unknown unless they were followed */
    int64_t probed_calls, probe_cost_ns; /* with --probe */
    const struct finding *locks_checked; /* the kinds of lock searched for deadlocks */
    const struct finding *locks_unchecked; /* where one could hide from that search, or NULL */
};

/** How many sampled blocks stand behind @weight, one of bytes; unknown if it was not recorded. */
static inline int64_t profile_site_samples(const struct profile_process *process,
                                           enum profile_weight weight)
{
    return weight == WEIGHT_LIVE ? process->live_samples : process->alloc_site_samples;
}

/** How far a wait keeps a thread from its work. These numbers are saved. */
enum wait_cause {
    WAIT_IDLE,     /* for work or for time to pass, or there is no telling */
    WAIT_FOR_PEER, /* on a connection that its process made */
    WAIT_HELD_UP,  /* by a lock that is held, a full buffer or a disk */
};

/** What a thread is blocked in. */
struct profile_wait {
    const char *call;             /* the system call, or NULL if it was not in one */
    const struct finding *object; /* the lock, file, socket address, child or thread */
    int64_t owner_tid;
    int64_t cause;                /* an enum wait_cause; unknown if it is not blocked */
    int64_t waited_ns;            /* how long it had lasted at least */
    const struct finding *polled; /* in a dump, the FINDING_DESCRIPTORS of all that it polls */
    const char *kernel_function;  /* where in the kernel, for a thread in disk sleep */
};

struct profile_alloc {
    int64_t bytes, freed_bytes, count; /* during the recording */
    int64_t total_bytes;               /* since the thread began; unknown without counters */
    int64_t soh_bytes, uoh_bytes;      /* its parts in small and in large objects, if known */
};

struct profile_thread {
    uint32_t process; /* PROFILE_NONE in a foreign file */
    int64_t tid, ns_tid;
    const char *name;         /* the kernel's, of at most 15 bytes */
    const char *runtime_name; /* the whole name that its runtime has for it, or NULL */
    enum thread_state state;
    int64_t cpu_ns, unplaced_cpu_ns, run_delay_ns, minor_faults, major_faults;
    int64_t system_ns;        /* the part of cpu_ns in the kernel */
    uint32_t last_stack;      /* where it was when last seen */
    int64_t holds_gil;        /* then: 1 or 0; unknown unless its interpreter has such a lock */
    struct profile_wait wait; /* then */
    int64_t blocked_ns;       /* its longest wait for a held lock or in disk sleep */
    struct profile_alloc alloc;
    struct timeline timeline;
};

struct profile_stack {
    uint32_t thread;
    uint32_t first_location, depth;          /* in profile.stack_locations, innermost first */
    const struct finding *incomplete_reason; /* NULL when the walk reached the outermost frame */
    double samples;                          /* fractional only when read from a folded file */
    int64_t weights[WEIGHT_COUNT];
    int64_t system_ns; /* the part of its CPU time in the kernel */
};

/** A part of a stack's wall time: that of one wait, while the owner was in one place. */
struct profile_wait_total {
    uint32_t stack;
    struct profile_wait wait;         /* its first four fields */
    struct profile_stack owner_stack; /* just its locations and reason; without depth if unseen */
    int64_t wall_ns;
};

/** Each thread waits for the next and the last for the first, or its owner has exited. */
struct profile_deadlock {
    uint32_t process;
    VEC(uint32_t) threads;
    const struct finding *description; /* of the threads and locks */
};

/** The goroutines of one process that were in the same state and place at the dump. */
struct profile_goroutines {
    uint32_t process;
    int64_t count, lowest_id;
    const char *state;       /* the reason to wait or the status, in the runtime's words; or NULL */
    bool is_system;          /* the runtime's own, such as the collector's */
    int64_t waited_ns;       /* one of them has waited at least this long */
    uint32_t created_by;     /* the location that started them, or PROFILE_NONE */
    VEC(uint32_t) locations; /* innermost first; none if the stack is unknown */
    const struct finding *incomplete_reason;
};

struct profile_quality {
    int64_t missed_ticks, stops;
    int64_t disturbed_calls; /* that a stop may have cut short or failed */
    int64_t pause_p50_ns, pause_p99_ns, pause_max_ns, pause_total_ns;
};

/** Time between merged recordings that none of them covers. The profile's own time skips it. */
struct profile_gap {
    int64_t at_ns, length_ns;
    int64_t skipped_ns; /* by this one and those before it */
};

/** What made `watch` capture. The threads' states, waits and last stacks are of that moment. */
struct profile_trigger {
    const char *condition; /* as it was typed; NULL in any other profile */
    int64_t time_ns;       /* since the epoch */
    int64_t pid, tid;
    int64_t amount; /* what was measured, in the unit of the condition's limit */
};

struct profile {
    int64_t start_time_ns; /* since the epoch */
    int64_t duration_ns;
    int64_t frequency_hz;
    enum profile_ending ended_by;
    const char *mode;         /* the -m that it was recorded with, or NULL */
    int64_t blocked_floor_ns; /* a thread's blocked_ns may miss waits that are shorter */
    int64_t has_waits;        /* 1 if they were added up, or unknown */
    struct profile_trigger trigger;

    VEC(struct profile_process) processes;
    VEC(struct profile_thread) threads;
    VEC(uint32_t) stack_locations;
    VEC(struct profile_stack) stacks;
    VEC(struct profile_wait_total) waits;
    struct history history;
    VEC(struct profile_gap) gaps; /* in order */
    VEC(struct profile_deadlock) deadlocks;
    VEC(struct profile_goroutines) goroutines;
    finding_list warnings;
    struct profile_quality quality;

    struct catalog *catalog;
    struct string_pool names; /* of threads and processes, where they should go with the profile */
    struct hash_index stack_index, wait_index;
};

/** An empty profile in which everything is unknown. */
struct profile *profile_new(void);

/** Likewise, but as one more user of @catalog. */
struct profile *profile_new_with(struct catalog *catalog);

void profile_free(struct profile *profile);
DEFINE_CLEANUP(struct profile *, profile_free)

/** Its catalog's copy of @text, or NULL for NULL. */
const char *profile_intern(struct profile *profile, const char *text);

/** Likewise for @finding. */
const struct finding *profile_intern_finding(struct profile *profile,
                                             const struct finding *finding);

/** Entries in which everything is unknown. */
struct profile_process profile_unknown_process(void);
struct profile_thread profile_unknown_thread(void);

/** Add an entry in which everything else is unknown, and return its index. */
uint32_t profile_add_process(struct profile *profile);
uint32_t profile_add_thread(struct profile *profile, uint32_t process);

/** The index of this stack of @thread, added with no samples and unknown weights if it is new. */
uint32_t profile_find_stack(struct profile *profile, uint32_t thread, const uint32_t *locations,
                            size_t depth, const struct finding *incomplete_reason);

/** The @level-th location of @stack, counted from the innermost. */
static inline const struct profile_location *
profile_stack_location(const struct profile *profile, const struct profile_stack *stack,
                       size_t level)
{
    return &profile->catalog->locations
                .items[profile->stack_locations.items[stack->first_location + level]];
}

/** A copy of @stack without its kernel frames. One that has no others keeps them. */
struct profile_stack profile_user_stack(const struct profile *profile,
                                        const struct profile_stack *stack);

/** How many frames of @stack there are up to its outermost in a managed language; 0 without one. */
size_t profile_managed_depth(const struct profile *profile, const struct profile_stack *stack);

/** What people are shown as the name of @thread, or NULL. */
static inline const char *profile_thread_name(const struct profile_thread *thread)
{
    return thread->runtime_name ?: thread->name;
}

/** Whether another tool sampled @thread. Nothing then says that its stacks are whole. */
static inline bool profile_thread_is_foreign(const struct profile *profile,
                                             const struct profile_thread *thread)
{
    return thread->process == PROFILE_NONE ||
           profile->processes.items[thread->process].is_foreign > 0;
}

/** Whether we sampled none of its processes ourselves. */
bool profile_is_foreign(const struct profile *profile);

/** Whether that holds for any of its threads. */
bool profile_is_partly_foreign(const struct profile *profile);

/** Whether the history holds all of this @weight of the stacks. */
bool profile_is_timed_by(const struct profile *profile, enum profile_weight weight);

/** Drop the goroutines of the processes whose entry in @is_dropped is set, or for NULL of all. */
void profile_drop_goroutines(struct profile *profile, const bool *is_dropped);

/** Add a gap after the others. */
void profile_add_gap(struct profile *profile, int64_t at_ns, int64_t length_ns);

/** The time since the epoch that is @offset_ns into @profile, or unknown. */
int64_t profile_time_of_day(const struct profile *profile, int64_t offset_ns);

/** The reverse, for a profile whose start is known. A time in a gap gives the place of that. */
int64_t profile_offset_of(const struct profile *profile, int64_t time_ns);

/** How far into @profile, which has a trigger, that fired. */
int64_t profile_trigger_offset(const struct profile *profile);

/** Add a copy of @finding to the warnings, unless it is NULL or among them already. */
void profile_note(struct profile *profile, const struct finding *finding);
