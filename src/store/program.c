#include "store/program.h"

#include "util/text.h"

#define KERNEL_NAME_BYTES 15 /* of a process */

/* What speaks for a module, each more than all below it. */
enum {
    IS_IN_STACK = 1,
    STARTS_A_STACK = 2,
    STARTS_MAIN_THREAD = 4,
    HAS_PROCESS_NAME = 8,
};

/** Libraries, JIT maps and the kernel's modules; "[vdso]" and its like have no slash at all. */
static bool may_be_program(const char *path)
{
    if (!path || *path == '[')
        return false;
    const char *name = text_base_name(path);
    return !text_ends_with(name, ".so") && !strstr(name, ".so.") && !strstr(name, ".ko") &&
           !text_ends_with(name, ".map") && !text_ends_with(name, ".dll") &&
           !text_starts_with(path, "//anon");
}

static bool is_named_after(const struct profile_module *module, const char *process_name)
{
    const char *name = profile_module_name(module);
    return name && process_name && strncmp(name, process_name, KERNEL_NAME_BYTES) == 0;
}

static void mark_stack(const struct profile *profile, const struct profile_stack *stack,
                       bool is_main_thread, uint8_t *marks)
{
    for (size_t level = 0; level < stack->depth; level++) {
        const struct profile_location *location = profile_stack_location(profile, stack, level);
        if (location->module == PROFILE_NONE || location->language == LANGUAGE_KERNEL ||
            language_is_managed(location->language))
            continue;
        marks[location->module] |= IS_IN_STACK;
        if (level + 1 == stack->depth && !stack->incomplete_reason)
            marks[location->module] |= is_main_thread ? STARTS_MAIN_THREAD : STARTS_A_STACK;
    }
}

uint32_t program_module_of(const struct profile *profile)
{
    const struct catalog *catalog = profile->catalog;
    const struct profile_process *process =
        profile->processes.count ? &profile->processes.items[0] : NULL;
    AUTO_FREE uint8_t *marks = mem_alloc(catalog->modules.count + 1, 1);
    VEC_FOREACH (stack, &profile->stacks) {
        const struct profile_thread *thread = &profile->threads.items[stack->thread];
        if (!process || thread->process == 0)
            mark_stack(profile, stack, process && thread->tid == process->pid, marks);
    }
    const char *name = process                  ? process->name
                       : profile->threads.count ? profile->threads.items[0].name
                                                : NULL;
    /* Another tool's pprof file, which names no thread, has it first already. */
    if (!process && !name && catalog->modules.count && may_be_program(catalog->modules.items->path))
        return 0;
    uint32_t best = PROFILE_NONE;
    int best_score = 0;
    for (uint32_t i = 0; i < catalog->modules.count; i++) {
        const struct profile_module *module = &catalog->modules.items[i];
        int score = is_named_after(module, name)   ? marks[i] | HAS_PROCESS_NAME
                    : may_be_program(module->path) ? marks[i]
                                                   : 0;
        if (score > best_score) {
            best = i;
            best_score = score;
        }
    }
    return best;
}
