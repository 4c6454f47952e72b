#include "runtime/hotspot/x86_64_shape.h"

#include "runtime/hotspot/machine.h"

#define MAX_INSTRUCTIONS 256

/** No stretch with a partial frame goes on for so many instructions without using the stack. */
#define CALM_INSTRUCTIONS 32

#define NO_SLOT INT64_MIN

/** All are distances from the stack pointer at the start. */
struct path {
    int64_t sp;
    int64_t first_saved_fp, last_loaded_fp;
};

struct frame_layout hotspot_whole_frame(uint32_t bytes)
{
    struct frame_layout layout = code_arch.entry_layout;
    if (bytes > HOTSPOT_WORD) {
        layout.cfa_offset = (int32_t)bytes;
        frame_layout_save(&layout, REGISTER_FP, HOTSPOT_FP_SLOT);
    }
    return layout;
}

/** The frame at the start of @path, given that @bytes of it are in place at the end. */
static bool conclude(const struct path *path, uint32_t bytes, struct frame_layout *layout_ret)
{
    int64_t top = path->sp + bytes, slot = top + HOTSPOT_FP_SLOT;
    bool fp_is_saved =
        path->first_saved_fp != slot && (bytes > HOTSPOT_WORD || path->last_loaded_fp == slot);
    if (top < HOTSPOT_WORD || top > INT32_MAX)
        return false;
    *layout_ret = hotspot_whole_frame(fp_is_saved ? top : 0);
    layout_ret->cfa_offset = (int32_t)top;
    return true;
}

bool hotspot_frame_at(const struct hotspot_nmethod *nmethod, uint64_t pc,
                      struct frame_layout *layout_ret)
{
    const struct hotspot_blob *blob = &nmethod->blob;
    struct hotspot_code code = {nmethod->vm->remote, blob};
    struct path path = {0, NO_SLOT, NO_SLOT};
    for (int count = 0, calm = 0; count < MAX_INSTRUCTIONS && calm < CALM_INSTRUCTIONS; count++) {
        struct code_instruction instruction;
        if (!hotspot_code_describe(&code, pc, &instruction) || instruction.loses_sp)
            return false;
        if (instruction.saves_fp && path.first_saved_fp == NO_SLOT)
            path.first_saved_fp = path.sp + instruction.fp_slot;
        if (instruction.loads_fp)
            path.last_loaded_fp = path.sp + instruction.fp_slot;
        path.sp += instruction.sp_change;
        calm = instruction.uses_stack ? 0 : calm + 1;
        pc += instruction.length + (instruction.flow == CODE_JUMPS ? instruction.distance : 0);

        if (instruction.flow == CODE_RETURNS || pc < blob->code || pc >= blob->code_end)
            return conclude(&path, HOTSPOT_WORD, layout_ret);
        if (instruction.flow == CODE_STOPS ||
            (instruction.flow == CODE_CALLS && hotspot_has_point(nmethod, pc)))
            break;
    }
    return conclude(&path, blob->frame_bytes, layout_ret);
}
