#include "alloc/preload_footprint.h"

#include <fcntl.h>

#include "util/clock.h"

#define PAGEMAP_PRESENT (UINT64_C(1) << 63)
#define PAGEMAP_SWAPPED (UINT64_C(1) << 62)
#define PAGEMAP_EXCLUSIVE (UINT64_C(1) << 56)

/** Without a new sample, only swapping changes it. */
#define RESTING_INTERVAL_NS NS_PER_S

size_t preload_footprint_count(const uint64_t *pages, size_t count, size_t swapped)
{
    /*
     * A page that was only read is present too, but in no RSS. An idle library does that to the
     * first. The others are written first, and count even if they are shared since a fork.
     */
    size_t present = 0, away = 0;
    for (size_t i = 0; i < count; i++) {
        present += (pages[i] & PAGEMAP_PRESENT) && (i > 0 || (pages[i] & PAGEMAP_EXCLUSIVE));
        away += (pages[i] & PAGEMAP_SWAPPED) != 0;
    }
    /* While the kernel moves a page, as it does to compact memory, it only looks swapped out. */
    return present + away - MIN(away, swapped);
}

/** How much of the @size bytes at @start is resident, or -1. */
static int64_t measure(struct process *process, uint64_t start, size_t size)
{
    size_t page_bytes = (size_t)getpagesize();
    size_t first = start / page_bytes, count = (start + size - 1) / page_bytes + 1 - first;
    AUTO_FREE uint64_t *pages = mem_resize(NULL, count, sizeof(*pages));
    AUTO_CLOSE int fd = process_open_entry(process, "pagemap", O_RDONLY);
    size_t wanted = count * sizeof(*pages);
    if (fd < 0 || pread(fd, pages, wanted, (off_t)(first * sizeof(*pages))) != (ssize_t)wanted)
        return -1;
    char status[PROC_STATUS_SIZE];
    if (process_read_thread_file(process, process->live_tid, "status", status, sizeof(status)) <= 0)
        return -1;
    size_t swapped = (size_t)proc_status_last_number(status, "VmSwap", 0) * 1024 / page_bytes;
    return (int64_t)(preload_footprint_count(pages, count, swapped) * page_bytes);
}

void preload_footprint_update(struct preload_footprint *footprint,
                              const struct preload_library *library, struct process *process)
{
    struct site_heads heads;
    if (!preload_read(library, PRELOAD_ADDRESS(library, ring.heads), &heads, sizeof(heads)))
        return;
    int64_t now_ns = clock_now_ns();
    bool is_same = memcmp(&heads, &footprint->heads, sizeof(heads)) == 0;
    if (is_same && footprint->is_settled && now_ns - footprint->measured_ns < RESTING_INTERVAL_NS)
        return;
    int64_t bytes =
        library->has_only_ring
            ? measure(process, library->ring, sizeof(struct site_ring))
            : measure(process, PRELOAD_ADDRESS(library, control), sizeof(struct site_memory));
    if (bytes >= 0)
        *footprint =
            (struct preload_footprint){bytes, now_ns, heads, is_same && bytes == footprint->bytes};
}
