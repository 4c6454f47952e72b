/* The table for aarch64. */
#include "arch/aarch64/decode.h"
#include "runtime/hotspot/aarch64_gaps.h"
#include "runtime/hotspot/aarch64_trace.h"

static int bytecode_slot(int version)
{
    (void)version;
    return -72;
}

static bool is_poll(struct hotspot_code *code, uint64_t pc)
{
    uint32_t word = 0;
    hotspot_code_read(code, pc, &word, sizeof(word));
    return hotspot_a64_is_poll(word);
}

static bool has_point(const void *nmethod, uint64_t pc)
{
    return hotspot_has_point(nmethod, pc);
}

static struct hotspot_shape shape_of_method(const struct hotspot_nmethod *nmethod, uint64_t pc,
                                            bool is_return)
{
    const struct hotspot_blob *blob = &nmethod->blob;
    struct hotspot_code code = {nmethod->vm->remote, blob};
    struct hotspot_trace trace = {
        .kind = HOTSPOT_TRACE_METHOD,
        .code = {hotspot_code_read, &code},
        .start = blob->code,
        .end = blob->code_end,
        .frame_bytes = blob->frame_bytes,
        .has_point = has_point,
        .method = nmethod,
    };
    struct hotspot_shape shape = {0};
    shape.is_known = hotspot_a64_trace(&trace, pc, is_return, &shape.caller);
    const struct hotspot_formula *top = &shape.caller.sp;
    if (shape.is_known && top->base == A64_SP && !top->loads) {
        shape.is_partial = (uint32_t)top->offsets[0] < blob->frame_bytes;
        shape.is_empty = !top->offsets[0];
    }
    return shape;
}

static struct hotspot_shape shape_of_stub(struct hotspot_code *code, uint64_t pc, bool is_return,
                                          int version)
{
    const struct hotspot_blob *blob = code->blob;
    struct hotspot_trace trace = {
        .kind = blob->kind == HOTSPOT_THROWER ? HOTSPOT_TRACE_THROWER : HOTSPOT_TRACE_STUB,
        .code = {hotspot_code_read, code},
        .start = blob->code,
        .end = blob->code_end,
        .version = version,
    };
    struct hotspot_shape shape = {0};
    /* That one returns to frames which it has yet to make. */
    if (blob->kind != HOTSPOT_DEOPTIMIZER)
        shape.is_known = hotspot_a64_trace(&trace, pc, is_return, &shape.caller);
    return shape;
}

const struct hotspot_machine hotspot_machine = {
    .versions = {11, 17, 21, 25},
    .method_register = 12,
    .bytecode_register = 22,
    .bytecode_slot = bytecode_slot,
    .find_gaps = hotspot_a64_find_gaps,
    .is_poll = is_poll,
    .shape_of_method = shape_of_method,
    .shape_of_stub = shape_of_stub,
};
