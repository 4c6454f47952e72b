#include "proc/rest_clock.h"

#include <fcntl.h>
#include <sched.h>

#include "util/clock.h"
#include "util/file.h"

#define SCHED_BYTES 512 /* the field is the first */
#define MAX_MOVING_NS (100 * NS_PER_MS)
#define NO_OFFSET INT64_MIN

/** The file begins with the thread's name, which is too short to pass for the field. */
static int64_t parse_exec_start(const char *text)
{
    const char *field = strstr(text, "\nse.exec_start    ");
    const char *colon = field ? strchr(field, ':') : NULL;
    return colon ? (int64_t)(strtod(colon + 1, NULL) * NS_PER_MS) : 0;
}

static int64_t read_own_offset(void)
{
    char text[SCHED_BYTES];
    clock_read_ns(CLOCK_THREAD_CPUTIME_ID); /* which brings the field up to date */
    if (file_read_start(AT_FDCWD, "/proc/thread-self/sched", text, sizeof(text)) <= 0)
        return NO_OFFSET;
    int64_t core_ns = parse_exec_start(text);
    return core_ns ? clock_now_ns() - core_ns : NO_OFFSET;
}

static int64_t measure_offset(int cpu)
{
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof(allowed), &allowed) != 0 || !CPU_ISSET(cpu, &allowed))
        return NO_OFFSET;
    CPU_ZERO(&one);
    CPU_SET(cpu, &one);
    if (sched_setaffinity(0, sizeof(one), &one) != 0)
        return NO_OFFSET;
    int64_t offset_ns = read_own_offset();
    sched_setaffinity(0, sizeof(allowed), &allowed);
    return offset_ns;
}

static int64_t offset_of(struct rest_clock *clock, int cpu)
{
    uint64_t offset_ns = NO_OFFSET;
    if (!int_map_get(&clock->offsets, cpu, &offset_ns) && clock->spent_ns < MAX_MOVING_NS) {
        int64_t start_ns = clock_now_ns();
        offset_ns = measure_offset(cpu);
        clock->spent_ns += clock_now_ns() - start_ns;
        int_map_put(&clock->offsets, cpu, offset_ns);
    }
    return (int64_t)offset_ns;
}

int64_t rest_clock_last_run_ns(struct rest_clock *clock, const struct process *process, pid_t tid,
                               int64_t *runs_ret)
{
    char text[SCHED_BYTES];
    struct proc_stat stat;
    *runs_ret = process_count_runs(process, tid);
    if (!process_read_stat(process, tid, &stat) || stat.state == 'R' ||
        process_read_thread_file(process, tid, "sched", text, sizeof(text)) <= 0 ||
        process_count_runs(process, tid) != *runs_ret)
        return 0;
    int64_t core_ns = parse_exec_start(text), offset_ns = offset_of(clock, stat.cpu);
    return core_ns && offset_ns != NO_OFFSET ? MAX(core_ns + offset_ns, 0) : 0;
}

void rest_clock_free(struct rest_clock *clock)
{
    int_map_free(&clock->offsets);
}
