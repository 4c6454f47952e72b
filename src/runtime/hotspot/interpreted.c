#include "runtime/hotspot/interpreted.h"

uint32_t hotspot_locate_interpreted(const struct hotspot_search *search, uint64_t fp)
{
    const struct frame_step *step = search->step;
    struct hotspot_methods *methods = search->sites->methods;
    uint64_t address, saved;
    if (!stack_memory_read(step->memory, fp + HOTSPOT_METHOD_SLOT, &address) ||
        !stack_memory_read(step->memory, fp + search->interpreter->bytecode_slot, &saved))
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
    uint64_t running = step->registers.value[hotspot_machine.bytecode_register] - method->bytecode;
    if (registers_has(&step->registers, hotspot_machine.bytecode_register) &&
        running < method->bytecode_size)
        bci = running;
    return hotspot_method_location(methods, method, bci);
}
