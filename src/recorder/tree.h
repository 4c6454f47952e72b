/* The processes of a recording: the ones that were asked for, and their descendants. */
#pragma once

#include "proc/family.h"
#include "recorder/followed.h"

struct tree_member {
    pid_t pid;
    uint32_t root; /* in the profile: the process that was asked for, which may be this one */
    struct followed *followed;
};

/** Set the first two fields; the rest start zeroed. */
struct tree {
    struct recording *recording;
    bool follows_descendants;

    VEC(struct tree_member) members; /* those that have not exited */
    struct family family;
    struct int_map roots; /* their index in the profile, by the pid that `family` knows */
    VEC(struct bystander) bystanders; /* descendants that are not followed */
};

/** Follow @pid, which was asked for. Adding it twice changes nothing. */
struct followed *tree_add_root(struct tree *tree, pid_t pid, bool is_command);

/** The process @pid, or NULL. */
struct followed *tree_find(const struct tree *tree, pid_t pid);

/** Follow the descendants that are new, or else note their CPU time for tree_end(). */
void tree_discover(struct tree *tree);

void tree_handle_exit(struct tree *tree, pid_t pid, int64_t time_ns);

/** Sampling is over: end the members, and account for the children that were not followed. */
void tree_end(struct tree *tree, int64_t time_ns);

void tree_free(struct tree *tree);
