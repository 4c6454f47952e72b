#include "sampler/go_stacks.h"

#include "arch/thread.h"

/* Words of runtime.m, the record of a thread. Its goroutine is in word 24 or, lately, 23. */
enum {
    MACHINE_SYSTEM = 0,
    MACHINE_USER_FIRST = 23,
    MACHINE_WORDS = 25,
};

static bool holds(const struct goroutine *goroutine, uint64_t sp)
{
    return sp >= goroutine->stack_start && sp < goroutine->stack_end;
}

/** Zeroed unless the record at @address belongs to the thread whose record is at @machine. */
static struct goroutine read_goroutine(struct process *process, uint64_t address, uint64_t machine)
{
    struct goroutine goroutine;
    bool is_valid = address && process_read(process, address, &goroutine, sizeof(goroutine)) &&
                    goroutine.machine == machine && goroutine.self == address;
    return is_valid ? goroutine : (struct goroutine){0};
}

struct go_stacks go_stacks_read(struct process *process, uint64_t thread_pointer, uint64_t sp)
{
    struct go_stacks stacks = {0};
    uint64_t address = 0, machine[MACHINE_WORDS];
    struct goroutine present;
    if (thread_pointer)
        process_read(process, thread_pointer + arch_thread.goroutine_offset, &address,
                     sizeof(address));
    if (!address || !process_read(process, address, &present, sizeof(present)) ||
        !process_read(process, present.machine, machine, sizeof(machine)))
        return stacks;

    for (int i = MACHINE_USER_FIRST; i < MACHINE_WORDS && !stacks.user.self; i++) {
        stacks.user =
            machine[i] == address ? present : read_goroutine(process, machine[i], present.machine);
    }
    bool is_system = address == machine[MACHINE_SYSTEM];
    stacks.has_left_user = is_system && holds(&stacks.user, stacks.user.saved_sp);

    /* Of the C library's threads the runtime knows only the part of the stack below its entry. */
    bool is_runtime_s = thread_pointer - present.machine < sizeof(machine);
    if (is_runtime_s && !holds(&stacks.user, sp))
        stacks.system =
            is_system ? present : read_goroutine(process, machine[MACHINE_SYSTEM], present.machine);
    return stacks;
}

uint64_t go_stacks_end(const struct go_stacks *stacks, uint64_t sp)
{
    if (holds(&stacks->user, sp))
        return stacks->user.stack_end;
    return holds(&stacks->system, sp) ? stacks->system.stack_end : 0;
}
