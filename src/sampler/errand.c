#include "sampler/errand.h"

#include "sampler/scheduling.h"
#include "util/clock.h"

#define PATIENCE_NS (100 * NS_PER_US)

static void *run_errands(void *opaque)
{
    struct errand *errand = opaque;
    for (;;) {
        if (sem_wait(&errand->asked))
            continue;
        errand->job(errand->argument);
        sem_post(&errand->done);
    }
    return NULL;
}

bool errand_prepare(struct errand *errand)
{
    if (!errand->is_started) {
        errand->cpu = -1;
        sem_init(&errand->asked, false, 0);
        sem_init(&errand->done, false, 0);
        if (pthread_create(&errand->thread, NULL, run_errands, errand))
            return false;
        errand->is_started = true;
        pthread_getcpuclockid(errand->thread, &errand->clock);
    }
    /* Waking a thread on another core would take longer than most jobs do. */
    placement_keep_beside(errand->thread, &errand->cpu);
    return true;
}

void errand_begin(struct errand *errand, void (*job)(void *argument), void *argument)
{
    errand->job = job;
    errand->argument = argument;
    sem_post(&errand->asked);
}

bool errand_await(struct errand *errand)
{
    for (int64_t worked_ns = -1;;) {
        struct timespec until = clock_timespec(clock_read_ns(CLOCK_REALTIME) + PATIENCE_NS);
        if (sem_timedwait(&errand->done, &until) == 0)
            return true;
        int64_t before_ns = worked_ns;
        worked_ns = clock_read_ns(errand->clock);
        if (worked_ns == before_ns)
            return false;
    }
}

static void do_nothing(void *unused)
{
    (void)unused;
}

void errand_warm_up(struct errand *errand)
{
    if (!errand_prepare(errand))
        return;
    errand_begin(errand, do_nothing, NULL);
    while (!errand_await(errand))
        continue;
}
