/*
 * Usage: stepper PID ROUNDS STEPS
 *
 * Runs a thread one instruction at a time, walks its stack at each new address, and compares that
 * with the calls and returns that it has seen. Between rounds the thread runs freely. It prints a
 * line of JSON for each walk that is cut or wrong, and then the totals.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

#include "proc/maps.h"
#include "runtime/table.h"
#include "sampler/tracer.h"
#include "target.h"
#include "unwind/unwinder.h"
#include "util/hash.h"

#define FREE_RUN_US 700

struct binary {
    const char *path;
    struct image *image;
    struct rule_table *rules;
    uint64_t bias;
};

struct call {
    uint64_t return_address, caller_sp;
};

struct stepper {
    struct process process;
    struct maps maps;
    VEC(struct binary) binaries;
    struct unwinder *unwinder;
    VEC(struct call) calls; /* that are in progress, of those that this round has seen */
    struct int_map walked;
    size_t walks, compared, cut, wrong;
    unsigned char stack[MIB];
};

static void open_binaries(struct stepper *stepper)
{
    VEC_FOREACH (mapping, &stepper->maps.mappings) {
        struct binary binary = {.path = mapping->path};
        int fd = mapping->offset ? -1 : open(mapping->path, O_RDONLY | O_CLOEXEC);
        AUTO_ERROR struct error *error = fd < 0 ? NULL : image_open(fd, &binary.image);
        if (fd < 0 || error)
            continue;
        binary.rules = runtime_rule_table_new(binary.image);
        binary.bias = mapping->start - headers_base_address(&image_file(binary.image)->headers);
        VEC_PUSH(&stepper->binaries, binary);
    }
}

static bool locate(void *opaque, uint64_t address, struct code_region *region_ret)
{
    const struct stepper *stepper = opaque;
    const struct mapping *mapping = maps_find(&stepper->maps, address);
    VEC_FOREACH (binary, &stepper->binaries) {
        if (mapping && mapping->executable && strcmp(binary->path, mapping->path) == 0) {
            *region_ret = (struct code_region){
                FRAME_NATIVE, false, binary - stepper->binaries.items, binary->rules, binary->bias};
            return true;
        }
    }
    return false;
}

static size_t read_memory(void *opaque, uint64_t address, void *buffer, size_t size)
{
    return process_read_some(&((struct stepper *)opaque)->process, address, buffer, size);
}

static bool agrees_with_calls(const struct stepper *stepper, const struct walk *walk)
{
    for (size_t i = 1; i < walk->frames.count && i <= stepper->calls.count; i++) {
        const struct call *call = &stepper->calls.items[stepper->calls.count - i];
        if (walk->frames.items[i].address != call->return_address ||
            walk->frames.items[i].sp != call->caller_sp)
            return false;
    }
    /* The outermost frame is never the one that runs. */
    return walk->end != WALK_COMPLETE || walk->frames.count > MAX(stepper->calls.count, 1);
}

static void check_walk(struct stepper *stepper, struct snapshot *snapshot)
{
    uint64_t start = snapshot->registers.value[REGISTER_SP] - arch_thread.red_zone;
    snapshot->ranges[snapshot->range_count++] = (struct stack_range){
        start, read_memory(stepper, start, stepper->stack, sizeof(stepper->stack)), stepper->stack};
    const struct walk *walk = unwinder_walk(
        stepper->unwinder, &(struct code_map){1, locate, .code = {read_memory, stepper}}, snapshot);
    const struct frame *last = &walk->frames.items[walk->frames.count - 1];
    if (last->kind != FRAME_NATIVE) /* the vDSO */
        return;
    bool is_cut = walk->end != WALK_COMPLETE, is_wrong = !agrees_with_calls(stepper, walk);
    stepper->walks++;
    stepper->compared += stepper->calls.count > 0;
    stepper->cut += is_cut;
    stepper->wrong += is_wrong;
    if (!is_cut && !is_wrong)
        return;
    const struct frame *shown = is_wrong ? walk->frames.items : last;
    const struct binary *binary = &stepper->binaries.items[shown->module];
    printf("{\"end\": \"%s\", \"module\": \"%s\", \"address\": \"0x%" PRIx64 "\"}\n",
           is_wrong ? "wrong" : finding_kind_name(walk_end_reason(walk->end)->kind), binary->path,
           shown->address - binary->bias);
}

static void await_stop(pid_t pid)
{
    int status;
    REQUIRE(waitpid(pid, &status, __WALL) == pid && WIFSTOPPED(status));
}

/** A stack pointer that leaves the range of the calls has switched stacks, or ended them. */
static void drop_ended_calls(struct stepper *stepper, const struct registers *now)
{
    uint64_t pc = now->value[REGISTER_PC], sp = now->value[REGISTER_SP];
    while (stepper->calls.count) {
        const struct call *call = &stepper->calls.items[stepper->calls.count - 1];
        if (call->caller_sp - sp < MIB && (sp != call->caller_sp || pc != call->return_address))
            return;
        stepper->calls.count--;
    }
}

static void step_once(struct stepper *stepper)
{
    pid_t pid = stepper->process.pid;
    struct tracer_event event = {.tid = pid};
    REQUIRE(tracer_read_registers(&event));
    struct snapshot snapshot = {.registers = event.state.registers};
    drop_ended_calls(stepper, &snapshot.registers);

    uint64_t pc = snapshot.registers.value[REGISTER_PC], unused;
    uint64_t key = hash_mix(pc, stepper->calls.count
                                    ? stepper->calls.items[stepper->calls.count - 1].return_address
                                    : 0);
    if (!int_map_get(&stepper->walked, key, &unused)) {
        int_map_put(&stepper->walked, key, true);
        check_walk(stepper, &snapshot);
    }
    uint8_t bytes[16];
    struct code_instruction instruction;
    if (code_arch.describe(bytes, read_memory(stepper, pc, bytes, sizeof(bytes)), &instruction) &&
        instruction.flow == CODE_CALLS)
        VEC_PUSH(&stepper->calls,
                 (struct call){pc + instruction.length, snapshot.registers.value[REGISTER_SP]});
    REQUIRE(ptrace(PTRACE_SINGLESTEP, pid, NULL, NULL) == 0);
    await_stop(pid);
}

int main(int argc, char **argv)
{
    static struct stepper stepper;
    REQUIRE(argc == 4);
    pid_t pid = (pid_t)strtol(argv[1], NULL, 10);
    REQUIRE(!process_open(pid, &stepper.process) && !maps_read(&stepper.process, &stepper.maps));
    open_binaries(&stepper);
    stepper.unwinder = unwinder_new();
    for (long rounds = strtol(argv[2], NULL, 10); rounds > 0; rounds--) {
        REQUIRE(ptrace(PTRACE_SEIZE, pid, NULL, NULL) == 0 &&
                ptrace(PTRACE_INTERRUPT, pid, NULL, NULL) == 0);
        await_stop(pid);
        stepper.calls.count = 0;
        for (long steps = strtol(argv[3], NULL, 10); steps > 0; steps--)
            step_once(&stepper);
        REQUIRE(ptrace(PTRACE_DETACH, pid, NULL, NULL) == 0);
        usleep(FREE_RUN_US);
    }
    printf("{\"walks\": %zu, \"compared\": %zu, \"cut\": %zu, \"wrong\": %zu}\n", stepper.walks,
           stepper.compared, stepper.cut, stepper.wrong);
    return 0;
}
