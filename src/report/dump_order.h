/* The threads of a dump in groups that read the same, with the most telling first. */
#pragma once

#include "report/report.h"

/** What is shown first. */
enum urgency {
    URGENCY_DEADLOCKED,
    URGENCY_DISK_SLEEP,
    URGENCY_HOLDS_LOCK,
    URGENCY_RUNNING,
    URGENCY_HELD_UP,
    URGENCY_AWAITS_PEER,
    URGENCY_IDLE,
};

struct dump_member {
    const struct profile_thread *thread;
    enum urgency urgency;
    char *object; /* what it waits for, in words, or NULL */
};

/** Neighbours in the sorted list of members. */
struct dump_group {
    const struct dump_member *members;
    size_t count;
    enum urgency urgency;
};

typedef VEC(struct dump_group) dump_groups;

struct dump_order {
    VEC(struct dump_member) members;
    dump_groups places;    /* of those with one stack and state */
    struct int_map by_tid; /* of pointers to threads */
};

struct dump_order dump_order_of(const struct profile *profile,
                                const struct report_options *options);
void dump_order_free(struct dump_order *order);

/** Fill the empty @parts with those of @place that wait for the same thing. */
void dump_order_split(const struct dump_group *place, dump_groups *parts);
