#include "runtime/dotnet/step.h"

#include "runtime/dotnet/methods.h"
#include "runtime/dotnet/unwind.h"
#include "util/clock.h"

/** The file behind all executable memory that the runtime allocates, unless W^X is turned off. */
#define EXECUTABLE_MEMORY "/memfd:doublemapper"

#define MAX_HIJACK_BYTES 256

static enum step_verdict end_with(struct frame_step *step, enum walk_end end)
{
    step->end = end;
    return VERDICT_ENDS;
}

static enum step_verdict step_by_layout(struct frame_step *step, const struct frame_layout *layout)
{
    struct registers *registers = &step->registers;
    if (!registers_has(registers, layout->cfa_register))
        return end_with(step, WALK_NEEDS_REGISTER);
    uint64_t cfa = registers->value[layout->cfa_register] + layout->cfa_offset, value;
    if (cfa <= step->frame.sp)
        return end_with(step, WALK_DAMAGED);
    if (!stack_memory_read(step->memory, cfa + layout->return_offset, &value))
        return frame_step_beyond_copy(step);
    registers->known &= layout->kept;
    registers_set(registers, REGISTER_PC, value);
    registers_set(registers, REGISTER_SP, cfa);
    for (unsigned i = 0; i < layout->saved_count; i++) {
        if (stack_memory_read(step->memory, cfa + layout->saved_offset[i], &value))
            registers_set(registers, layout->saved_register[i], value);
    }
    return VERDICT_RETURNS;
}

static void add_unknown(const struct dotnet_walker *walker, struct frame_step *step)
{
    VEC_PUSH(step->locations, frame_names_unknown(&walker->sites->context->names));
}

static void add_machinery(const struct dotnet_walker *walker, struct frame_step *step,
                          const char *name)
{
    VEC_PUSH(step->locations, frame_names_machinery(&walker->sites->context->names, name));
}

/** If the frame pointer skips a caller that keeps none, the unknown frame stands for that too. */
static enum step_verdict step_over_unknown(const struct dotnet_walker *walker,
                                           struct frame_step *step)
{
    add_unknown(walker, step);
    step->is_guess = true;
    return step_by_layout(step, &code_arch.frame_pointer_layout);
}

static bool is_in_hijack(const struct dotnet_walker *walker, uint64_t address)
{
    const struct loaded_module *runtime = &walker->sites->context->module;
    return address - walker->hijack < MAX_HIJACK_BYTES &&
           cfi_function_start(image_cfi(runtime->module->image), address - runtime->bias) ==
               walker->hijack - runtime->bias;
}

/**
 * To stop a thread for a collection, the runtime replaces a return address on its stack with that
 * of a function of its own. Once the thread has returned there, the true address is put back.
 */
static enum step_verdict step_out_of_hijack(struct dotnet_walker *walker, struct frame_step *step)
{
    const struct loaded_module *runtime = &walker->sites->context->module;
    struct frame_layout layout;
    uint64_t caller;
    if (dotnet_unwind_hijack(runtime->module->image, walker->hijack - runtime->bias,
                             step->frame.address - runtime->bias, &layout)) {
        uint64_t slot = step->frame.sp + layout.cfa_offset + layout.return_offset;
        if (!stack_memory_read(step->memory, slot, &caller))
            return frame_step_beyond_copy(step);
        if (dotnet_sites_find(walker->sites, caller, walker->time_ns).follows_call)
            return step_by_layout(step, &layout);
    }
    /* Until then it is in the thread's record, where the next collection may have put another. */
    step->keeps_frame = !step->depth || step->frame.address != walker->hijack;
    return step_over_unknown(walker, step);
}

static bool is_return_address(struct dotnet_walker *walker, uint64_t address)
{
    const struct reader_context *context = walker->sites->context;
    const struct loaded_module *loaded = address_space_find(context->space, address);
    if (!loaded)
        return dotnet_sites_find(walker->sites, address, walker->time_ns).follows_call;
    struct code_reader memory = dotnet_memory(context->remote);
    return code_arch.classify_return(&memory, address) == RETURN_AFTER_CALL ||
           address == walker->hijack;
}

/** Stubs have no unwind codes. They call nothing, but some push arguments before they jump on. */
static enum step_verdict step_out_of_stub(struct dotnet_walker *walker, struct frame_step *step)
{
    add_machinery(walker, step, "[stub]");
    struct frame_layout layout = code_arch.entry_layout;
    for (int pushes = 0; pushes <= DOTNET_STUB_MAX_PUSHES; pushes++) {
        uint64_t word, slot = step->frame.sp + layout.cfa_offset + layout.return_offset;
        if (!stack_memory_read(step->memory, slot, &word))
            return frame_step_beyond_copy(step);
        if (is_return_address(walker, word)) {
            step->is_guess = pushes;
            return step_by_layout(step, &layout);
        }
        layout.cfa_offset += sizeof(word);
    }
    return end_with(step, WALK_NO_RULE);
}

