#include "probe/samples.h"

#include "probe/bpf.h"
#include "util/clock.h"
#include "util/hash.h"

#define MIN_DISTANCE_BYTES 1024

/** The distance doubles with each of these parts of the table of blocks, which so hardly fills. */
#define TABLE_PARTS 16

#define MIN_QUOTA 8
#define MAX_QUOTA 512
#define MAX_THINNING 4096
#define PACE_NS (50 * NS_PER_MS)
#define SAMPLES_PER_S 12000
#define STACK_BYTES_PER_SAMPLE 16384 /* a longer stack counts as several samples */

#define MAX_STACK_LOOKUPS 64 /* in one step */
#define MAIN_STACK_MARGIN_BYTES 64

/** In place of a page that was not in memory, so that no walk takes its zeros for the end. */
#define MISSING_BYTE 0xff

/** Below the least quota a site's samples would be too few, so all sites are thinned alike. */
static void set_distances(struct sample_intake *intake)
{
    struct probe_control *control = intake->tables->control;
    size_t full_parts = intake->listed_blocks / (intake->tables->block_capacity / TABLE_PARTS);
    control->quota = (uint64_t)MAX(intake->quota, MIN_QUOTA);
    control->min_distance_bytes = MAX((uint64_t)MIN_DISTANCE_BYTES << MIN(full_parts, TABLE_PARTS),
                                      (uint64_t)(MIN_DISTANCE_BYTES * MIN_QUOTA / intake->quota));
}

static void mark_code(struct sample_intake *intake)
{
    intake->modules_version = address_space_version(intake->target->space);
    /* Left at 0, this entry would make code of every small number. */
    intake->tables->control->code_regions[0] = CODE_REGIONS;
    VEC_FOREACH (mapping, &address_space_maps(intake->target->space)->mappings) {
        if (!mapping->executable || !mapping->inode)
            continue;
        uint64_t first = mapping->start >> CODE_REGION_BITS;
        uint64_t last = MIN((mapping->end - 1) >> CODE_REGION_BITS, first + CODE_REGIONS);
        for (uint64_t region = first; region <= last; region++)
            intake->tables->control->code_regions[region % CODE_REGIONS] = region;
    }
}

/**
 * Tell the program where the stack at @address ends. The main thread's has the environment above
 * it. Another's mapping may have merged with others, but glibc's TCB is at its top. @tid may be 0.
 */
static void put_stack(struct sample_intake *intake, const uint32_t ns_ids[2], pid_t tid,
                      uint64_t address)
{
    const struct mapping *mapping = maps_find(address_space_maps(intake->target->space), address);
    if (!mapping)
        return;
    struct stack_bounds bounds = {mapping->start, mapping->end};
    uint64_t top = ns_ids[0] == ns_ids[1] ? intake->main_stack_start + MAIN_STACK_MARGIN_BYTES
                   : tid                  ? libc_find_thread_pointer(intake->target->process, tid)
                                          : 0;
    if (top >= address && top < bounds.top)
        bounds.top = top;
    bpf_put(intake->tables->stacks_fd, ns_ids, &bounds);
}

/** Until a thread's stack is known its records are long, and would soon fill the ring. */
static void learn_first_stacks(struct sample_intake *intake, pid_t ns_pid)
{
    struct process *process = intake->target->process;
    struct proc_stat stat;
    if (process_read_stat(process, process->live_tid, &stat))
        intake->main_stack_start = stat.program.stack_start;
    AUTO_VEC pid_list tids = {0};
    process_list_threads(process, &tids);
    for (size_t i = 0; i < MIN(tids.count, MAX_STACK_LOOKUPS); i++) {
        pid_t tid = tids.items[i];
        const uint32_t ns_ids[] = {(uint32_t)process_ns_tid(process, tid), (uint32_t)ns_pid};
        put_stack(intake, ns_ids, tid,
                  tid == process->pid ? intake->main_stack_start
                                      : libc_find_thread_pointer(process, tid));
    }
}

struct sample_intake intake_start(const struct alloc_target *target, struct probe_tables *tables,
                                  bool follows_blocks, pid_t ns_pid)
{
    struct sample_intake intake = {target, tables, follows_blocks, .quota = MAX_QUOTA / 2.0,
                                   .paced_ns = clock_now_ns()};
    set_distances(&intake);
    mark_code(&intake);
    learn_first_stacks(&intake, ns_pid);
    return intake;
}

