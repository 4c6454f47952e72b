/*
 * Walks copies of this program's own stacks with libdwfl and with our unwinder, checks that they
 * agree, and prints the nanoseconds per frame of each as JSON.
 */
#include <elfutils/libdwfl.h>
#include <pthread.h>
#include <stdio.h>
#include <ucontext.h>

#include "recorder/stack_builder.h"
#include "runtime/table.h"
#include "sink/sum.h"
#include "target.h"
#include "unwind/unwinder.h"
#include "util/clock.h"

#define STACKS 64
#define ROUNDS 15
#define PASSES 20 /* of ours for each of libdwfl's, so that both take measurable time */

struct bench {
    struct snapshot snapshots[STACKS];
    size_t taken;
    uintptr_t stack_end;

    const struct snapshot *walked; /* by libdwfl */
    VEC(uint64_t) addresses;

    struct address_space *space;
    struct rule_table *rules[64]; /* by loaded module */
};

static uint64_t register_in(const ucontext_t *context, unsigned number)
{
#ifdef __aarch64__
    return number == REGISTER_PC   ? context->uc_mcontext.pc
           : number == REGISTER_SP ? context->uc_mcontext.sp
                                   : context->uc_mcontext.regs[number];
#else
    static const int slots[REGISTER_COUNT] = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI,
                                              REG_RBP, REG_RSP, REG_R8,  REG_R9,  REG_R10, REG_R11,
                                              REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
    return context->uc_mcontext.gregs[slots[number]];
#endif
}

static NOINLINE void take_snapshot(struct bench *bench)
{
    ucontext_t context = {0};
    getcontext(&context);
    struct snapshot *snapshot = &bench->snapshots[bench->taken++];
    for (unsigned i = 0; i < REGISTER_COUNT; i++)
        registers_set(&snapshot->registers, i, register_in(&context, i));
    uintptr_t sp = snapshot->registers.value[REGISTER_SP], size = bench->stack_end - sp;
    snapshot->ranges[0] =
        (struct stack_range){sp, size, memcpy(mem_alloc(size, 1), (void *)sp, size)};
    snapshot->range_count = 1;
    snapshot->time_ns = clock_now_ns();
}

static NOINLINE void descend(struct bench *bench, int depth);

static int compare_and_descend(const void *depth, const void *unused, void *bench)
{
    descend(bench, *(const int *)depth - 1);
    return unused == NULL;
}

/** Every fifth level goes through libc, and every third has a frame of variable size. */
static NOINLINE void descend(struct bench *bench, int depth)
{
    if (!depth) {
        take_snapshot(bench);
    } else if (depth % 5 == 0) {
        qsort_r((int[]){depth, depth}, 2, sizeof(int), compare_and_descend, bench);
    } else {
        char buffer[depth % 3 ? 1 : depth * 8];
        __asm__ volatile("" : : "r"(buffer) : "memory");
        descend(bench, depth - 1);
    }
    KEEP_FRAME();
}

static void *take_snapshots(void *opaque)
{
    struct bench *bench = opaque;
    bench->stack_end = (uintptr_t)pthread_self(); /* glibc keeps this block just above the stack */
    for (int i = 0; i < STACKS; i++)
        descend(bench, 5 + i % 32);
    return NULL;
}

static pid_t next_thread(Dwfl *dwfl, void *bench, void **thread_ret)
{
    (void)dwfl;
    pid_t tid = *thread_ret ? 0 : getpid();
    *thread_ret = bench;
    return tid;
}

static bool read_word(Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *word_ret, void *opaque)
{
    (void)dwfl;
    const struct stack_range *range = &((struct bench *)opaque)->walked->ranges[0];
    if (address - range->start > range->size - sizeof(*word_ret))
        return false;
    memcpy(word_ret, range->bytes + (address - range->start), sizeof(*word_ret));
    return true;
}

static bool set_registers(Dwfl_Thread *thread, void *opaque)
{
    const struct bench *bench = opaque;
    return dwfl_thread_state_registers(thread, 0, REGISTER_COUNT, bench->walked->registers.value);
}

static int note_frame(Dwfl_Frame *frame, void *opaque)
{
    Dwarf_Addr pc;
    REQUIRE(dwfl_frame_pc(frame, &pc, NULL));
    VEC_PUSH(&((struct bench *)opaque)->addresses, pc);
    return DWARF_CB_OK;
}

static int walk_thread(Dwfl_Thread *thread, void *bench)
{
    return dwfl_thread_getframes(thread, note_frame, bench);
}

