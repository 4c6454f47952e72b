/* Drives the search for places to probe, for the fuzzer and the unit tests. */
#pragma once

#include "arch/probes.h"
#include "arch/x86_64/decode.h"
#include "exercise.h"

/* Jumps to these stand for those to memset() and to another library. The code is at address 0. */
#define COPIER_ADDRESS UINT64_C(0x10000)
#define FOREIGN_ADDRESS UINT64_C(0x20000)

// NOLINTNEXTLINE(readability-non-const-parameter): the callback's type
static inline enum probe_target classify_sample_target(void *source, uint64_t *address)
{
    if (*address < ((const struct exercise_memory *)source)->size)
        return PROBE_TARGET_CODE;
    return *address == COPIER_ADDRESS ? PROBE_TARGET_COPIER : PROBE_TARGET_UNKNOWN;
}

static inline uint64_t sample_function_start(void *source, uint64_t address)
{
    return address < ((const struct exercise_memory *)source)->size;
}

/** For a function of one argument. Aborts if a breakpoint at some point could do harm. */
static inline bool find_sample_points(struct exercise_memory code, size_t max_points_per_return,
                                      probe_point_list *points)
{
    const struct probed_function function = {.arguments = 1, .needs_exits = true};
    const struct probe_request request = {
        {exercise_read, &code}, classify_sample_target, sample_function_start, &function, 1,
        max_points_per_return,
    };
    if (!probe_arch.find_points(&request, points))
        return false;
    VEC_FOREACH (point, points) {
        struct x86_instruction instruction;
        if (point->address >= code.size ||
            !x86_decode(code.bytes + point->address, code.size - point->address, &instruction) ||
            instruction.length != point->length)
            abort();
        if (instruction.map == X86_MAP_PRIMARY &&
            (instruction.opcode == 0xe8 || instruction.opcode == 0x90)) /* call and nop */
            abort();
        VEC_FOREACH (other, points) {
            if (other->address > point->address && other->address < point->address + point->length)
                abort();
        }
    }
    return true;
}