static void learn_stack(struct sample_intake *intake, const struct sample_record *record,
                        int64_t now_ns)
{
    address_space_catch_up(intake->target->space, now_ns);
    bool shares_our_pids = record->ns_pid == (uint32_t)intake->target->process->pid;
    put_stack(intake, (uint32_t[]){record->ns_tid, record->ns_pid},
              shares_our_pids ? (pid_t)record->ns_tid : 0, record->stack_pointer);
}

static struct site_sample copy_sample(const struct sample_record *record)
{
    size_t pages = record->pages_read ? 64 - (size_t)__builtin_clzll(record->pages_read) : 0;
    size_t skipped = record->stack_pointer % PAGE_BYTES;
    size_t size = pages ? pages * PAGE_BYTES - skipped : 0;
    if (record->stack_top)
        size = MIN(size, record->stack_top - record->stack_pointer);
    unsigned char *stack = mem_resize(NULL, size + 1, 1);
    memcpy(stack, (const unsigned char *)(record + 1) + skipped, size);
    for (size_t page = 0; page < pages; page++) {
        size_t start = page ? page * PAGE_BYTES - skipped : 0;
        if (!(record->pages_read >> page & 1))
            memset(stack + start, MISSING_BYTE, (page + 1) * PAGE_BYTES - skipped - start);
    }
    return (struct site_sample){MIN(record->block.weight_bytes, INT64_MAX),
                                record->block.id,
                                (pid_t)record->ns_tid,
                                record->return_address,
                                record->stack_pointer,
                                record->frame_pointer,
                                stack,
                                size};
}

/** Hold the rate of samples, by the share of it that each busy site gets. */
static void pace(struct sample_intake *intake, int64_t now_ns)
{
    if (now_ns - intake->paced_ns < PACE_NS)
        return;
    double allowed = SAMPLES_PER_S * (double)(now_ns - intake->paced_ns) / NS_PER_S;
    intake->quota *= MAX(MIN(allowed / (intake->load + 1), 1.5), 0.5);
    intake->quota = MAX(MIN(intake->quota, MAX_QUOTA), (double)MIN_QUOTA / MAX_THINNING);
    set_distances(intake);
    intake->paced_ns = now_ns;
    intake->load = 0;
}

void intake_collect(struct sample_intake *intake, int64_t now_ns, site_sample_list *samples)
{
    AUTO(int_map_free) struct int_map looked_up = {0};
    const struct sample_record *record;
    for (size_t size, total = 0;
         total < intake->tables->ring_bytes && (record = tables_peek_record(intake->tables, &size));
         total += size) {
        const struct site_sample *sample = VEC_PUSH(samples, copy_sample(record));
        if (intake->follows_blocks && !sample->block_id)
            intake->unfollowed_bytes += (int64_t)sample->weight_bytes;
        intake->new_blocks += sample->block_id != 0;
        /* A thread's first records are long only until its stack is known. */
        intake->load += record->stack_top ? MAX(1, (double)size / STACK_BYTES_PER_SAMPLE) : 1;
        uint64_t unused;
        if (!record->stack_top && looked_up.count < MAX_STACK_LOOKUPS &&
            !int_map_get(&looked_up, record->ns_tid, &unused)) {
            int_map_put(&looked_up, record->ns_tid, 0);
            learn_stack(intake, record, now_ns);
        }
        tables_drop_record(intake->tables, size);
    }
    pace(intake, now_ns);
    if (intake->modules_version != address_space_version(intake->target->space))
        mark_code(intake);
}

static bool append_ids(struct sample_intake *intake, bool is_last, block_id_list *ids)
{
    AUTO(block_listing_free) struct block_listing listing;
    if (!tables_list_blocks(intake->tables, &listing))
        return false;
    for (size_t i = 0; i < listing.count; i++) {
        /* A realloc() that has not returned by the end most likely succeeds. */
        if (!is_last || !(listing.keys[i] & KEY_IN_REALLOC))
            VEC_PUSH(ids, listing.blocks[i].id);
    }
    intake->listed_blocks = listing.count;
    return true;
}

bool intake_list_live(struct sample_intake *intake, bool is_last, block_id_list *ids)
{
    size_t part = intake->tables->block_capacity / TABLE_PARTS;
    if (!intake->follows_blocks || (!is_last && intake->new_blocks < part / 2))
        return false;
    intake->new_blocks = 0;
    /* Twice, since one pass misses a block that realloc() moves to another key meanwhile. */
    if (!append_ids(intake, is_last, ids) || (!is_last && !append_ids(intake, is_last, ids)))
        return false;
    set_distances(intake);
    return true;
}
