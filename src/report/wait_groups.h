/* A profile's waiting time, added up by what was waited for. */
#pragma once

#include "profile/profile.h"

typedef VEC(const struct profile_wait_total *) wait_total_list;

struct wait_group {
    struct profile_wait wait; /* that of its first total, but with the gravest cause of any */
    uint32_t process;         /* likewise */
    int64_t wall_ns;
    size_t threads;
    const struct profile_wait_total *const *totals;
    size_t count;
};

struct wait_groups {
    VEC(struct wait_group) all; /* those that hold threads up first, and then the longest */
    wait_total_list totals;
};

enum wait_grouping {
    WAITS_BY_OBJECT, /* across processes, unless it is a lock in their own memory */
    WAITS_BY_OWNER,  /* and by process */
};

struct wait_groups wait_groups_of(const struct profile *profile, enum wait_grouping grouping);
void wait_groups_free(struct wait_groups *groups);
#define AUTO_WAIT_GROUPS AUTO(wait_groups_free)

/** What WAITS_BY_OBJECT goes by, or NULL for NULL. The caller frees it. */
char *wait_object_without_holders(const struct finding *object);

/** A place where an owner was seen during the waits of a group. */
struct owner_place {
    const struct profile_stack *stack;
    int64_t wall_ns;
};

typedef VEC(struct owner_place) owner_places;

/** Fill the empty @places with those of @group, the longest first. */
void wait_group_list_places(const struct profile *profile, const struct wait_group *group,
                            owner_places *places);
