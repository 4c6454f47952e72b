/* The processes of a recording: the ones that were asked for, and their descendants. */
#pragma once

#include "proc/family.h"
#include "recorder/process.h"

/** A process that was asked for. It is kept after its exit, since its children still count. */
struct tree_root {
    struct recorder_process *target;
    int64_t unseen_children_cpu_ns;
    int64_t told_children_cpu_ns; /* how much of such time has gone into periods */
};

struct tree_member {
    pid_t pid;
    size_t root; /* in `roots`; it may be this very process */
    struct recorder_process *target;
};

/** Set the first two fields; the rest start zeroed. */
struct tree {
    struct recording *recording;
    bool samples_descendants;

    VEC(struct tree_root) roots;
    struct int_map root_positions;   /* by the pid that `family` knows */
    VEC(struct tree_member) members; /* those that have not exited */
    struct family family;
    bool has_discovered;
    VEC(struct bystander) bystanders; /* descendants that are not sampled */
    int64_t left_out;                 /* processes for which there was no descriptor */
};

/**
 * Take the descriptor that a member keeps, or else count a process as left out. Some are saved for
 * the files of those that are members already.
 */
bool tree_make_room(struct tree *tree);

/** Add @pid, which was asked for and is no member yet, after tree_make_room(). */
struct recorder_process *tree_add_root(struct tree *tree, pid_t pid, bool is_command);

/** The process @pid, or NULL. */
struct recorder_process *tree_find(const struct tree *tree, pid_t pid);

/** Add the descendants that are new, or else note their CPU time for tree_end(). */
void tree_discover(struct tree *tree);

/** @pid has exited, or the sampler has no room for it. */
void tree_handle_exit(struct tree *tree, pid_t pid, int64_t time_ns);

/** Add the members to @readings, and the roots that have exited. */
void tree_read(const struct tree *tree, bool with_threads, struct readings *readings);

/**
 * Account in @sum for the children that were left out in its period. A child counts against that
 * from its exit until it is reaped, so only the sum over several periods means anything.
 */
void tree_end_period(struct tree *tree, const struct sum *sum);

/** Sampling is over: end the members, and account in @sum for the children that were left out. */
void tree_end(struct tree *tree, const struct sum *sum, int64_t time_ns);

void tree_free(struct tree *tree);
