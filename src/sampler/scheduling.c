#include "sampler/scheduling.h"

#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "util/cleanup.h"
#include "util/clock.h"
#include "util/macros.h"

#define SLICE_NS (100 * NS_PER_US) /* the shortest that the kernel grants */
#define REAL_TIME_NS (2 * NS_PER_MS)
#define RAISED_NICENESS (-20)
#define TURN_NS (30 * NS_PER_MS)
#define NUDGE_DELAY_NS (50 * NS_PER_US)
#define NUDGE_AGAIN_NS (200 * NS_PER_US)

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

static bool set_policy(int policy)
{
    struct sched_param lowest = {.sched_priority = sched_get_priority_min(policy)};
    return sched_setscheduler(0, policy, &lowest) == 0;
}

struct priority priority_raise(void)
{
    prctl(PR_SET_TIMERSLACK, 1);
    struct priority priority = {.is_real_time = set_policy(SCHED_FIFO), .woken_ns = clock_now_ns()};
    if (!priority.is_real_time)
        shorten_slice();
    return priority;
}

int priority_take_share(void)
{
    int niceness = getpriority(PRIO_PROCESS, 0);
    if (niceness <= 0)
        setpriority(PRIO_PROCESS, 0, RAISED_NICENESS);
    return niceness;
}

void priority_note_wake(struct priority *priority)
{
    priority->woken_ns = clock_now_ns();
}

void priority_pace(struct priority *priority)
{
    if (!priority->is_real_time || priority->is_paced ||
        clock_now_ns() - priority->woken_ns < REAL_TIME_NS)
        return;
    priority->is_paced = set_policy(SCHED_OTHER);
    shorten_slice();
}

void priority_resume(struct priority *priority)
{
    if (priority->is_paced)
        set_policy(SCHED_FIFO);
    priority->is_paced = false;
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

bool placement_ask_to_leave(struct placement *placement, bool at_once)
{
    placement->turn_ns = MAX(placement->turn_ns, at_once ? 0 : TURN_NS);
    placement->wants_to_leave = CPU_COUNT(&placement->allowed) > 1;
    return placement->wants_to_leave;
}

void placement_settle(struct placement *placement)
{
    int cpu = sched_getcpu();
    cpu_set_t wanted = placement->to_join;
    if (!CPU_COUNT(&wanted))
        CPU_XOR(&wanted, &placement->allowed, &placement->to_avoid);
    if (!CPU_COUNT(&wanted) && placement->wants_to_leave)
        wanted = placement->allowed;
    if (cpu >= 0 && cpu < CPU_SETSIZE && clock_now_ns() >= placement->stay_until_ns) {
        if (placement->wants_to_leave && CPU_COUNT(&wanted) > 1)
            CPU_CLR(cpu, &wanted);
        if (CPU_COUNT(&wanted) && !CPU_ISSET(cpu, &wanted)) {
            placement->chosen = wanted;
            placement_resume(placement);
            placement->stay_until_ns = clock_now_ns() + placement->turn_ns;
        }
    }
    placement->wants_to_leave = false;
    placement->turn_ns = 0;
    CPU_ZERO(&placement->to_join);
    CPU_ZERO(&placement->to_avoid);
}

void placement_resume(const struct placement *placement)
{
    if (CPU_COUNT(&placement->chosen))
        sched_setaffinity(0, sizeof(placement->chosen), &placement->chosen);
}

void placement_keep_beside(pthread_t thread, int *cpu)
{
    int ours = sched_getcpu();
    if (ours == *cpu || ours < 0 || ours >= CPU_SETSIZE)
        return;
    cpu_set_t here;
    CPU_ZERO(&here);
    CPU_SET(ours, &here);
    pthread_setaffinity_np(thread, sizeof(here), &here);
    *cpu = ours;
}

static void *wake_up_when_told(void *opaque)
{
    const struct nudger *nudger = opaque;
    for (uint64_t count; read(nudger->timer_fd, &count, sizeof(count)) > 0;)
        continue;
    return NULL;
}

void nudger_arm(struct nudger *nudger, int64_t time_ns)
{
    if (!nudger->is_started) {
        *nudger = (struct nudger){.is_started = true, .cpu = -1};
        nudger->timer_fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC);
        if (pthread_create(&nudger->thread, NULL, wake_up_when_told, nudger))
            cleanup_close(&nudger->timer_fd);
    }
    if (nudger->timer_fd < 0)
        return;
    placement_keep_beside(nudger->thread, &nudger->cpu);
    struct itimerspec when = {clock_timespec(NUDGE_AGAIN_NS),
                              clock_timespec(time_ns + NUDGE_DELAY_NS)};
    nudger->is_armed = timerfd_settime(nudger->timer_fd, TFD_TIMER_ABSTIME, &when, NULL) == 0;
}

void nudger_disarm(struct nudger *nudger)
{
    if (nudger->is_armed)
        timerfd_settime(nudger->timer_fd, 0, &(struct itimerspec){0}, NULL);
    nudger->is_armed = false;
}
