/* What HotSpot does differently on each architecture, and does not describe. This is x86-64. */
#pragma once

#include "runtime/hotspot/code_cache.h"

#define HOTSPOT_WORD 8

/** Every frame starts with the return address and the caller's frame pointer: from its top, */
#define HOTSPOT_RETURN_SLOT (-8)
#define HOTSPOT_FP_SLOT (-16)

/** The stub of a method's entry barrier has a word of this between the two. */
#define HOTSPOT_BARRIER_COOKIE UINT64_MAX

/** The slots of an interpreted frame, from its frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-8)
#define HOTSPOT_METHOD_SLOT (-24)
#define HOTSPOT_BYTECODE_SLOT(version) ((version) == 8 ? -56 : -64)

enum {
    HOTSPOT_RETURN_REGISTER = 0,     /* rax, while arguments and locals are put in its place */
    HOTSPOT_THROWER_REGISTER = 1,    /* rdx: where the exception has come to */
    HOTSPOT_METHOD_REGISTER = 3,     /* rbx, at the entry of a method */
    HOTSPOT_CALLER_SP_REGISTER = 13, /* r13, likewise */
    HOTSPOT_BYTECODE_REGISTER = 13,  /* once the frame is built */
    HOTSPOT_ON_STACK = UINT8_MAX,
};

/** Code of the interpreter in which the frame pointer is the caller's. */
struct hotspot_gap {
    uint64_t start, end;
    uint8_t return_register; /* or HOTSPOT_ON_STACK, on top of it */
    uint8_t sp_register;     /* has the caller's stack pointer */
    bool has_method;         /* in HOTSPOT_METHOD_REGISTER */
};

typedef VEC(struct hotspot_gap) hotspot_gaps;

/** Append in order the gaps in a piece of the interpreter, whose @size @bytes are from @address. */
void hotspot_find_gaps(const uint8_t *bytes, size_t size, uint64_t address, bool is_method_entry,
                       hotspot_gaps *gaps);

/** Whether an adapter that is at @pc has put its caller's stack pointer in the register for it. */
bool hotspot_adapter_has_moved_sp(struct hotspot_code *code, uint64_t pc);

/** Whether the instruction at @pc, which has a point, polls for a safepoint. */
bool hotspot_is_poll(struct hotspot_code *code, uint64_t pc);
