/*
 * What HotSpot does differently on each architecture, and does not describe. Each has a table for
 * reading its code, in x86_64.c or aarch64.c, and one for leaving its frames (steps.h).
 */
#pragma once

#include "runtime/hotspot/formula.h"
#include "runtime/hotspot/nmethod.h"

#define HOTSPOT_WORD 8

/** Every frame starts with the return address and the caller's frame pointer: from its top, */
#define HOTSPOT_RETURN_SLOT (-8)
#define HOTSPOT_FP_SLOT (-16)

/** The slots of an interpreted frame, from its frame pointer. */
#define HOTSPOT_CALLER_SP_SLOT (-8)
#define HOTSPOT_METHOD_SLOT (-24)

/** A piece of the interpreter, whose @size @bytes are from @address. */
struct hotspot_codelet {
    const uint8_t *bytes;
    size_t size;
    uint64_t address;
    bool is_method_entry;
    int version;
};

/** Code of the interpreter in which the frame pointer does not lead to a finished frame. */
struct hotspot_gap {
    uint64_t start, end;
    bool has_method; /* in the register for it */

    /* On x86-64. */
    uint8_t return_register; /* or HOTSPOT_ON_STACK, on top of it */
    uint8_t sp_register;     /* has the caller's stack pointer */

    /* On aarch64. */
    bool is_within_frame; /* a barrier has put a frame record on top of the interpreted frame */
};

typedef VEC(struct hotspot_gap) hotspot_gaps;

/** What the code around a pc tells of its frame. */
struct hotspot_shape {
    bool is_known;
    bool is_partial; /* it is smaller than the size on record, */
    bool is_empty;   /* or is as at the first instruction */
    union {
        struct frame_layout layout;   /* on x86-64 */
        struct hotspot_caller caller; /* on aarch64 */
    };
};

extern const struct hotspot_machine {
    int versions[8];           /* of Java that were tried on it, and then zeros */
    uint8_t method_register;   /* at the entry of an interpreted method */
    uint8_t bytecode_register; /* once its frame is built */
    int (*bytecode_slot)(int version);

    /** Append those of @codelet in order. */
    void (*find_gaps)(const struct hotspot_codelet *codelet, hotspot_gaps *gaps);

    /** Whether the instruction at @pc, which has a point, polls for a safepoint. */
    bool (*is_poll)(struct hotspot_code *code, uint64_t pc);

    /** For what a compiler has made, and for any other blob. */
    struct hotspot_shape (*shape_of_method)(const struct hotspot_nmethod *nmethod, uint64_t pc,
                                            bool is_return);
    struct hotspot_shape (*shape_of_stub)(struct hotspot_code *code, uint64_t pc, bool is_return,
                                          int version);
} hotspot_machine;