/** Whether the frame pointer is where @layout would have it, so that the frame has that size. */
static bool fits_frame_pointer(const struct frame_step *step, const struct frame_layout *layout)
{
    const struct registers *registers = &step->registers;
    if (layout->kept >> REGISTER_FP & 1 || layout->cfa_register != REGISTER_SP)
        return true;
    return registers_has(registers, REGISTER_FP) &&
           registers->value[REGISTER_FP] + code_arch.frame_pointer_layout.cfa_offset ==
               step->frame.sp + layout->cfa_offset;
}

/** The code may have been freed since the snapshot. Any that is there now is only a hint. */
static enum step_verdict step_out_of_lost_code(struct dotnet_walker *walker,
                                               struct frame_step *step,
                                               const struct dotnet_site *site)
{
    if (!site->has_layout || !fits_frame_pointer(step, &site->layout))
        return step_over_unknown(walker, step);
    add_unknown(walker, step);
    step->is_guess = true;
    return step_by_layout(step, &site->layout);
}

static enum step_verdict step_out_of_method(struct dotnet_walker *walker, struct frame_step *step,
                                            const struct dotnet_site *site)
{
    enum step_verdict verdict = site->has_layout ? step_by_layout(step, &site->layout)
                                                 : end_with(step, WALK_RUNTIME_UNREADABLE);
    /* A method calls its own `finally` block, which would look like recursion. */
    if (site->is_in_funclet && verdict == VERDICT_RETURNS &&
        dotnet_sites_find(walker->sites, step->registers.value[REGISTER_PC], walker->time_ns)
                .entry == site->entry)
        add_machinery(walker, step, "[finally]");
    else if (site->location == PROFILE_NONE)
        add_unknown(walker, step);
    else
        VEC_PUSH(step->locations, site->location);
    return verdict;
}

/** The mapping of the code at @address, or NULL if that has been freed. Our list may be old. */
static const struct mapping *find_code(const struct reader_context *context, uint64_t address)
{
    const struct mapping *mapping = maps_find(address_space_maps(context->space), address);
    char byte;
    return mapping && mapping->executable &&
                   remote_read(context->remote, address, &byte, sizeof(byte))
               ? mapping
               : NULL;
}

static enum step_verdict step_out_of_code(struct dotnet_walker *walker, struct frame_step *step)
{
    uint64_t address = step->frame.address;
    bool was_called = step->frame.is_return_address;
    struct dotnet_site site = dotnet_sites_find(walker->sites, address, walker->time_ns);
    if (walker->time_ns < site.certain_from_ns)
        return step_out_of_lost_code(walker, step, &site);
    if (site.kind == DOTNET_CODE_UNLISTED) {
        const struct mapping *mapping = find_code(walker->sites->context, address);
        if (!mapping)
            return step_over_unknown(walker, step);
        /* What the runtime has made and not listed are stubs, such as the write barriers. */
        if (strcmp(mapping->path, EXECUTABLE_MEMORY) != 0)
            return VERDICT_BY_RULES;
    }

    /* Only the runtime's handler for faults makes other addresses look like return addresses. */
    bool must_follow_call = was_called && step->depth == walker->depth_of_caller;
    if (site.kind == DOTNET_CODE_METHOD && (site.follows_call || !must_follow_call))
        return step_out_of_method(walker, step, &site);
    if (!was_called && site.kind != DOTNET_CODE_UNREADABLE)
        return step_out_of_stub(walker, step);
    add_unknown(walker, step);
    return end_with(step, site.kind == DOTNET_CODE_METHOD ? WALK_DAMAGED : WALK_RUNTIME_UNREADABLE);
}

enum step_verdict dotnet_step(struct dotnet_walker *walker, struct frame_step *step)
{
    if (!step->depth) {
        int64_t time_ns = step->memory->snapshot->time_ns;
        walker->time_ns = time_ns ? time_ns : clock_now_ns();
        walker->depth_of_caller = 0;
        dotnet_sites_keep_up(walker->sites, walker->time_ns);
    }
    enum step_verdict verdict = VERDICT_BY_RULES;
    if (step->frame.kind == FRAME_JIT)
        verdict = step_out_of_code(walker, step);
    else if (is_in_hijack(walker, step->frame.address))
        verdict = step_out_of_hijack(walker, step);
    if (verdict == VERDICT_RETURNS)
        walker->depth_of_caller = step->depth + 1;
    return verdict;
}
