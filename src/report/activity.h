/* What a thread does or waits for, in a few words. The caller frees each text. */
#pragma once

#include "report/labels.h"

/**
 * "epoll_wait < event_loop": the library call in which @stack ends, without the library's own
 * helpers or the kernel's, and the function that made it.
 */
char *activity_call_site(const struct labels *labels, const struct profile_stack *stack);

/** "waiting in read < main", "stopped in ..." or "exited": where @thread was when last seen. */
char *activity_last_seen(const struct labels *labels, const struct profile_thread *thread);

/** How many of the innermost labels of @path are a standard library's, such as operator new. */
size_t activity_allocator_depth(const struct labels *labels, const label_path *path);

/** The label of the function that had memory allocated for it in @stack. */
uint32_t activity_allocating_label(const struct labels *labels, const struct profile_stack *stack);

/** How many of the outermost labels of @path only start a program or a thread. */
size_t activity_start_depth(const struct labels *labels, const label_path *path);

/** The stacks of one thread that differ only in the kernel. */
struct activity_place {
    const struct profile_stack *stack; /* the one that the thread was last seen in, or the first */
    double wall_ns, cpu_ns;
};

/** Where one of the @chosen threads spends the most wall time. Zeroed if none has any. */
struct activity_place activity_longest_place(const struct profile *profile, const bool *chosen);
