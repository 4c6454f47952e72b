/*
 * What a compiler has recorded about a method's code. At each call and each poll for a safepoint
 * there is a point (a PcDesc). It leads to a chain of scopes: the calls that are in progress there,
 * from the innermost inlined one to the method itself.
 */
#pragma once

#include "runtime/hotspot/classes.h"
#include "runtime/hotspot/code_cache.h"

#define HOTSPOT_MAX_INLINED 128

struct hotspot_nmethod {
    const struct hotspot_vm *vm;
    struct hotspot_blob blob;
    uint64_t method;
    int32_t compile_id;
    uint64_t stubs; /* where its own code ends, and its trampolines and handlers begin */
    uint64_t points, scopes, metadata;
    uint32_t point_count, scopes_size, metadata_count;
};

/** The calls at some place in the code, the outermost first. */
struct hotspot_chain {
    size_t count;
    struct hotspot_link {
        uint64_t method;
        uint32_t bci;
    } links[HOTSPOT_MAX_INLINED];
};

/** False if what is recorded for @blob, which is a method's, makes no sense. */
bool hotspot_nmethod_read(const struct hotspot_vm *vm, const struct hotspot_blob *blob,
                          struct hotspot_nmethod *nmethod_ret);

/**
 * A frame that awaits deoptimization has had its pc replaced by that of a handler. If @pc is one,
 * tell how far from the stack pointer the frame keeps the original.
 */
bool hotspot_nmethod_is_deopt(const struct hotspot_nmethod *nmethod, uint64_t pc,
                              int32_t *offset_ret);

/** The index of the first point at or after @pc, which is `point_count` if there is none. */
uint32_t hotspot_point_from(const struct hotspot_nmethod *nmethod, uint64_t pc);

/** The address in the code of point @index, or UINT64_MAX if there is no such point. */
uint64_t hotspot_point_pc(const struct hotspot_nmethod *nmethod, uint32_t index);

static inline bool hotspot_has_point(const struct hotspot_nmethod *nmethod, uint64_t pc)
{
    return hotspot_point_pc(nmethod, hotspot_point_from(nmethod, pc)) == pc;
}

/** False if there is no such point, or it has no sound chain. */
bool hotspot_point_chain(const struct hotspot_nmethod *nmethod, uint32_t index,
                         struct hotspot_chain *chain_ret);
