#include "runtime/hotspot/callers.h"

#include "runtime/hotspot/frame_shape.h"

#define NEARBY_WORDS 24

bool hotspot_search_register(struct hotspot_search *search, unsigned number, uint64_t *value_ret)
{
    const struct registers *registers = &search->step->registers;
    bool is_known = registers_has(registers, number);
    search->lacked_register |= !is_known;
    *value_ret = is_known ? registers->value[number] : 0;
    return is_known;
}

bool hotspot_search_stack(struct hotspot_search *search, uint64_t address, uint64_t *word_ret)
{
    bool is_copied = stack_memory_read(search->step->memory, address, word_ret);
    search->lacked_bytes |= !is_copied && search->step->memory->wanted_more;
    return is_copied;
}

static bool is_java_return(const struct hotspot_search *search, uint64_t pc)
{
    struct hotspot_site site;
    if (hotspot_interpreter_holds(search->interpreter, pc) ||
        pc == search->interpreter->call_stub_return)
        return true;
    return hotspot_site_at(search->sites, pc, true, &site) &&
           (site.follows_call || site.blob.kind == HOTSPOT_THAWER);
}

bool hotspot_try_caller(struct hotspot_search *search, uint64_t pc, uint64_t sp)
{
    struct frame_step *step = search->step;
    bool is_java = hotspot_code_cache_holds(search->sites->cache, pc);
    if (is_java ? !is_java_return(search, pc) : !search->allows_native)
        return false;
    /* Java code preserves no other register. An entry of the interpreter relies on a leaf to. */
    step->registers.known &= UINT64_C(1) << REGISTER_FP | (uint64_t)(search->is_leaf && is_java)
                                                              << HOTSPOT_CALLER_SP_REGISTER;
    registers_set(&step->registers, REGISTER_PC, pc);
    registers_set(&step->registers, REGISTER_SP, sp);
    step->was_planted = is_java;
    return true;
}

bool hotspot_try_layout(struct hotspot_search *search, const struct frame_layout *layout)
{
    struct frame_step *step = search->step;
    uint64_t top, pc, fp;
    if (!hotspot_search_register(search, layout->cfa_register, &top))
        return false;
    top += layout->cfa_offset;
    if (top <= step->frame.sp || !hotspot_search_stack(search, top + layout->return_offset, &pc))
        return false;
    uint64_t cookie_bytes = pc == HOTSPOT_BARRIER_COOKIE ? HOTSPOT_WORD : 0;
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

bool hotspot_try_nearby(struct hotspot_search *search, uint32_t offset, bool has_saved_fp)
{
    /* A caller that would have been found with more to go on must not be guessed at. */
    if (search->lacked_register || search->lacked_bytes)
        return false;
    search->allows_native = false;
    for (uint32_t top = offset; top < offset + NEARBY_WORDS * HOTSPOT_WORD; top += HOTSPOT_WORD) {
        struct frame_layout layout = hotspot_whole_frame(has_saved_fp ? top : 0);
        layout.cfa_offset = (int32_t)top;
        if (hotspot_try_layout(search, &layout)) {
            search->step->is_guess = true;
            return true;
        }
    }
    return false;
}

enum step_verdict hotspot_search_verdict(struct hotspot_search *search, bool found)
{
    if (found)
        return VERDICT_RETURNS;
    search->step->end = search->lacked_register ? WALK_NEEDS_REGISTER
                        : search->lacked_bytes  ? WALK_NEEDS_BYTES
                                                : WALK_RUNTIME_UNREADABLE;
    return VERDICT_ENDS;
}
