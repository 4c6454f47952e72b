#include "recorder/memory_gauge.h"

struct memory_gauge memory_gauge_open(struct process *process, struct profile_process *figures)
{
    return (struct memory_gauge){process, .figures = figures};
}

void memory_gauge_close(struct memory_gauge *gauge)
{
    if (gauge->meter)
        heap_meter_free(gauge->meter);
}

void memory_gauge_begin_reads(struct memory_gauge *gauge)
{
    gauge->shared_bytes = process_residence(gauge->process).shared_bytes;
}

void memory_gauge_end_reads(struct memory_gauge *gauge)
{
    int64_t shared_bytes = process_residence(gauge->process).shared_bytes;
    gauge->mapped_in_bytes += MAX(shared_bytes - gauge->shared_bytes, 0);
}

static void enter(int64_t *start_bytes, int64_t *end_bytes, int64_t bytes)
{
    if (!profile_known(*start_bytes))
        *start_bytes = bytes;
    *end_bytes = bytes;
}

void memory_gauge_enter_rss(struct memory_gauge *gauge, int64_t rss_bytes, int64_t footprint_bytes)
{
    /* The kernel may have taken our pages away again. */
    int64_t own_bytes = rss_bytes - gauge->mapped_in_bytes - footprint_bytes;
    struct profile_process *figures = gauge->figures;
    if (rss_bytes)
        enter(&figures->rss_start_bytes, &figures->rss_end_bytes,
              own_bytes > 0 ? own_bytes : rss_bytes);
    figures->rss_peak_bytes = MAX(figures->rss_peak_bytes, figures->rss_end_bytes);
}

void memory_gauge_read_heap(struct memory_gauge *gauge, struct address_space *space)
{
    struct profile_process *figures = gauge->figures;
    int64_t bytes;
    gauge->meter = gauge->meter ?: heap_meter_new(space);
    if (!heap_meter_read(gauge->meter, &bytes))
        return;
    if (gauge->from_zero && !profile_known(figures->heap_start_bytes))
        figures->heap_start_bytes = 0;
    enter(&figures->heap_start_bytes, &figures->heap_end_bytes, bytes);
}
