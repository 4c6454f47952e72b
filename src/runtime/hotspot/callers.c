#include "runtime/hotspot/callers.h"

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
    if (hotspot_goes_by_fp(search->interpreter, pc))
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
    /* Java code preserves no other register. */
    step->registers.known &=
        UINT64_C(1) << REGISTER_FP | (is_java ? search->kept_for_java : search->kept_for_native);
    registers_set(&step->registers, REGISTER_PC, pc);
    registers_set(&step->registers, REGISTER_SP, sp);
    step->was_planted = is_java;
    return true;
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
