/* What the files for x86-64 share. */
#pragma once

#include "runtime/hotspot/machine.h"

enum {
    HOTSPOT_RETURN_REGISTER = 0,     /* rax, while arguments and locals are put in its place */
    HOTSPOT_THROWER_REGISTER = 1,    /* rdx: where the exception has come to */
    HOTSPOT_METHOD_REGISTER = 3,     /* rbx, at the entry of a method */
    HOTSPOT_CALLER_SP_REGISTER = 13, /* r13, likewise */
    HOTSPOT_BYTECODE_REGISTER = 13,  /* once the frame is built */
    HOTSPOT_ON_STACK = UINT8_MAX,
};

/** Whether an adapter that is at @pc has put its caller's stack pointer in the register for it. */
bool hotspot_adapter_has_moved_sp(struct hotspot_code *code, uint64_t pc);
