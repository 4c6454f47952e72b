/*
 * The probes of one process, which last as long as their descriptors.
 *
 * A link places them all at once, and removes them at once. Older kernels take a perf event for
 * each, and about a tenth of a second to close one, machine-wide one at a time. Either kind is
 * bound to one thread, fires in all that share its memory, and is of no use once that thread has
 * exited.
 */
#pragma once

#include "probe/program.h"

/** The file that has the points. */
struct probed_file {
    int fd;
    const struct elf_headers *headers;
};

struct placed_probe {
    int fd;
    size_t point;
};

/** A zeroed one is empty. */
struct attachment {
    const struct probe_subject *subject;
    struct probed_file file;
    pid_t tid;
    bool is_link;
    VEC(struct placed_probe) probes; /* a link counts as one */
};

/** The type of the uprobe PMU, or -1. */
int attachment_event_type(void);

/** Whether perf_event_open() is open to us. If not, errno tells why. */
bool attachment_may_open_events(void);

/** A link takes the main thread as @tid. @subject and @file are borrowed. Close it on failure too.
 */
struct error *attachment_open(struct attachment *attachment, const struct probe_subject *subject,
                              struct probed_file file, pid_t tid, bool as_link);

/** Remove the probes, those with the most hits first. */
void attachment_close(struct attachment *attachment);

/**
 * A forked child inherits the breakpoints. A perf event's go at their first hit, but a link's stay
 * until some probe at the same place is removed. So place and remove such probes.
 */
void attachment_clear_children(const struct attachment *attachment);
