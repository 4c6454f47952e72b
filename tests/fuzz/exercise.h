/* Drives the readers of binaries, perf maps and stacks, for the fuzzers and property tests. */
#pragma once

#include <sys/mman.h>

#include "elf/code_sweep.h"
#include "profile/profile.h"
#include "runtime/perf_map.h"
#include "runtime/table.h"
#include "symbolize/coverage.h"
#include "symbolize/symbolizer.h"
#include "unwind/unwinder.h"
#include "util/file.h"
#include "util/random.h"

#define EXERCISE_ADDRESSES 24
#define EXERCISE_STACK UINT64_C(0x7f0000000000)

/** A descriptor for a file with these contents. */
static inline int exercise_file(const void *bytes, size_t size)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || !file_write_all(fd, bytes, size))
        abort();
    return fd;
}

static inline uint64_t exercise_code_address(const struct image *image, uint64_t *seed)
{
    size_t count;
    const GElf_Phdr *segments = image_segments(image, &count);
    for (size_t i = 0; i < count; i++) {
        if (segments[i].p_type == PT_LOAD && segments[i].p_flags & PF_X)
            return segments[i].p_vaddr + random_below(seed, segments[i].p_memsz);
    }
    return random_below(seed, 0x10000);
}

/** Ask a binary everything that a recording would. Returns how many addresses got a name. */
static inline size_t exercise_binary(const void *bytes, size_t size)
{
    AUTO(image_freep) struct image *image = NULL;
    AUTO_ERROR struct error *error = image_open(exercise_file(bytes, size), &image);
    if (error)
        return 0;
    struct image_symbol symbol;
    image_find_symbol(image, "main", &symbol);
    free(debug_files_missing_shared_id(image));
    AUTO(finding_pool_free) struct finding_pool fixes = {0};
    module_coverage_of(&fixes, &(struct module){.path = "input", .image = image});

    AUTO(profile_freep) struct profile *profile = profile_new();
    AUTO(rule_table_freep) struct rule_table *rules = runtime_rule_table_new(image);
    AUTO(symbolizer_freep) struct symbolizer *symbolizer = symbolizer_new(image);
    uint64_t seed = 1, distance;
    size_t named = 0;
    for (int i = 0; i < EXERCISE_ADDRESSES; i++) {
        uint64_t address = exercise_code_address(image, &seed);
        rule_table_infer(rules, address, i % 2);
        rule_table_fp_distance(rules, address, i % 2, &distance);
        uint32_t location = catalog_locate(profile->catalog, 0, address, i % 2);
        symbolizer_name(symbolizer, profile->catalog, location);
        named += profile->catalog->locations.items[location].frame_count > 0;
    }
    return named;
}

static inline void exercise_perf_map(const void *bytes, size_t size)
{
    AUTO_CLOSE int fd = exercise_file(bytes, size);
    struct perf_map_query queries[] = {{0, 0, NULL}, {0x1234, 1, NULL}, {UINT64_MAX, 2, NULL}};
    perf_map_search(fd, queries, ARRAY_SIZE(queries), NULL);
    for (size_t i = 0; i < ARRAY_SIZE(queries); i++) {
        if (queries[i].name && strchr(queries[i].name, '\n'))
            abort();
        free(queries[i].name);
    }
}

/** Bytes that serve as code at address 0, and as a stack. */
struct exercise_memory {
    const uint8_t *bytes;
    size_t size;
    struct rule_table *rules; /* if not NULL, the code is this binary's instead */
    bool may_omit_frame_pointer;
};

static inline size_t exercise_read(void *source, uint64_t address, void *buffer, size_t size)
{
    const struct exercise_memory *memory = source;
    if (address >= memory->size)
        return 0;
    size = MIN(size, memory->size - address);
    memcpy(buffer, memory->bytes + address, size);
    return size;
}

static inline bool exercise_locate(void *source, uint64_t address, struct code_region *region_ret)
{
    const struct exercise_memory *memory = source;
    *region_ret =
        (struct code_region){memory->rules ? FRAME_NATIVE : FRAME_JIT, .rules = memory->rules,
                             .may_omit_frame_pointer = memory->may_omit_frame_pointer};
    return address < EXERCISE_STACK;
}

/** Walk @memory as a stack from @pc, and check what holds of every walk. Returns its depth. */
static inline size_t exercise_stack(struct exercise_memory *memory, uint64_t pc, bool knows_fp)
{
    struct snapshot snapshot = {.ranges = {{EXERCISE_STACK, memory->size, memory->bytes}},
                                .range_count = 1};
    registers_set(&snapshot.registers, REGISTER_PC, pc);
    registers_set(&snapshot.registers, REGISTER_SP, EXERCISE_STACK);
    if (knows_fp)
        registers_set(&snapshot.registers, REGISTER_FP, EXERCISE_STACK + 16);
    AUTO(unwinder_freep) struct unwinder *unwinder = unwinder_new();
    struct code_map map = {1, exercise_locate, .code = {exercise_read, memory}};
    memory->may_omit_frame_pointer = !knows_fp;
    const struct walk *walk = unwinder_walk(unwinder, &map, &snapshot);
    if (!walk->frames.count || walk->frames.count > UNWIND_MAX_FRAMES ||
        walk->used_bytes > memory->size ||
        !walk_end_reason(walk->end) != (walk->end == WALK_COMPLETE))
        abort();
    return walk->frames.count;
}

static inline uint64_t exercise_function_start(void *source, uint64_t address)
{
    return addresses_last_up_to(source, address);
}

static inline void exercise_machine(const struct machine_code *machine,
                                    struct exercise_memory *memory)
{
    struct code_reader code = {exercise_read, memory};
    size_t size = memory->size;
    uint64_t middle = size / 8 * 4;
    struct entry_trace trace = {.layout = machine->entry_layout};
    if (machine->correct_layout)
        machine->correct_layout(&code, middle, &trace.layout);
    if (machine->forecast_call)
        machine->forecast_call(&code, 0, middle / 8 * 4, middle / 8 * 4, middle);
    machine->classify_return(&code, middle);
    machine->plt_slot(&code, machine->plt_entry_start(&code, &(struct plt_section){0}, middle));
    machine->trace_to_return(&code, 0, size % 2, &trace.layout);
    machine->trace_from_entry(&code, 0, middle, &trace);
    machine->trace_prologue(&code, 0, &trace);
    AUTO_VEC address_list starts = {0};
    code_sweep(machine, memory->bytes, size, 0, &(address_list){0}, &starts);
    for (size_t i = 0; i < starts.count; i++) {
        if (starts.items[i] >= size || (i && starts.items[i] <= starts.items[i - 1]))
            abort();
    }
    machine->trace_frame(&code, &(struct function_finder){exercise_function_start, &starts}, middle,
                         size % 2);
}

static inline void exercise_code(const uint8_t *bytes, size_t size)
{
    struct exercise_memory memory = {bytes, size, NULL, false};
    exercise_machine(&x86_64_code, &memory);
    exercise_machine(&aarch64_code, &memory);
    exercise_stack(&memory, 0, size % 2);
}
