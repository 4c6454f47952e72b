#include "runtime/hotspot/walk.h"

#include "runtime/hotspot/callers.h"
#include "runtime/hotspot/frame_shape.h"
#include "util/search.h"

#define MAX_INTERPRETED_FRAME_BYTES MIB
#define MAX_PUSHED_BYTES 512 /* by a native method's wrapper, on top of its frame */

static const struct frame_names *names_of(const struct hotspot_walker *walker)
{
    return walker->sites->methods->names;
}

static void add_location(struct hotspot_search *search, uint32_t location)
{
    VEC_PUSH(search->step->locations, location);
}

/** A method whose frame is being built, and so is at none of its lines yet. */
static uint32_t locate_entered_method(struct hotspot_walker *walker, struct hotspot_search *search)
{
    struct hotspot_methods *methods = walker->sites->methods;
    uint64_t address;
    hotspot_search_register(search, HOTSPOT_METHOD_REGISTER, &address);
    struct hotspot_method *method = hotspot_method_at(methods, address);
    return method ? hotspot_method_location(methods, method, HOTSPOT_NO_BCI)
                  : frame_names_unknown(names_of(walker));
}

/** The location of the interpreted frame at @fp, or PROFILE_NONE if that seems to be none. */
static uint32_t locate_interpreted(struct hotspot_walker *walker, struct frame_step *step,
                                   uint64_t fp)
{
    struct hotspot_methods *methods = walker->sites->methods;
    uint64_t address, saved;
    if (!stack_memory_read(step->memory, fp + HOTSPOT_METHOD_SLOT, &address) ||
        !stack_memory_read(step->memory, fp + HOTSPOT_BYTECODE_SLOT(walker->version), &saved))
        return PROFILE_NONE;
    struct hotspot_method *method = hotspot_method_at(methods, address);
    if (!method)
        return PROFILE_NONE;
    uint64_t bci = saved - method->bytecode;
    if (!method->bytecode_size && (!saved || !bci))
        return hotspot_method_location(methods, method, HOTSPOT_NO_BCI);
    if (bci >= method->bytecode_size)
        return PROFILE_NONE;

    /* The slot is brought up to date only before a call. */
    uint64_t running = step->registers.value[HOTSPOT_BYTECODE_REGISTER] - method->bytecode;
    if (registers_has(&step->registers, HOTSPOT_BYTECODE_REGISTER) &&
        running < method->bytecode_size)
        bci = running;
    return hotspot_method_location(methods, method, bci);
}

static bool step_in_gap(struct hotspot_walker *walker, struct hotspot_search *search,
                        const struct hotspot_gap *gap)
{
    uint64_t pc, sp;
    add_location(search, gap->has_method ? locate_entered_method(walker, search)
                                         : frame_names_machinery(names_of(walker), "Interpreter"));
    if (!hotspot_search_register(search, gap->sp_register, &sp))
        return false;
    if (gap->return_register != HOTSPOT_ON_STACK)
        return hotspot_search_register(search, gap->return_register, &pc) &&
               hotspot_try_caller(search, pc, sp);
    /* An entry that makes no frame may have pushed a few words, or popped the address. */
    if (search->step->frame.is_return_address &&
        hotspot_search_stack(search, sp + HOTSPOT_RETURN_SLOT, &pc) &&
        hotspot_try_caller(search, pc, sp))
        return true;
    for (int word = 0; word < 3; word++) {
        if (hotspot_search_stack(search, search->step->frame.sp + word * HOTSPOT_WORD, &pc) &&
            hotspot_try_caller(search, pc, sp))
            return true;
        search->step->is_guess = true;
    }
    return hotspot_search_register(search, HOTSPOT_RETURN_REGISTER, &pc) &&
           hotspot_try_caller(search, pc, sp);
}

