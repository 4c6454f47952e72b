/* What a thread does or waits for, in a few words. The caller frees each text. */
#pragma once

#include "report/labels.h"

/** The library call in which a stack ends, without the library's own helpers or the kernel's. */
struct call_path {
    const char *call;
    label_path callers; /* from the innermost that is no mere wrapper; the caller frees it */
};

/** @stack must have frames. @system_call, which may be NULL, is the one that it is known to be in.
 */
struct call_path activity_call_path(const struct labels *labels, const struct profile_stack *stack,
                                    const char *system_call);

/** "epoll_wait < event_loop": that call, and the function that made it. */
char *activity_call_site(const struct labels *labels, const struct profile_stack *stack);

/** The same with up to so many of the program's own @callers. With 0 it is the innermost of those
 * alone. @stack may be of no thread. */
char *activity_call_chain(const struct labels *labels, const struct profile_stack *stack,
                          size_t callers);

/** "waiting", "stopped", "in disk sleep" and so on. It is not to be freed. */
const char *activity_state_words(enum thread_state state);

/** Whether label @number is the kernel's or a standard library's, which nobody would change. */
bool activity_is_library(const struct labels *labels, uint32_t number);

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
