#include "capture/scheduling.h"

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

/** Needs no privilege. Kernels before 6.12 accept the request and ignore it. */
static void shorten_slice(void)
{
    struct scheduling_attributes attributes = {0};
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof(attributes), 0))
        return;
    attributes.runtime_ns = SLICE_NS;
    syscall(SYS_sched_setattr, 0, &attributes, 0);
}

bool scheduling_become_prompt(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){.sched_priority = 1}) == 0)
        return true;
    setpriority(PRIO_PROCESS, 0, -20);
    shorten_slice();
    return false;
}

void placement_init(struct placement *placement)
{
    *placement = (struct placement){0};
    sched_getaffinity(0, sizeof(placement->allowed), &placement->allowed);
}

void placement_note_running(struct placement *placement, int cpu, bool in_short_bursts)
{
    if (cpu >= 0 && cpu < CPU_SETSIZE && CPU_ISSET(cpu, &placement->allowed))
        CPU_SET(cpu, in_short_bursts ? &placement->to_join : &placement->to_avoid);
}

void placement_settle(struct placement *placement)
{
    int cpu = sched_getcpu();
    cpu_set_t wanted = placement->to_join;
    if (!CPU_COUNT(&wanted))
        CPU_XOR(&wanted, &placement->allowed, &placement->to_avoid);
    if (CPU_COUNT(&wanted) && cpu >= 0 && cpu < CPU_SETSIZE && !CPU_ISSET(cpu, &wanted))
        sched_setaffinity(0, sizeof(wanted), &wanted);
    CPU_ZERO(&placement->to_join);
    CPU_ZERO(&placement->to_avoid);
}
