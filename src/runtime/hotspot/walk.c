#include "runtime/hotspot/walk.h"

#include "runtime/hotspot/interpreted.h"
#include "runtime/hotspot/steps.h"
#include "util/search.h"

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
    hotspot_search_register(search, hotspot_machine.method_register, &address);
    struct hotspot_method *method = hotspot_method_at(methods, address);
    return method ? hotspot_method_location(methods, method, HOTSPOT_NO_BCI)
                  : frame_names_unknown(names_of(walker));
}

static bool step_in_gap(struct hotspot_walker *walker, struct hotspot_search *search,
                        const struct hotspot_gap *gap)
{
    add_location(search, gap->has_method ? locate_entered_method(walker, search)
                                         : frame_names_machinery(names_of(walker), "Interpreter"));
    return hotspot_steps.leave_gap(search, gap);
}

static bool step_interpreted(struct hotspot_walker *walker, struct hotspot_search *search)
{
    struct frame_step *step = search->step;
    uint64_t pc = step->frame.address, sp = step->frame.sp, fp;
    const struct hotspot_range *deopt = &walker->interpreter->deopt_entries;
    walker->is_deoptimizing &= pc >= deopt->start && pc < deopt->end;
    const struct hotspot_gap *gap = FIND_RANGE(&walker->interpreter->gaps, pc);
    if (gap)
        return step_in_gap(walker, search, gap);

    if (!hotspot_search_register(search, REGISTER_FP, &fp) ||
        fp - sp > HOTSPOT_MAX_INTERPRETED_BYTES) {
        add_location(search, frame_names_unknown(names_of(walker)));
        return false;
    }
    uint32_t location = PROFILE_NONE;
    if (!step->frame.is_return_address && sp > fp + walker->interpreter->bytecode_slot)
        location = locate_entered_method(walker, search);
    else if (!walker->is_deoptimizing)
        location = hotspot_locate_interpreted(search, fp);
    add_location(search,
                 location == PROFILE_NONE ? frame_names_unknown(names_of(walker)) : location);
    step->is_guess = location == PROFILE_NONE;
    return hotspot_steps.leave_interpreted(search, fp);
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
    if (site->shape.is_known && hotspot_steps.leave_by_shape(search, site)) {
        if (site->is_trampoline && site->shape.is_empty)
            *location = frame_names_machinery(names_of(walker), "call trampoline");
        return true;
    }
    return hotspot_steps.leave_by_size(search, site);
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
        return hotspot_search_verdict(&search, hotspot_steps.leave_call_stub(&search));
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
    case HOTSPOT_THAWER:
        step->end = WALK_IN_HEAP;
        return VERDICT_ENDS;
    default:
        return hotspot_search_verdict(&search, hotspot_steps.leave_stub(&search, &site));
    }
}
