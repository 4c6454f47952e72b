/* Leaving frames on aarch64. Nothing is guessed: where the code does not tell, the walk ends. */
#include "runtime/hotspot/aarch64_trace.h"
#include "runtime/hotspot/steps.h"

static bool evaluate(struct hotspot_search *search, const struct hotspot_formula *formula,
                     uint64_t *value_ret)
{
    if (!hotspot_search_register(search, formula->base, value_ret))
        return false;
    *value_ret += formula->offsets[0];
    for (int i = 1; i <= formula->loads; i++) {
        if (!hotspot_search_stack(search, *value_ret, value_ret))
            return false;
        *value_ret += formula->offsets[i];
    }
    return true;
}

static bool find_return(struct hotspot_search *search, const struct hotspot_caller *caller,
                        uint64_t *pc_ret)
{
    if (!evaluate(search, &caller->pc, pc_ret))
        return false;
    *pc_ret = return_address_strip(*pc_ret);
    return true;
}

/**
 * The interpreter keeps its stack pointer below room for its operands, and its callee's frame
 * starts within that room. So for a caller that does not need its own, @floor is taken, which is in
 * order.
 */
static bool go_to(struct hotspot_search *search, const struct hotspot_caller *caller,
                  uint64_t floor)
{
    struct frame_step *step = search->step;
    uint64_t pc, sp, fp, x19;
    if (!find_return(search, caller, &pc))
        return false;
    bool has_sp = caller->has_sp && evaluate(search, &caller->sp, &sp) && sp >= floor;
    if (!has_sp && !hotspot_goes_by_fp(search->interpreter, pc))
        return false;
    bool has_fp = evaluate(search, &caller->fp, &fp);
    bool has_x19 = caller->has_x19 && evaluate(search, &caller->x19, &x19);
    if (!hotspot_try_caller(search, pc, has_sp ? sp : floor))
        return false;
    step->registers.known &= ~(UINT64_C(1) << REGISTER_FP);
    if (has_fp)
        registers_set(&step->registers, REGISTER_FP, fp);
    if (has_x19)
        registers_set(&step->registers, 19, x19);
    return true;
}

static bool leave(struct hotspot_search *search, struct hotspot_caller caller)
{
    return go_to(search, &caller, search->step->frame.sp);
}

/** The caller is the interpreted frame that this code works on. */
static bool leave_barrier(struct hotspot_search *search, const struct hotspot_gap *gap)
{
    uint64_t record, fp;
    if (!hotspot_search_register(search, REGISTER_FP, &record) ||
        !hotspot_search_stack(search, record, &fp) ||
        !hotspot_try_caller(search, gap->end, record - HOTSPOT_FP_SLOT))
        return false;
    registers_set(&search->step->registers, REGISTER_FP, fp);
    return true;
}

static bool leave_gap(struct hotspot_search *search, const struct hotspot_gap *gap)
{
    if (gap->is_within_frame)
        return leave_barrier(search, gap);
    const struct frame *frame = &search->step->frame;
    const struct hotspot_interpreter *interpreter = search->interpreter;
    struct hotspot_blob blob = {.address = interpreter->start, .code_end = interpreter->end};
    struct hotspot_code code = {search->sites->cache->vm->remote, &blob};
    struct hotspot_trace trace = {
        .kind = gap->has_method ? HOTSPOT_TRACE_ENTRY : HOTSPOT_TRACE_EXIT,
        .code = {hotspot_code_read, &code},
        .start = gap->start,
        .end = gap->end,
        .version = interpreter->version,
    };
    struct hotspot_caller caller;
    return hotspot_a64_trace(&trace, frame->address, frame->is_return_address, &caller) &&
           leave(search, caller);
}

static bool leave_interpreted(struct hotspot_search *search, uint64_t fp)
{
    struct hotspot_caller caller = hotspot_a64_frame_at_fp(true);
    return go_to(search, &caller, fp - HOTSPOT_FP_SLOT);
}

static bool leave_call_stub(struct hotspot_search *search)
{
    return leave(search, hotspot_a64_frame_at_fp(false));
}

static bool leave_by_shape(struct hotspot_search *search, const struct hotspot_site *site)
{
    return leave(search, site->shape.caller);
}

static bool leave_by_size(struct hotspot_search *search, const struct hotspot_site *site)
{
    return (site->awaits_deopt || (site->is_return && site->has_point)) && site->blob.frame_bytes &&
           leave(search, hotspot_a64_frame_of_size(site->blob.frame_bytes));
}

/** A stub that passes an exception on may jump with the address of its own last call. */
static bool has_stale_link(struct hotspot_search *search, const struct hotspot_site *site)
{
    uint64_t pc;
    return site->shape.caller.is_by_jump && find_return(search, &site->shape.caller, &pc) &&
           pc >= site->blob.code && pc < site->blob.code_end;
}

static bool leave_stub(struct hotspot_search *search, const struct hotspot_site *site)
{
    /* The collector walks a stub by its size, while that calls the virtual machine. */
    if (!site->shape.is_known)
        return site->is_return && site->blob.frame_bytes &&
               leave(search, hotspot_a64_frame_of_size(site->blob.frame_bytes));
    search->allows_native = site->blob.kind == HOTSPOT_STUB && !site->blob.frame_bytes;
    search->kept_for_native = site->shape.caller.kept;
    /* The interpreter does not count on its place in the bytecode to be kept. */
    search->kept_for_java = site->shape.caller.kept & ~(1U << hotspot_machine.bytecode_register);
    return !has_stale_link(search, site) && leave_by_shape(search, site);
}

const struct hotspot_steps hotspot_steps = {
    .leave_gap = leave_gap,
    .leave_interpreted = leave_interpreted,
    .leave_call_stub = leave_call_stub,
    .leave_by_shape = leave_by_shape,
    .leave_by_size = leave_by_size,
    .leave_stub = leave_stub,
};
