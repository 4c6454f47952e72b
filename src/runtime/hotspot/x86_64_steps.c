/* Leaving frames on x86-64. Where the code does not tell, nearby words are tried as a guess. */
#include "runtime/hotspot/interpreted.h"
#include "runtime/hotspot/steps.h"
#include "runtime/hotspot/x86_64.h"
#include "runtime/hotspot/x86_64_shape.h"

#define NEARBY_WORDS 24
#define MAX_PUSHED_BYTES 512 /* by a native method's wrapper, on top of its frame */

/** The stub of a method's entry barrier has a word of this below its return address. */
#define BARRIER_COOKIE UINT64_MAX

static bool try_layout(struct hotspot_search *search, const struct frame_layout *layout)
{
    struct frame_step *step = search->step;
    uint64_t top, pc, fp;
    if (!hotspot_search_register(search, layout->cfa_register, &top))
        return false;
    top += layout->cfa_offset;
    if (top <= step->frame.sp || !hotspot_search_stack(search, top + layout->return_offset, &pc))
        return false;
    uint64_t cookie_bytes = pc == BARRIER_COOKIE ? HOTSPOT_WORD : 0;
    if (!hotspot_search_stack(search, top + cookie_bytes + layout->return_offset, &pc) ||
        !hotspot_try_caller(search, pc, top + cookie_bytes))
        return false;
    step->registers.known &= ~(UINT64_C(1) << REGISTER_FP) | layout->kept;
    for (unsigned i = 0; i < layout->saved_count; i++) {
        if (layout->saved_register[i] == REGISTER_FP &&
            stack_memory_read(step->memory, top + layout->saved_offset[i], &fp))
            registers_set(&step->registers, REGISTER_FP, fp);
    }
    return true;
}

/** Try each of a few words from @offset above the stack pointer, as a guess at a frame's top. */
static bool try_nearby(struct hotspot_search *search, uint32_t offset, bool has_saved_fp)
{
    /* A caller that would have been found with more to go on must not be guessed at. */
    if (search->lacked_register || search->lacked_bytes)
        return false;
    search->allows_native = false;
    for (uint32_t top = offset; top < offset + NEARBY_WORDS * HOTSPOT_WORD; top += HOTSPOT_WORD) {
        struct frame_layout layout = hotspot_whole_frame(has_saved_fp ? top : 0);
        layout.cfa_offset = (int32_t)top;
        if (try_layout(search, &layout)) {
            search->step->is_guess = true;
            return true;
        }
    }
    return false;
}

static bool leave_gap(struct hotspot_search *search, const struct hotspot_gap *gap)
{
    uint64_t pc, sp;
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

static bool leave_interpreted(struct hotspot_search *search, uint64_t fp)
{
    struct frame_step *step = search->step;
    uint64_t sp = step->frame.sp, caller_sp;
    /* The caller's stack was extended to make room for the locals. */
    if (!(sp == fp ? hotspot_search_register(search, HOTSPOT_CALLER_SP_REGISTER, &caller_sp)
                   : hotspot_search_stack(search, fp + HOTSPOT_CALLER_SP_SLOT, &caller_sp)) ||
        caller_sp <= fp || !try_layout(search, &code_arch.frame_pointer_layout))
        return false;
    registers_set(&step->registers, REGISTER_SP, caller_sp);
    return true;
}

static bool leave_call_stub(struct hotspot_search *search)
{
    return try_layout(search, &code_arch.frame_pointer_layout);
}

static bool leave_by_shape(struct hotspot_search *search, const struct hotspot_site *site)
{
    return try_layout(search, &site->shape.layout);
}

static bool leave_by_size(struct hotspot_search *search, const struct hotspot_site *site)
{
    struct frame_layout whole = hotspot_whole_frame(site->blob.frame_bytes);
    if (site->is_return && (site->has_point || site->awaits_deopt))
        return try_layout(search, &whole);
    return try_nearby(search, site->blob.frame_bytes, true);
}

static bool leave_adapter(struct hotspot_search *search, const struct hotspot_site *site)
{
    struct hotspot_code code = {search->sites->cache->vm->remote, &site->blob};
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
static bool try_own_frame_pointer(struct hotspot_search *search)
{
    uint64_t fp;
    if (!hotspot_search_register(search, REGISTER_FP, &fp) ||
        fp - search->step->frame.sp > HOTSPOT_MAX_INTERPRETED_BYTES ||
        hotspot_locate_interpreted(search, fp) != PROFILE_NONE ||
        !try_layout(search, &code_arch.frame_pointer_layout))
        return false;
    search->step->is_guess = true;
    return true;
}

/** These stubs pop the return address into a register, and jump to a handler. */
static bool leave_thrower(struct hotspot_search *search, const struct hotspot_site *site)
{
    struct frame_step *step = search->step;
    struct frame_layout layout = site->shape.layout;
    layout.cfa_offset -= HOTSPOT_WORD;
    for (unsigned i = 0; i < layout.saved_count; i++)
        layout.saved_offset[i] += HOTSPOT_WORD;
    step->is_guess = true;
    if (site->shape.is_known && try_layout(search, &layout))
        return true;
    return !site->is_return && (!site->shape.is_known || layout.cfa_offset <= 0) &&
           registers_has(&step->registers, HOTSPOT_THROWER_REGISTER) &&
           hotspot_try_caller(search, step->registers.value[HOTSPOT_THROWER_REGISTER],
                              step->frame.sp);
}

static bool leave_stub(struct hotspot_search *search, const struct hotspot_site *site)
{
    if (site->blob.kind == HOTSPOT_ADAPTERS)
        return leave_adapter(search, site);
    const struct frame_step *step = search->step;
    struct frame_layout whole = hotspot_whole_frame(site->blob.frame_bytes);
    if (site->is_return && site->blob.frame_bytes) {
        uint64_t pushed = step->registers.value[REGISTER_FP] - HOTSPOT_FP_SLOT -
                          (step->frame.sp + site->blob.frame_bytes);
        if (site->blob.kind == HOTSPOT_NATIVE_WRAPPER && pushed <= MAX_PUSHED_BYTES &&
            registers_has(&step->registers, REGISTER_FP))
            whole = code_arch.frame_pointer_layout;
        if (try_layout(search, &whole))
            return true;
    }
    if (site->blob.kind == HOTSPOT_THROWER && leave_thrower(search, site))
        return true;
    search->allows_native = site->blob.kind == HOTSPOT_STUB && !site->blob.frame_bytes;
    /* An entry of the interpreter relies on such a stub to preserve this, as a C function does. */
    search->kept_for_java = (uint32_t)search->allows_native << HOTSPOT_CALLER_SP_REGISTER;
    if (site->shape.is_known && try_layout(search, &site->shape.layout))
        return true;
    search->allows_native = false;
    if (!site->is_return && (try_layout(search, &code_arch.entry_layout) ||
                             (site->blob.frame_bytes && try_layout(search, &whole)))) {
        search->step->is_guess = true;
        return true;
    }
    return try_own_frame_pointer(search) || try_nearby(search, HOTSPOT_WORD, false);
}

const struct hotspot_steps hotspot_steps = {
    .leave_gap = leave_gap,
    .leave_interpreted = leave_interpreted,
    .leave_call_stub = leave_call_stub,
    .leave_by_shape = leave_by_shape,
    .leave_by_size = leave_by_size,
    .leave_stub = leave_stub,
};
