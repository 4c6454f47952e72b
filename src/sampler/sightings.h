/* The first arguments with which a thread has lately been seen in calls that a stop can break. */
#pragma once

#include "arch/syscalls.h"
#include "util/hash.h"

#define SIGHTINGS 8

struct sightings {
    uint64_t calls[SIGHTINGS];
    unsigned next;
};

static inline uint64_t sighting_of(const struct registers *at, const struct syscall_state *call)
{
    return hash_mix(
        hash_mix(hash_mix(at->value[REGISTER_PC], at->value[REGISTER_SP]), call->number),
        call->arguments[0]);
}

static inline bool sightings_have(const struct sightings *sightings, const struct registers *at,
                                  const struct syscall_state *call)
{
    for (unsigned i = 0; i < SIGHTINGS; i++) {
        if (sightings->calls[i] == sighting_of(at, call))
            return true;
    }
    return false;
}

static inline void sightings_add(struct sightings *sightings, const struct registers *at,
                                 const struct syscall_state *call)
{
    if (syscall_traits(call->number) & SYSCALL_LEAKS_EINTR && !sightings_have(sightings, at, call))
        sightings->calls[sightings->next++ % SIGHTINGS] = sighting_of(at, call);
}
