/* The instructions that some functions run before they return: through jumps, but not calls. */
#pragma once

#include "arch/probes.h"
#include "arch/x86_64/effects.h"
#include "util/hash.h"

#define X86_NO_NODE UINT32_MAX

struct x86_node {
    uint64_t address;
    struct x86_instruction instruction;
    enum x86_flow flow;       /* any jump through a register or memory is JUMP_TO_REGISTER */
    enum probe_target target; /* of a jump or branch */
    uint32_t next, taken;     /* where it falls through and jumps to */
    uint32_t previous;        /* the node that falls through to it */
    uint32_t first_jumper, next_jumper; /* the list of the nodes that jump to it */
    bool has_bad_prefix;                /* the kernel refuses to probe it */
    bool needs_exits, stores_result;    /* as for a function that it belongs to */
};

/** A zeroed one is empty. */
struct x86_graph {
    VEC(struct x86_node) nodes;
    struct int_map by_address;
};

/** False if some instruction is invalid, if two overlap, or if there are too many. */
bool x86_graph_build(struct x86_graph *graph, const struct probe_request *request);
void x86_graph_free(struct x86_graph *graph);

/** The node at @address, or X86_NO_NODE. */
uint32_t x86_graph_find(const struct x86_graph *graph, uint64_t address);

/** Whether @goal is a few instructions after @start on some path, as in a loop. */
bool x86_graph_leads_soon(const struct x86_graph *graph, uint32_t start, uint32_t goal);