static bool step_interpreted(struct hotspot_walker *walker, struct hotspot_search *search)
{
    struct frame_step *step = search->step;
    uint64_t pc = step->frame.address, sp = step->frame.sp, fp, caller_sp;
    const struct hotspot_range *deopt = &walker->interpreter->deopt_entries;
    walker->is_deoptimizing &= pc >= deopt->start && pc < deopt->end;
    const struct hotspot_gap *gap = FIND_RANGE(&walker->interpreter->gaps, pc);
    if (gap)
        return step_in_gap(walker, search, gap);

    if (!hotspot_search_register(search, REGISTER_FP, &fp) ||
        fp - sp > MAX_INTERPRETED_FRAME_BYTES) {
        add_location(search, frame_names_unknown(names_of(walker)));
        return false;
    }
    uint32_t location = PROFILE_NONE;
    if (!step->frame.is_return_address && sp > fp + HOTSPOT_BYTECODE_SLOT(walker->version))
        location = locate_entered_method(walker, search);
    else if (!walker->is_deoptimizing)
        location = locate_interpreted(walker, step, fp);
    add_location(search,
                 location == PROFILE_NONE ? frame_names_unknown(names_of(walker)) : location);
    step->is_guess = location == PROFILE_NONE;

    /* The caller's stack was extended to make room for the locals. */
    if (!(sp == fp ? hotspot_search_register(search, HOTSPOT_CALLER_SP_REGISTER, &caller_sp)
                   : hotspot_search_stack(search, fp + HOTSPOT_CALLER_SP_SLOT, &caller_sp)) ||
        caller_sp <= fp || !hotspot_try_layout(search, &code_arch.frame_pointer_layout))
        return false;
    registers_set(&step->registers, REGISTER_SP, caller_sp);
    return true;
}

static bool step_compiled(struct hotspot_walker *walker, struct hotspot_search *search,
                          const struct hotspot_site *site)
{
    struct frame_step *step = search->step;
    uint32_t *location = &step->locations->items[0];
    if (site->awaits_deopt) {
        uint64_t pc;
        struct hotspot_site original;
        if (hotspot_search_stack(search, step->frame.sp + site->original_pc, &pc) &&
            hotspot_site_at(walker->sites, pc, true, &original) &&
            original.blob.address == site->blob.address)
            *location = original.location;
    }
    if (site->has_traced && hotspot_try_layout(search, &site->traced)) {
        if (site->is_trampoline && site->traced.cfa_offset == HOTSPOT_WORD)
            *location = frame_names_machinery(names_of(walker), "call trampoline");
        return true;
    }
    struct frame_layout whole = hotspot_whole_frame(site->blob.frame_bytes);
    if (site->is_return && (site->has_point || site->awaits_deopt))
        return hotspot_try_layout(search, &whole);
    return hotspot_try_nearby(search, site->blob.frame_bytes, true);
}

static bool step_adapter(struct hotspot_walker *walker, struct hotspot_search *search,
                         const struct hotspot_site *site)
{
    struct hotspot_code code = {walker->sites->cache->vm->remote, &site->blob};
    uint64_t sp = search->step->frame.sp, top, held, caller_sp;
    search->step->is_guess = true;
    /* It keeps the stack pointer of its entry while it has the caller's call patched. */
    if (site->is_return)
        return hotspot_search_register(search, HOTSPOT_CALLER_SP_REGISTER, &sp) &&
               hotspot_search_stack(search, sp, &top) &&
               hotspot_try_caller(search, top, sp + HOTSPOT_WORD);
    if (!hotspot_search_stack(search, sp, &top) ||
        !hotspot_search_register(search, HOTSPOT_RETURN_REGISTER, &held) ||
        !hotspot_search_register(search, HOTSPOT_CALLER_SP_REGISTER, &caller_sp))
        return false;
    if (hotspot_adapter_has_moved_sp(&code, site->pc))
        return hotspot_try_caller(search, held, caller_sp) ||
               hotspot_try_caller(search, top, caller_sp);
    return hotspot_try_caller(search, top, sp + HOTSPOT_WORD) ||
           hotspot_try_caller(search, held, sp);
}

/** The frame pointer of code without a frame is still that of some caller, and would skip others.
 */
static bool try_own_frame_pointer(struct hotspot_walker *walker, struct hotspot_search *search)
{
    uint64_t fp;
    if (!hotspot_search_register(search, REGISTER_FP, &fp) ||
        fp - search->step->frame.sp > MAX_INTERPRETED_FRAME_BYTES ||
        locate_interpreted(walker, search->step, fp) != PROFILE_NONE ||
        !hotspot_try_layout(search, &code_arch.frame_pointer_layout))
        return false;
    search->step->is_guess = true;
    return true;
}

