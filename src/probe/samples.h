/* Takes samples from the ring, and tells the BPF program how much to sample and to copy. */
#pragma once

#include "alloc/site_source.h"
#include "probe/tables.h"

/** The pointers are borrowed. */
struct sample_intake {
    const struct alloc_target *target;
    struct probe_tables *tables;
    bool follows_blocks;
    int64_t unfollowed_bytes;
    uint64_t main_stack_start;

    size_t listed_blocks, new_blocks; /* in the last list, and sampled since */
    uint64_t modules_version;         /* when their code was last marked */

    double quota; /* that would hold the rate of samples */
    int64_t paced_ns;
    double load; /* since then, in samples with a short stack */
};

/** Tell the program how to sample at first. There is nothing to free. */
struct sample_intake intake_start(const struct alloc_target *target, struct probe_tables *tables,
                                  bool follows_blocks, pid_t ns_pid);

/* As in struct site_source. */
void intake_collect(struct sample_intake *intake, int64_t now_ns, site_sample_list *samples);
bool intake_list_live(struct sample_intake *intake, bool is_last, block_id_list *ids);
