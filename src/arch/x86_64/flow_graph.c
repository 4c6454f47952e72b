#include "arch/x86_64/flow_graph.h"

#include "util/cleanup.h"

#define MAX_NODES 32768
#define MAX_NODES_NEARBY 256

typedef VEC(uint32_t) node_list;

uint32_t x86_graph_find(const struct x86_graph *graph, uint64_t address)
{
    uint64_t index;
    return int_map_get(&graph->by_address, address, &index) ? (uint32_t)index : X86_NO_NODE;
}

void x86_graph_free(struct x86_graph *graph)
{
    VEC_FREE(&graph->nodes);
    int_map_free(&graph->by_address);
}

/** LOCK, or a segment other than fs and gs. */
static bool has_bad_prefix(const uint8_t *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        if (bytes[i] && strchr("\x26\x2e\x36\x3e\xf0", bytes[i]))
            return true;
        if (!bytes[i] || !strchr("\x64\x65\x66\x67\xf2\xf3", bytes[i]))
            break;
    }
    return false;
}

static enum x86_flow flow_of(const struct x86_instruction *instruction)
{
    if (instruction->map == X86_MAP_PRIMARY && instruction->opcode == 0xff &&
        (instruction->reg & 7) == 4)
        return X86_FLOW_JUMP_TO_REGISTER;
    struct x86_state state = x86_initial_state(0);
    uint32_t origin = X86_REGISTERS;
    enum x86_flow flow = x86_execute(&state, instruction, &origin);
    return flow == X86_FLOW_LEAVE_FRAME ? X86_FLOW_NEXT : flow;
}

/** Find or add the node at @address. */
static uint32_t reach(struct x86_graph *graph, const struct probe_request *request,
                      uint64_t address)
{
    uint32_t index = x86_graph_find(graph, address);
    if (index != X86_NO_NODE || graph->nodes.count == MAX_NODES)
        return index;
    uint8_t bytes[X86_MAX_LENGTH];
    size_t size = request->code.read(request->code.source, address, bytes, sizeof(bytes));
    struct x86_node node = {.address = address};
    if (!x86_decode(bytes, size, &node.instruction))
        return X86_NO_NODE;
    node.flow = flow_of(&node.instruction);
    node.has_bad_prefix = has_bad_prefix(bytes, node.instruction.length);
    node.next = node.taken = node.previous = node.first_jumper = node.next_jumper = X86_NO_NODE;
    int_map_put(&graph->by_address, address, graph->nodes.count);
    VEC_PUSH(&graph->nodes, node);
    return (uint32_t)graph->nodes.count - 1;
}

/** A call at the end of a function does not return, and what follows it may be anything. */
static bool falls_through(const struct probe_request *request, const struct x86_node *node)
{
    void *source = request->code.source;
    if (node->flow == X86_FLOW_CALL)
        return request->function_start(source, node->address) ==
               request->function_start(source, node->address + node->instruction.length);
    return node->flow == X86_FLOW_NEXT || node->flow == X86_FLOW_BRANCH;
}

static bool link_successors(struct x86_graph *graph, const struct probe_request *request,
                            uint32_t index)
{
    struct x86_node node = graph->nodes.items[index];
    uint64_t end = node.address + node.instruction.length;
    if (falls_through(request, &node)) {
        uint32_t next = reach(graph, request, end);
        if (next == X86_NO_NODE)
            return false;
        graph->nodes.items[index].next = next;
        graph->nodes.items[next].previous = index;
    }
    if (node.flow == X86_FLOW_JUMP_TO_REGISTER)
        graph->nodes.items[index].target = PROBE_TARGET_UNKNOWN;
    if (node.flow != X86_FLOW_JUMP && node.flow != X86_FLOW_BRANCH)
        return true;

    uint64_t target = end + (uint64_t)node.instruction.immediate;
    graph->nodes.items[index].target = request->classify(request->code.source, &target);
    if (graph->nodes.items[index].target != PROBE_TARGET_CODE)
        return true;
    uint32_t taken = reach(graph, request, target);
    if (taken == X86_NO_NODE)
        return false;
    graph->nodes.items[index].taken = taken;
    graph->nodes.items[index].next_jumper = graph->nodes.items[taken].first_jumper;
    graph->nodes.items[taken].first_jumper = index;
    return true;
}

/**
 * A breakpoint inside an instruction would change it. Old releases of glibc jump over a LOCK prefix
 * when there is one thread, which does no harm: neither form is ever probed.
 */
static bool has_overlap(struct x86_graph *graph)
{
    VEC_FOREACH (node, &graph->nodes) {
        for (unsigned offset = 1; offset < node->instruction.length; offset++) {
            uint32_t inner = x86_graph_find(graph, node->address + offset);
            if (inner == X86_NO_NODE)
                continue;
            if (offset > 1 || !node->has_bad_prefix ||
                graph->nodes.items[inner].flow != X86_FLOW_NEXT ||
                graph->nodes.items[inner].next != node->next)
                return true;
            graph->nodes.items[inner].has_bad_prefix = true;
            graph->nodes.items[node->next].previous = (uint32_t)(node - graph->nodes.items);
        }
    }
    return false;
}

static void mark_exits(struct x86_graph *graph, const struct probed_function *function)
{
    AUTO_VEC node_list stack = {0};
    VEC_PUSH(&stack, x86_graph_find(graph, function->address));
    while (stack.count) {
        uint32_t index = stack.items[--stack.count];
        struct x86_node *node = index == X86_NO_NODE ? NULL : &graph->nodes.items[index];
        if (!node || (node->needs_exits && node->stores_result >= function->stores_result))
            continue;
        node->needs_exits = true;
        node->stores_result |= function->stores_result;
        VEC_PUSH(&stack, node->next);
        VEC_PUSH(&stack, node->taken);
    }
}

bool x86_graph_build(struct x86_graph *graph, const struct probe_request *request)
{
    for (size_t i = 0; i < request->function_count; i++) {
        if (reach(graph, request, request->functions[i].address) == X86_NO_NODE)
            return false;
    }
    for (uint32_t index = 0; index < graph->nodes.count; index++) {
        if (!link_successors(graph, request, index))
            return false;
    }
    for (size_t i = 0; i < request->function_count; i++) {
        if (request->functions[i].needs_exits)
            mark_exits(graph, &request->functions[i]);
    }
    return !has_overlap(graph);
}

bool x86_graph_leads_soon(const struct x86_graph *graph, uint32_t start, uint32_t goal)
{
    uint32_t queue[MAX_NODES_NEARBY] = {start};
    for (size_t head = 0, count = 1; head < count; head++) {
        if (queue[head] == goal)
            return true;
        const struct x86_node *node =
            queue[head] == X86_NO_NODE ? NULL : &graph->nodes.items[queue[head]];
        if (node && node->flow != X86_FLOW_CALL && count + 2 <= ARRAY_SIZE(queue)) {
            queue[count] = node->next;
            count += node->next != X86_NO_NODE;
            queue[count] = node->taken;
            count += node->taken != X86_NO_NODE;
        }
    }
    return false;
}