static void walk_with_dwfl(struct bench *bench, Dwfl *dwfl, const struct snapshot *snapshot)
{
    bench->walked = snapshot;
    bench->addresses.count = 0;
    REQUIRE(dwfl_getthreads(dwfl, walk_thread, bench) == 0);
}

static Dwfl *open_dwfl(struct bench *bench)
{
    static const Dwfl_Callbacks files = {.find_elf = dwfl_linux_proc_find_elf,
                                         .find_debuginfo = dwfl_build_id_find_debuginfo};
    static const Dwfl_Thread_Callbacks threads = {.next_thread = next_thread,
                                                  .memory_read = read_word,
                                                  .set_initial_registers = set_registers};
    unsetenv("DEBUGINFOD_URLS");
    Dwfl *dwfl = dwfl_begin(&files);
    REQUIRE(dwfl && dwfl_linux_proc_report(dwfl, getpid()) == 0 &&
            dwfl_report_end(dwfl, NULL, NULL) == 0 &&
            dwfl_attach_state(dwfl, NULL, getpid(), &threads, bench));
    return dwfl;
}

static bool locate(void *opaque, uint64_t address, struct code_region *region_ret)
{
    struct bench *bench = opaque;
    const struct loaded_module *loaded = address_space_find(bench->space, address);
    size_t count;
    REQUIRE(loaded);
    uint32_t index = loaded - address_space_modules(bench->space, &count);
    REQUIRE(index < ARRAY_SIZE(bench->rules));
    if (!bench->rules[index])
        bench->rules[index] = runtime_rule_table_new(loaded->module->image);
    *region_ret =
        (struct code_region){FRAME_NATIVE, false, index, bench->rules[index], loaded->bias};
    return true;
}

/** Returns the number of frames in all the stacks. */
static size_t check_agreement(struct bench *bench, Dwfl *dwfl, struct unwinder *unwinder,
                              const struct code_map *map)
{
    size_t frames = 0;
    for (size_t i = 0; i < STACKS; i++) {
        walk_with_dwfl(bench, dwfl, &bench->snapshots[i]);
        const struct walk *walk = unwinder_walk(unwinder, map, &bench->snapshots[i]);
        REQUIRE(walk->end == WALK_COMPLETE && walk->frames.count == bench->addresses.count);
        for (size_t level = 0; level < walk->frames.count; level++)
            REQUIRE(walk->frames.items[level].address == bench->addresses.items[level]);
        frames += walk->frames.count;
    }
    return frames;
}

int main(void)
{
    static struct bench bench;
    static struct process self;
    pthread_join(start_thread(take_snapshots, &bench), NULL);
    REQUIRE(!process_open(getpid(), &self));
    struct module_cache *cache = module_cache_new(NULL);
    bench.space = address_space_new(&self, cache);
    struct stream stream = {.catalog = catalog_new()};
    struct sum sum = sum_open(&stream);
    VEC_PUSH(&stream.sinks, &sum.sink);
    struct sample_process process = stream_new_process(&stream);
    struct sample_thread thread = stream_new_thread(&stream, &process);
    struct stack_builder *builder = stack_builder_new(&stream, cache);
    struct unwinder *unwinder = unwinder_new();
    struct code_map map = {.version = 1, .locate = locate, .code.source = &bench};
    Dwfl *dwfl = open_dwfl(&bench);
    double frames = (double)check_agreement(&bench, dwfl, unwinder, &map);

    for (int round = 0; round < ROUNDS; round++) {
        int64_t began = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < STACKS; i++)
            walk_with_dwfl(&bench, dwfl, &bench.snapshots[i]);
        int64_t theirs = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < PASSES * STACKS; i++)
            unwinder_walk(unwinder, &map, &bench.snapshots[i % STACKS]);
        int64_t walked = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        for (size_t i = 0; i < PASSES * STACKS; i++) {
            struct sample sample = {.thread = &thread, .count = 1};
            sample.stack =
                stack_builder_add(builder, bench.space, NULL, &bench.snapshots[i % STACKS]).stack;
            stream_send_sample(&stream, &sample);
            stack_pool_release(&stream.stacks, sample.stack);
        }
        int64_t stored = clock_read_ns(CLOCK_THREAD_CPUTIME_ID);
        printf("{\"frames\": %.0f, \"libdwfl\": %f, \"walk\": %f, \"walk and store\": %f}\n",
               frames, (theirs - began) / frames, (walked - theirs) / frames / PASSES,
               (stored - walked) / frames / PASSES);
    }
    fflush(stdout);
    _exit(0);
}
