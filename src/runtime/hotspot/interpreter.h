/*
 * Where the interpreter is. It is machine code that HotSpot makes as it starts, in codelets: one
 * for each bytecode, for each kind of method's entry, and so on.
 */
#pragma once

#include "runtime/hotspot/machine.h"

/** A zeroed one is empty. */
struct hotspot_interpreter {
    uint64_t start, end;
    int version;               /* of Java */
    int bytecode_slot;         /* of its frames */
    uint64_t call_stub_return; /* the caller of each Java method that native code calls */
    struct hotspot_range {
        uint64_t start, end;
    } deopt_entries; /* where a frame goes on that was compiled until now */
    hotspot_gaps gaps;
};

/** Fails until all of it has been made. */
struct error *hotspot_interpreter_read(struct hotspot_interpreter *interpreter,
                                       const struct hotspot_vm *vm);
void hotspot_interpreter_free(struct hotspot_interpreter *interpreter);

static inline bool hotspot_interpreter_holds(const struct hotspot_interpreter *interpreter,
                                             uint64_t pc)
{
    return pc >= interpreter->start && pc < interpreter->end;
}

/** Whether the frame that a call returns to at @pc is found by its frame pointer alone. */
static inline bool hotspot_goes_by_fp(const struct hotspot_interpreter *interpreter, uint64_t pc)
{
    return hotspot_interpreter_holds(interpreter, pc) || pc == interpreter->call_stub_return;
}
