/*
 * Finds the caller of a frame on aarch64, by running the code ahead of the pc on paper.
 *
 * The link register is no guide by itself: it has the return address only before a frame is built
 * and after it is taken down, and HotSpot's code also uses it and the frame pointer for other
 * values. So each register is followed as a formula, until the code leaves or comes to a place
 * where the whole frame is known to be there. What the formulas say then holds at the pc too.
 */
#pragma once

#include "arch/code.h"
#include "runtime/hotspot/formula.h"

enum hotspot_trace_kind {
    HOTSPOT_TRACE_METHOD,
    HOTSPOT_TRACE_STUB,
    HOTSPOT_TRACE_THROWER,
    HOTSPOT_TRACE_ENTRY, /* of the interpreter: it ends where the frame is built */
    HOTSPOT_TRACE_EXIT,  /* of the interpreter, or an entry that builds no frame */
};

struct hotspot_trace {
    enum hotspot_trace_kind kind;
    struct code_reader code;
    uint64_t start, end; /* a jump to any other address leaves */
    int version;         /* of Java */

    /* Of a method: its frame has this size at the calls and polls that have a point. */
    uint32_t frame_bytes;
    bool (*has_point)(const void *method, uint64_t pc);
    const void *method;
};

/** Where the interpreter is given its caller's stack pointer. */
static inline uint8_t hotspot_a64_caller_sp_register(int version)
{
    return version < 21 ? 13 : 19;
}

/** `ldr wzr, [xN]`. */
static inline bool hotspot_a64_is_poll(uint32_t word)
{
    return (word & 0xfffffc1f) == 0xb940001f;
}

/** Whether @word moves x@source to the stack pointer, and perhaps rounds it down to 16. */
static inline bool hotspot_a64_sets_sp(uint32_t word, unsigned source)
{
    return word == (0x9100001f | source << 5) || word == (0x927cec1f | source << 5);
}

/** Each has its caller's frame record on top, and an interpreted one its stack pointer below. */
struct hotspot_caller hotspot_a64_frame_of_size(uint32_t bytes);
struct hotspot_caller hotspot_a64_frame_at_fp(bool is_interpreted);

/** False if no path from @pc tells. */
bool hotspot_a64_trace(const struct hotspot_trace *trace, uint64_t pc, bool is_return,
                       struct hotspot_caller *caller_ret);
