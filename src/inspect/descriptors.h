/* Says what is behind a descriptor, and who is at its other end. */
#pragma once

#include "inspect/calls.h"
#include "inspect/inspection.h"

/** From the most likely to explain why nothing happens, to the least. */
enum descriptor_rank {
    RANK_CALLS,    /* a connection that the process made */
    RANK_ACCEPTED, /* or that was made to it */
    RANK_FILE,     /* or a device */
    RANK_PIPE,     /* or another socket */
    RANK_LISTENS,
    RANK_INTERNAL, /* such as an eventfd, or closed by now */
};

struct descriptor {
    int fd;
    enum descriptor_rank rank;
    const char *name; /* or NULL */
    const char *peer; /* the same, but alike for all connections to one peer */
    bool is_pipe;
    uint64_t peer_inode; /* of a socket's other end, or 0 */
};

typedef VEC(struct finding) link_list;

/** Its strings last as long as the inspection. */
struct descriptor descriptor_read(struct inspection *inspection, int fd);

/** Its FINDING_DESCRIPTOR. */
struct finding descriptor_link(const struct inspection *inspection,
                               const struct descriptor *descriptor);

/** Append that, and links for the other end if it is waited on as in @use and they are wanted. */
void descriptor_append(struct inspection *inspection, const struct descriptor *descriptor,
                       enum call_kind use, link_list *links);

/** Fill in @wait for a @call whose first argument is a descriptor. */
void descriptor_describe_wait(struct inspection *inspection, const struct syscall_state *call,
                              struct profile_wait *wait);
