/* The first arguments with which a thread has lately been seen in calls that a stop can break. */
#pragma once

#include "arch/syscalls.h"

#define SIGHTINGS 8

struct sightings {
    struct sighting {
        uint64_t site, first_argument;
    } items[SIGHTINGS];
    unsigned count; /* of all so far */
};

/** @at are the registers of the thread in @call. */
void sightings_add(struct sightings *sightings, const struct registers *at,
                   const struct syscall_state *call);
bool sightings_have(const struct sightings *sightings, const struct registers *at,
                    const struct syscall_state *call);

/** The first argument of all sightings at that place, or SYSCALL_LOST_ARGUMENT if there is none. */
uint64_t sightings_only_argument(const struct sightings *sightings, const struct registers *at,
                                 const struct syscall_state *call);
