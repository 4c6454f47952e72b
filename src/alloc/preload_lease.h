/* The lease that has the library sample. It is all that the tool ever writes in a process. */
#pragma once

#include "alloc/preload_library.h"

/** Start zeroed. */
struct preload_lease {
    struct reader_lease terms; /* set first_serial and read; the rest is filled in */
    uint64_t address;          /* 0 until it is taken */
    int64_t renewed_ns, lapsed_ns;
};

/** Whether other readers hold all the leases that @library has. */
bool preload_lease_is_taken(const struct preload_library *library);

/** Take the lease or renew it, with a new heartbeat. */
bool preload_lease_renew(struct preload_lease *lease, const struct preload_library *library,
                         const struct process *process);

/** Tell the library how far we have read. This is no heartbeat. */
void preload_lease_report(struct preload_lease *lease, const struct preload_library *library,
                          struct site_heads read);

/** Add to lapsed_ns if the lease has run out since it was renewed. */
void preload_lease_note_lapse(struct preload_lease *lease);

/** Give the lease back, if it is still ours. */
void preload_lease_end(struct preload_lease *lease, struct preload_library *library);
