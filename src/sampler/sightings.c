#include "sampler/sightings.h"

#include "util/hash.h"
#include "util/macros.h"

/** Two event loops of one thread differ in their depth, or at least in their buffers. */
static uint64_t site_of(const struct registers *at, const struct syscall_state *call)
{
    uint64_t site =
        hash_mix(hash_mix(at->value[REGISTER_PC], at->value[REGISTER_SP]), call->number);
    return syscall_traits(call->number) & SYSCALL_ON_EPOLL ? hash_mix(site, call->arguments[1])
                                                           : site;
}

bool sightings_have(const struct sightings *sightings, const struct registers *at,
                    const struct syscall_state *call)
{
    uint64_t site = site_of(at, call);
    for (unsigned i = 0; i < MIN(sightings->count, SIGHTINGS); i++) {
        const struct sighting *seen = &sightings->items[i];
        if (seen->site == site && seen->first_argument == call->arguments[0])
            return true;
    }
    return false;
}

void sightings_add(struct sightings *sightings, const struct registers *at,
                   const struct syscall_state *call)
{
    if (syscall_traits(call->number) & SYSCALL_LEAKS_EINTR &&
        call->arguments[0] != SYSCALL_LOST_ARGUMENT && !sightings_have(sightings, at, call))
        sightings->items[sightings->count++ % SIGHTINGS] =
            (struct sighting){site_of(at, call), call->arguments[0]};
}

uint64_t sightings_only_argument(const struct sightings *sightings, const struct registers *at,
                                 const struct syscall_state *call)
{
    uint64_t site = site_of(at, call), found = SYSCALL_LOST_ARGUMENT;
    for (unsigned i = 0; i < MIN(sightings->count, SIGHTINGS); i++) {
        if (sightings->items[i].site != site)
            continue;
        if (found != SYSCALL_LOST_ARGUMENT)
            return SYSCALL_LOST_ARGUMENT;
        found = sightings->items[i].first_argument;
    }
    return found;
}
