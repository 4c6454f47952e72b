/*
 * What frames are called in a report. Labels are numbered, equal texts share a number, and every
 * text is safe to print.
 */
#pragma once

#include "report/namesakes.h"
#include "report/report.h"

/** What FlameGraph's tools put behind the name of a kernel frame. */
#define LABEL_KERNEL_MARK "_[k]"

/** A longer text is cut, and ends with two dots and a hash. */
#define LABEL_MAX_BYTES (128 * KIB)

enum label_kind {
    LABEL_FUNCTION,
    LABEL_INLINED,
    LABEL_UNNAMED, /* module+0xADDRESS */
    LABEL_MARKER,  /* no frame: a process, a thread, [truncated] or [no stack] */
};

/** Frames of the same marked text share a label, which describes the first of them. */
struct label {
    const char *text;
    enum label_kind kind;
    const char *module; /* its base name, or NULL */
    enum language language;
    const char *marked_text; /* with LABEL_KERNEL_MARK in the kernel: glibc has a futex_wait too */
    bool is_standard; /* from the source of C++'s or Rust's library, which its name may not say */
};

typedef VEC(uint32_t) label_path;

/** How many of their first labels, up to @limit, @a and @b have in common. */
static inline size_t labels_shared_length(const uint32_t *a, const uint32_t *b, size_t limit)
{
    size_t length = 0;
    while (length < limit && a[length] == b[length])
        length++;
    return length;
}

struct labels {
    const struct profile *profile;
    bool lines, no_inline, no_kernel, per_thread;
    int top; /* as in report_options */
    VEC(struct label) all;

    label_path of_locations; /* those of each location in turn, the innermost first */
    uint32_t *first_of_location, *of_process, *of_thread;
    uint32_t truncated, no_stack;
    struct string_pool texts;
    struct int_map by_text;
    struct namesakes namesakes;
    bool has_languages; /* other than native code and the kernel's */
};

/** Label the stacks of @profile, which is borrowed, as --lines, --no-inline and -t say. */
struct labels *labels_new(const struct profile *profile, const struct report_options *options);
void labels_free(struct labels *labels);
DEFINE_CLEANUP(struct labels *, labels_free)
#define AUTO_LABELS AUTO(labels_freep)

static inline const char *labels_text(const struct labels *labels, uint32_t label)
{
    return labels->all.items[label].text;
}

static inline const char *labels_marked_text(const struct labels *labels, uint32_t label)
{
    return labels->all.items[label].marked_text;
}

/** The number of @label, which is added if it is new. Its marked text is worked out. */
uint32_t labels_add(struct labels *labels, const struct label *label);

/** Likewise for a LABEL_MARKER. */
uint32_t labels_add_marker(struct labels *labels, const char *text);

/** A copy of @text, which the caller frees, cut with two dots if it has over @most_bytes. */
char *label_cut(const char *text, size_t most_bytes);

/** The label of the innermost frame of @stack. */
uint32_t labels_leaf(const struct labels *labels, const struct profile_stack *stack);

/** Likewise for the innermost outside the kernel. */
uint32_t labels_user_leaf(const struct labels *labels, const struct profile_stack *stack);

/** Append the frames of @stack, outermost first, behind [truncated] if it is incomplete. */
void labels_append_stack(const struct labels *labels, const struct profile_stack *stack,
                         label_path *path);

/** Append the process of @thread if there are several, then @thread itself under -t. */
void labels_append_roots(const struct labels *labels, uint32_t thread, label_path *path);

/** The printable title of a thread, with its process if there are several. The caller frees it. */
char *labels_thread_in_process(const struct labels *labels, uint32_t index);

/** The frames of @location that are shown, innermost first: maybe none. Stores their count. */
const struct profile_frame *location_frames(const struct profile *profile,
                                            const struct profile_location *location, bool no_inline,
                                            size_t *count_ret);

/** The same for people to read: a function that is inlined into its own alias shows once. */
const struct profile_frame *location_shown_frames(const struct profile *profile,
                                                  const struct profile_location *location,
                                                  bool no_inline, size_t *count_ret);

/** "module+0xADDRESS", with the start of the function where known, or the like. The caller frees
 * it. */
char *location_placeholder(const struct profile *profile, const struct profile_location *location);

/** Whether the processes of @profile ran on more than one host. */
bool profile_has_several_hosts(const struct profile *profile);

/** "nginx (pid 7)" or "nginx (pid 7 on web-3)", not yet printable. The caller frees it. */
char *process_title(const struct profile_process *process, bool with_host);

/** "worker (tid 8)", not yet printable. The caller frees it. */
char *thread_title(const struct profile_thread *thread);