/** These stubs pop the return address into a register, and jump to a handler. */
static bool step_thrower(struct hotspot_search *search, const struct hotspot_site *site)
{
    struct frame_step *step = search->step;
    struct frame_layout layout = site->traced;
    layout.cfa_offset -= HOTSPOT_WORD;
    for (unsigned i = 0; i < layout.saved_count; i++)
        layout.saved_offset[i] += HOTSPOT_WORD;
    step->is_guess = true;
    if (site->has_traced && hotspot_try_layout(search, &layout))
        return true;
    return !site->is_return && (!site->has_traced || layout.cfa_offset <= 0) &&
           registers_has(&step->registers, HOTSPOT_THROWER_REGISTER) &&
           hotspot_try_caller(search, step->registers.value[HOTSPOT_THROWER_REGISTER],
                              step->frame.sp);
}

static bool step_stub(struct hotspot_walker *walker, struct hotspot_search *search,
                      const struct hotspot_site *site)
{
    const struct frame_step *step = search->step;
    struct frame_layout whole = hotspot_whole_frame(site->blob.frame_bytes);
    if (site->is_return && site->blob.frame_bytes) {
        uint64_t pushed = step->registers.value[REGISTER_FP] - HOTSPOT_FP_SLOT -
                          (step->frame.sp + site->blob.frame_bytes);
        if (site->blob.kind == HOTSPOT_NATIVE_WRAPPER && pushed <= MAX_PUSHED_BYTES &&
            registers_has(&step->registers, REGISTER_FP))
            whole = code_arch.frame_pointer_layout;
        if (hotspot_try_layout(search, &whole))
            return true;
    }
    if (site->blob.kind == HOTSPOT_THROWER && step_thrower(search, site))
        return true;
    search->allows_native = search->is_leaf =
        site->blob.kind == HOTSPOT_STUB && !site->blob.frame_bytes;
    if (site->has_traced && hotspot_try_layout(search, &site->traced))
        return true;
    search->allows_native = false;
    if (!site->is_return && (hotspot_try_layout(search, &code_arch.entry_layout) ||
                             (site->blob.frame_bytes && hotspot_try_layout(search, &whole)))) {
        search->step->is_guess = true;
        return true;
    }
    return try_own_frame_pointer(walker, search) || hotspot_try_nearby(search, HOTSPOT_WORD, false);
}

enum step_verdict hotspot_step(struct hotspot_walker *walker, struct frame_step *step)
{
    struct hotspot_search search = {.interpreter = walker->interpreter, walker->sites, step};
    uint64_t pc = step->frame.address;
    if (hotspot_interpreter_holds(walker->interpreter, pc))
        return hotspot_search_verdict(&search, step_interpreted(walker, &search));
    if (pc == walker->interpreter->call_stub_return) {
        add_location(&search, frame_names_machinery(names_of(walker), "call stub"));
        search.allows_native = true;
        return hotspot_search_verdict(&search,
                                      hotspot_try_layout(&search, &code_arch.frame_pointer_layout));
    }

    struct hotspot_site site;
    if (!hotspot_site_at(walker->sites, pc, step->frame.is_return_address, &site)) {
        add_location(&search, frame_names_unknown(names_of(walker)));
        return hotspot_search_verdict(&search, false);
    }
    add_location(&search, site.location);
    step->is_guess = site.is_in_doubt;
    walker->is_deoptimizing = site.blob.kind == HOTSPOT_DEOPTIMIZER;
    walker->may_hide_calls |= site.may_hide_calls && !step->depth;
    switch (site.blob.kind) {
    case HOTSPOT_COMPILED:
        return hotspot_search_verdict(&search, step_compiled(walker, &search, &site));
    case HOTSPOT_ADAPTERS:
        return hotspot_search_verdict(&search, step_adapter(walker, &search, &site));
    case HOTSPOT_THAWER:
        step->end = WALK_IN_HEAP;
        return VERDICT_ENDS;
    default:
        return hotspot_search_verdict(&search, step_stub(walker, &search, &site));
    }
}
