#include "runtime/dotnet/code_map.h"

#include "runtime/dotnet/code_tables.h"

/* The map is a radix tree, whose leaves are lists of the fragments of sections. */
#define MAP_TOP_SHIFT 49
#define MAP_LEAF_SHIFT 17
#define MAP_LEVEL_BITS 8
#define MAP_POINTER_FLAG UINT64_C(1)
#define MAX_FRAGMENTS 256

#define SECTION_COLLECTIBLE 1
#define SECTION_CODE_HEAP 2
#define SECTION_STUBS 4

/** In place of its header's address, a block of stubs has a number up to this. */
#define LAST_STUB_KIND 15
#define HEADER_METHOD 24
#define HEADER_FUNCTION_COUNT 32
#define HEADER_FUNCTIONS 36

#define READY_TO_RUN_SIGNATURE 0x525452
#define MAX_FUNCLETS 4096

struct fragment {
    uint64_t next, start, end, section;
};

struct section {
    uint64_t start, end;
    uint32_t flags, padding;
    uint64_t manager, module, heap;
};

struct code_heap {
    uint64_t next, allocator, start, end, map_base, nibble_map;
};

/** The start of a ReadyToRunInfo. */
struct precompiled {
    uint64_t module, unused, header, unused_too[2];
    uint64_t composite; /* that of the image which has the code: mostly this one */
    uint64_t unused_more[4];
    uint64_t functions;
    uint32_t function_count, padding;
    uint64_t cold_parts; /* pairs of 32-bit indexes, of which the first is the cold function's */
    uint32_t cold_count, padding_too;
};

static bool find_section(struct remote *remote, uint64_t map, uint64_t address,
                         struct section *section_ret)
{
    uint64_t node = map;
    for (int shift = MAP_TOP_SHIFT; shift >= MAP_LEAF_SHIFT && node; shift -= MAP_LEVEL_BITS) {
        uint64_t index = address >> shift & ((1 << MAP_LEVEL_BITS) - 1);
        node = remote_word(remote, node + index * sizeof(uint64_t)) & ~MAP_POINTER_FLAG;
    }
    for (int count = 0; node && count < MAX_FRAGMENTS; count++) {
        struct fragment fragment;
        remote_read(remote, node, &fragment, sizeof(fragment));
        if (address >= fragment.start && address < fragment.end)
            return remote_read(remote, fragment.section, section_ret, sizeof(*section_ret));
        node = fragment.next & ~MAP_POINTER_FLAG;
    }
    return false;
}

static void set_function(struct dotnet_code *code, uint64_t base,
                         const struct dotnet_function *function)
{
    code->kind = DOTNET_CODE_METHOD;
    code->start = base + function->start;
    code->end = base + function->end;
    code->unwind_info = base + function->unwind_info;
}

static void find_in_heap(struct remote *remote, const struct section *section, uint64_t address,
                         struct dotnet_code *code)
{
    struct code_heap heap;
    uint64_t offset;
    remote_read(remote, section->heap, &heap, sizeof(heap));
    if (address < heap.start || address >= heap.end ||
        !dotnet_nibble_map_find(remote, heap.nibble_map, address - heap.map_base, &offset))
        return;
    code->entry = heap.map_base + offset;
    uint64_t header = remote_word(remote, code->entry - sizeof(uint64_t));
    if (header <= LAST_STUB_KIND) {
        code->kind = DOTNET_CODE_STUB;
        return;
    }
    code->method = remote_word(remote, header + HEADER_METHOD);
    struct dotnet_functions table = {header + HEADER_FUNCTIONS,
                                     remote_int32(remote, header + HEADER_FUNCTION_COUNT)};
    struct dotnet_function function;
    uint32_t index;
    if (section->start + dotnet_function_at(remote, table, 0).start == code->entry &&
        dotnet_function_find(remote, table, address - section->start, &index, &function))
        set_function(code, section->start, &function);
}

static struct precompiled read_precompiled(struct remote *remote,
                                           const struct dotnet_layout *layout, uint64_t module)
{
    struct precompiled precompiled;
    remote_read(remote, remote_word(remote, module + layout->module_precompiled), &precompiled,
                sizeof(precompiled));
    return precompiled;
}

static void find_in_image(struct remote *remote, const struct dotnet_layout *layout,
                          const struct section *section, uint64_t address, struct dotnet_code *code)
{
    struct precompiled image = read_precompiled(remote, layout, section->module);
    struct dotnet_functions table = {image.functions, image.function_count};
    struct dotnet_function function;
    uint32_t index;
    if (!dotnet_function_find(remote, table, address - section->start, &index, &function)) {
        code->kind = DOTNET_CODE_STUB;
        return;
    }
    /* Cold parts, which the compiler splits off only on request, lie apart from their methods. */
    if (image.cold_count && index >= (uint32_t)remote_int32(remote, image.cold_parts))
        return;

    /* A method is listed before it first runs. Its funclets follow it, and are not listed. */
    uint64_t map = image.composite + layout->precompiled_methods;
    uint64_t buckets = dotnet_hash_map_buckets(remote, map);
    for (uint32_t back = 0; back <= MIN(index, MAX_FUNCLETS); back++) {
        code->entry = section->start + dotnet_function_at(remote, table, index - back).start;
        code->method = dotnet_hash_map_find(remote, buckets, code->entry);
        if (code->method || remote->failed)
            break;
    }
    /* When the map grows its old buckets are freed, and a miss in them proves nothing. */
    if (code->entry != section->start + function.start)
        remote_forget(remote);
    if (code->method && dotnet_hash_map_buckets(remote, map) == buckets)
        set_function(code, section->start, &function);
}

struct dotnet_code dotnet_code_at(struct remote *remote, const struct dotnet_layout *layout,
                                  uint64_t address)
{
    struct dotnet_code code = {.kind = DOTNET_CODE_UNREADABLE};
    struct section section = {0};
    remote->failed = false;
    if (!find_section(remote, layout->code_map, address, &section))
        code.kind = DOTNET_CODE_UNLISTED;
    else if (section.flags & SECTION_STUBS)
        code.kind = DOTNET_CODE_STUB;
    else if (section.flags & SECTION_CODE_HEAP)
        find_in_heap(remote, &section, address, &code);
    else
        find_in_image(remote, layout, &section, address, &code);
    code.is_collectible = section.flags & SECTION_COLLECTIBLE;
    if (remote->failed)
        code.kind = DOTNET_CODE_UNREADABLE;
    return code;
}

bool dotnet_code_map_lists(struct remote *remote, const struct dotnet_layout *layout,
                           uint64_t module)
{
    if (!remote_word(remote, module + layout->module_precompiled))
        return true;
    struct precompiled image = read_precompiled(remote, layout, module);
    uint64_t map = image.composite + layout->precompiled_methods;
    struct section section;
    return remote_int32(remote, image.header) == READY_TO_RUN_SIGNATURE &&
           find_section(remote, layout->code_map, image.functions, &section) &&
           read_precompiled(remote, layout, section.module).composite == image.composite &&
           dotnet_hash_map_size(remote, dotnet_hash_map_buckets(remote, map));
}
