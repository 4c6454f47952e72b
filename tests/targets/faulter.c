/*
 * The thread "faulter" has the kernel give it fresh pages over and over, and "cruncher" stays in
 * its own code. For each line it gets, it says what the kernel has counted for the former.
 */
#include <sys/mman.h>
#include <sys/resource.h>

#include "target.h"

#define REGION_BYTES (4 << 20)
#define PAGE_BYTES 4096

static _Atomic int64_t user_ns, system_ns, faults;

static int64_t timeval_ns(struct timeval time)
{
    return time.tv_sec * INT64_C(1000000000) + time.tv_usec * 1000;
}

static NOINLINE void touch_fresh_pages(void)
{
    volatile char *region =
        mmap(NULL, REGION_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(region != MAP_FAILED);
    for (size_t offset = 0; offset < REGION_BYTES; offset += PAGE_BYTES)
        region[offset] = 1;
    munmap((void *)region, REGION_BYTES);
}

static void *fault(void *unused)
{
    name_thread("faulter");
    for (struct rusage usage;;) {
        touch_fresh_pages();
        getrusage(RUSAGE_THREAD, &usage);
        user_ns = timeval_ns(usage.ru_utime);
        system_ns = timeval_ns(usage.ru_stime);
        faults = usage.ru_minflt;
    }
    return unused;
}

static void *crunch(void *unused)
{
    name_thread("cruncher");
    burn(UINT64_MAX);
    return unused;
}

int main(void)
{
    name_thread("main");
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    start_thread(fault, NULL);
    start_thread(crunch, NULL);
    say_ready();
    for (;;) {
        await_line();
        printf("{\"user_ns\": %ld, \"system_ns\": %ld, \"faults\": %ld}\n", user_ns, system_ns,
               faults);
        fflush(stdout);
    }
}
