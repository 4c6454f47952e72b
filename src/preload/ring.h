/* SPDX-License-Identifier: MIT */
/*
 * How libattach-prof.so hands allocation-site samples to the tool. Private to the two.
 *
 * The ring is a plain variable of the library. It needs no descriptor, so it outlasts a daemon that
 * closes them all, and fork gives the child a copy of its own. Writers never wait: they overwrite
 * the oldest samples. Readers keep their own places, so several can read at once.
 *
 * Release 0.1 knows just what is in this file. shared.h adds to it, and changes none of it.
 */
#pragma once

#include <stdint.h>

#define SITE_ANCHOR_SYMBOL "attach_prof_site_anchor"
#define SITE_RING_VERSION 1

/** Holds a pid. That process waits for a reader before main() and at exit(), so as to be seen. */
#define SITE_AWAIT_VARIABLE "ATTACH_PROF_AWAIT_PID"

#define SITE_RING_BYTES (UINT64_C(8) << 20)
#define SITE_RING_SLOTS 8192
#define SITE_MAX_STACK_BYTES (UINT64_C(256) << 10)
#define SITE_MAX_RECORD_BYTES (sizeof(struct site_record) + SITE_MAX_STACK_BYTES)

/** How long sampling goes on after the library last saw the heartbeat change. */
#define SITE_LEASE_NS INT64_C(1000000000)

/** The library reads no time from this, as the two may be in different time namespaces. */
struct site_lease {
    uint64_t heartbeat;       /* a new value at each visit, or 0 to end the lease */
    uint64_t may_call_kernel; /* no seccomp filter is there to punish an unusual system call */
};

/** One sample: the state in which the allocator's caller resumes. Its stack follows. */
struct site_record {
    uint64_t sequence;
    uint64_t weight_bytes; /* how many allocated bytes it stands for */
    uint64_t return_address, stack_pointer, frame_pointer;
    uint32_t stack_bytes;
    int32_t tid; /* in the process's own pid namespace */
};

/** Both only grow. */
struct site_heads {
    uint64_t sequence; /* of the next record */
    uint64_t position; /* likewise; modulo SITE_RING_BYTES it is an offset in the data */
};

struct site_ring {
    struct site_lease lease; /* shared by all readers of release 0.1 */
    struct site_heads heads;
    uint64_t positions[SITE_RING_SLOTS]; /* by sequence; set once the record is whole */
    /* A record does not wrap around: it runs on into the spare room at the end. */
    unsigned char data[SITE_RING_BYTES + SITE_MAX_RECORD_BYTES];
};

/** What the library exports. Its layout is the same in every version. */
struct site_anchor {
    uint64_t version;
    const struct site_anchor *self; /* proves that the library is loaded, and not merely mapped */
    struct site_ring *ring;
};
