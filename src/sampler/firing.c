#include "sampler/firing.h"

#include <linux/perf_event.h>

#include "arch/thread.h"
#include "util/bytes.h"
#include "util/macros.h"

static void parse_kernel_chain(struct bytes *bytes, struct snapshot *snapshot)
{
    uint64_t count = bytes_unsigned(bytes, 8);
    struct bytes chain = *bytes;
    if (!bytes_skip(bytes, MIN(count, UINT32_MAX) * 8) || count < 2 ||
        bytes_unsigned(&chain, 8) != (uint64_t)PERF_CONTEXT_KERNEL)
        return;
    snapshot->extras[snapshot->extra_count++] =
        (struct snapshot_extra){EXTRA_KERNEL_CHAIN, (count - 1) * 8, chain.at};
}

static bool parse_firing(struct bytes *bytes, bool with_kernel_chain, struct firing *firing)
{
    struct snapshot *snapshot = &firing->snapshot;
    firing->pid = (pid_t)bytes_unsigned(bytes, 4);
    firing->tid = (pid_t)bytes_unsigned(bytes, 4);
    snapshot->time_ns = bytes_signed(bytes, 8);
    if (with_kernel_chain)
        parse_kernel_chain(bytes, snapshot);
    if (bytes_unsigned(bytes, 8) != PERF_SAMPLE_REGS_ABI_64)
        return false;
    for (size_t i = 0; i < REGISTER_COUNT; i++)
        registers_set(&snapshot->registers, arch_thread.perf_registers[i],
                      bytes_unsigned(bytes, 8));

    /* The room for the stack is always the same, and then comes how much of it was filled. */
    uint64_t room = bytes_unsigned(bytes, 8);
    const unsigned char *stack = bytes->at;
    bytes_skip(bytes, room);
    uint64_t filled = bytes_unsigned(bytes, 8);
    snapshot->ranges[snapshot->range_count++] =
        (struct stack_range){snapshot->registers.value[REGISTER_SP], filled, stack};
    return !bytes->overrun && filled && filled <= room;
}

enum record_kind firing_parse(const void *record, size_t size, bool with_kernel_chain,
                              struct firing *firing_ret)
{
    struct bytes bytes = bytes_from(record, size, 0);
    uint64_t type = bytes_unsigned(&bytes, 4), misc = bytes_unsigned(&bytes, 2);
    bytes_skip(&bytes, 2);
    *firing_ret = (struct firing){
        .in_kernel = (misc & PERF_RECORD_MISC_CPUMODE_MASK) != PERF_RECORD_MISC_USER,
        .snapshot = {.syscall.number = SYSCALL_NONE, .is_from_clock = true},
    };
    if (type == PERF_RECORD_COMM && misc & PERF_RECORD_MISC_COMM_EXEC)
        return RECORD_EXEC;
    if (type == PERF_RECORD_LOST) {
        bytes_skip(&bytes, 8);
        firing_ret->lost = (uint32_t)bytes_unsigned(&bytes, 8);
        return RECORD_LOST;
    }
    return type == PERF_RECORD_SAMPLE && parse_firing(&bytes, with_kernel_chain, firing_ret)
               ? RECORD_FIRING
               : RECORD_OTHER;
}
