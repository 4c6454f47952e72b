#include "probe/stopwatch.h"

#include <fcntl.h>
#include <link.h>

#include "util/clock.h"
#include "util/file.h"

#define CALLS_PER_READING 64
#define FIRST_READINGS 4
#define BLOCK_CAPACITY 1024

/** The first module is the program. */
static int note_bias(struct dl_phdr_info *module, size_t size, void *bias_ret)
{
    (void)size;
    *(uint64_t *)bias_ret = module->dlpi_addr;
    return 1;
}

static bool read_file(void *fd, uint64_t position, void *buffer, size_t size)
{
    return pread(*(int *)fd, buffer, size, (off_t)position) == (ssize_t)size;
}

static size_t read_code(void *bias, uint64_t address, void *buffer, size_t size)
{
    memcpy(buffer, (const void *)(uintptr_t)(*(uint64_t *)bias + address), size);
    return size;
}

static enum probe_target classify(void *source, uint64_t *address)
{
    (void)source, (void)address;
    return PROBE_TARGET_CODE;
}

/** Treat it as a malloc() that returns its argument. */
static bool add_specimen(struct stopwatch *stopwatch, struct probe_specimen specimen)
{
    uint64_t *bias = &stopwatch->subject.bias;
    const struct probed_function function = {(uintptr_t)specimen.call - *bias, 1,
                                             .needs_exits = true};
    const struct probe_request request = {
        {read_code, bias}, classify, NULL, &function, 1, specimen.max_points_per_return,
    };
    AUTO_VEC probe_point_list points = {0};
    bool is_found = probe_arch.find_points(&request, &points);
    VEC_APPEND(&stopwatch->plan.points, points.items, points.count);
    return is_found;
}

struct error *stopwatch_start(struct stopwatch *stopwatch, bool as_link)
{
    *stopwatch = (struct stopwatch){
        .subject = {&stopwatch->plan, .tables = &stopwatch->tables, .is_only_timed = true}};
    dl_iterate_phdr(note_bias, &stopwatch->subject.bias);
    VEC_PUSH(&stopwatch->plan.signatures, (struct signature){.size = 1});
    AUTO_CLOSE int fd = file_open(AT_FDCWD, "/proc/self/exe", O_RDONLY);
    if (!headers_read(read_file, &fd, HEADERS_IN_FILE, &stopwatch->headers) ||
        !add_specimen(stopwatch, probe_arch.emulated) ||
        !add_specimen(stopwatch, probe_arch.stepped))
        return error_new(ERROR_FAILURE, "cannot read our own code, on which probes are timed");

    TRY(tables_open(&stopwatch->tables, 0, BLOCK_CAPACITY));
    TRY(attachment_open(&stopwatch->attachment, &stopwatch->subject,
                        (struct probed_file){fd, &stopwatch->headers}, getpid(), as_link));
    stopwatch->tables.control->min_distance_bytes = INT32_MAX;
    stopwatch->tables.control->is_active = true;
    for (int i = 0; i < FIRST_READINGS; i++)
        stopwatch_read(stopwatch);
    if (!tables_count_hits(&stopwatch->tables, 0))
        return error_new(ERROR_FAILURE,
                         "a probe on our own code did not fire, so none can be timed");
    return NULL;
}

/** One call has two hits: an emulated one at its entry, and one at its exit. */
static double time_call_ns(struct probe_specimen specimen)
{
    int64_t start_ns = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
    for (int i = 0; i < CALLS_PER_READING; i++)
        specimen.call((void *)sizeof(void *));
    return (double)(clock_read_ns(CLOCK_THREAD_CPUTIME_ID) - start_ns) / CALLS_PER_READING;
}

static int compare_readings(const void *a, const void *b)
{
    return COMPARE(*(const double *)a, *(const double *)b);
}

static double median(const double *readings, size_t count)
{
    double sorted[STOPWATCH_READINGS];
    memcpy(sorted, readings, count * sizeof(*sorted));
    qsort(sorted, count, sizeof(*sorted), compare_readings);
    return sorted[count / 2];
}

struct hit_costs stopwatch_read(struct stopwatch *stopwatch)
{
    size_t index = stopwatch->count++ % STOPWATCH_READINGS;
    size_t count = MIN(stopwatch->count, STOPWATCH_READINGS);
    double emulated_ns = stopwatch->emulated_ns[index] = time_call_ns(probe_arch.emulated) / 2;
    stopwatch->stepped_ns[index] = MAX(time_call_ns(probe_arch.stepped) - emulated_ns, emulated_ns);
    return (struct hit_costs){median(stopwatch->emulated_ns, count),
                              median(stopwatch->stepped_ns, count)};
}
