/* What the guardian does, in its own process. */
#pragma once

#include "alloc/site_source.h"
#include "probe/attachment.h"

/** In memory that the tool shares. The guardian writes it. */
struct guardian_report {
    _Atomic int64_t cost_ns, calls, lapsed_ns, unfollowed_bytes;
    _Atomic bool is_spent;
    _Atomic bool has_finished; /* it stopped the sampling for a reason, and was not killed */
    int errnum;
    char failure[256]; /* why it could not start, or "" */
};

/** All is borrowed, and only until guardian_start() returns. */
struct guardian_task {
    struct process *process;
    const struct site_options *options;
    const struct probe_subject *subject;
    struct probed_file file;
    bool has_links;
    size_t rivals; /* other guardians, behind whose removals its own may have to wait */
};

/** Place the probes, send a byte on @socket, and remove them in time, or when that is closed. */
void duty_perform(const struct guardian_task *task, int socket, struct guardian_report *report);
