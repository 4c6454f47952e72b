#include "capture/scheduling.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "util/clock.h"

#define SLICE_NS (100 * NS_PER_US) /* the shortest that the kernel grants */

/* The kernel's struct sched_attr, which only some C libraries declare. */
struct scheduling_attributes {
    uint32_t size, policy;
    uint64_t flags;
    int32_t nice;
    uint32_t priority;
    uint64_t runtime_ns, deadline_ns, period_ns;
};

static bool get_attributes(struct scheduling_attributes *attributes)
{
    return syscall(SYS_sched_getattr, 0, attributes, sizeof(*attributes), 0) == 0;
}

/** Needs no privilege. Kernels before 6.12 accept the request and ignore it. */
static bool shorten_slice(void)
{
    struct scheduling_attributes attributes = {0};
    if (!get_attributes(&attributes))
        return false;
    attributes.runtime_ns = SLICE_NS;
    return syscall(SYS_sched_setattr, 0, &attributes, 0) == 0 && get_attributes(&attributes) &&
           attributes.runtime_ns == SLICE_NS;
}

void scheduling_become_prompt(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    setpriority(PRIO_PROCESS, 0, -20);
    if (!shorten_slice())
        sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1});
}

void placement_init(struct placement *placement)
{
    CPU_ZERO(&placement->allowed);
    CPU_ZERO(&placement->busy);
    sched_getaffinity(0, sizeof(placement->allowed), &placement->allowed);
}

void placement_note_running(struct placement *placement, int cpu)
{
    if (cpu >= 0 && cpu < CPU_SETSIZE)
        CPU_SET(cpu, &placement->busy);
}

void placement_settle(struct placement *placement)
{
    int cpu = sched_getcpu();
    if (cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET(cpu, &placement->busy)) {
        cpu_set_t free;
        CPU_AND(&placement->busy, &placement->busy, &placement->allowed);
        CPU_XOR(&free, &placement->allowed, &placement->busy);
        if (CPU_COUNT(&free))
            sched_setaffinity(0, sizeof(free), &free);
    }
    CPU_ZERO(&placement->busy);
}
