#include "runtime/hotspot/code_cache.h"

#define FREE_SEGMENT 0xff
#define MAX_MAP_HOPS 65536
#define MAX_SEGMENT_SHIFT 16
#define MAX_HEAP_BYTES (4 * GIB)
#define MAX_FRAME_WORDS (1 << 17)
#define MAX_INSTRUCTION_BYTES 16

static bool add_heap(struct hotspot_code_cache *cache, uint64_t record)
{
    const struct hotspot_vm *vm = cache->vm;
    uint64_t memory = record + vm->fields[HOTSPOT_CODE_HEAP_MEMORY];
    struct hotspot_code_heap heap = {
        hotspot_word(vm, memory, HOTSPOT_SPACE_START),
        hotspot_word(vm, memory, HOTSPOT_SPACE_END),
        hotspot_word(vm, record + vm->fields[HOTSPOT_CODE_HEAP_MAP], HOTSPOT_SPACE_START),
        hotspot_int(vm, record, HOTSPOT_CODE_HEAP_SHIFT),
    };
    cache->heaps[cache->heap_count++] = heap;
    return heap.start && heap.map && heap.end - heap.start <= MAX_HEAP_BYTES &&
           heap.segment_shift <= MAX_SEGMENT_SHIFT;
}

static bool add_heaps(struct hotspot_code_cache *cache)
{
    const struct hotspot_vm *vm = cache->vm;
    if (hotspot_has(vm, HOTSPOT_CODE_HEAP_AT))
        return add_heap(cache, hotspot_word(vm, 0, HOTSPOT_CODE_HEAP_AT));
    uint64_t list = hotspot_word(vm, 0, HOTSPOT_CODE_HEAPS_AT);
    uint64_t items = hotspot_word(vm, list, HOTSPOT_GROWABLE_ITEMS);
    uint32_t count = hotspot_int(vm, list, HOTSPOT_GROWABLE_LENGTH);
    bool is_sound = count && count <= HOTSPOT_MAX_CODE_HEAPS;
    for (size_t i = 0; is_sound && i < count; i++)
        is_sound = add_heap(cache, remote_word(vm->remote, items + i * sizeof(uint64_t)));
    return is_sound;
}

struct error *hotspot_code_cache_start(struct hotspot_code_cache *cache,
                                       const struct hotspot_vm *vm)
{
    *cache = (struct hotspot_code_cache){.vm = vm};
    if (!add_heaps(cache))
        return error_new(ERROR_FAILURE, "HotSpot's code cache is damaged, or not set up yet");
    return NULL;
}

static const struct hotspot_code_heap *heap_of(const struct hotspot_code_cache *cache,
                                               uint64_t address)
{
    for (size_t i = 0; i < cache->heap_count; i++) {
        if (address >= cache->heaps[i].start && address < cache->heaps[i].end)
            return &cache->heaps[i];
    }
    return NULL;
}

bool hotspot_code_cache_holds(const struct hotspot_code_cache *cache, uint64_t address)
{
    return heap_of(cache, address);
}

/** The address of the block that has @address, or 0. */
static uint64_t find_block(const struct hotspot_code_cache *cache, uint64_t address)
{
    const struct hotspot_code_heap *heap = heap_of(cache, address);
    uint64_t segment = heap ? (address - heap->start) >> heap->segment_shift : 0;
    for (int hops = 0; heap && hops < MAX_MAP_HOPS; hops++) {
        uint64_t back = remote_unsigned(cache->vm->remote, heap->map + segment, 1);
        if (!back)
            return heap->start + (segment << heap->segment_shift);
        if (back == FREE_SEGMENT || back > segment)
            break;
        segment -= back;
    }
    return 0;
}

static enum hotspot_blob_kind kind_called(const char *name)
{
    static const struct {
        const char *part;
        enum hotspot_blob_kind kind;
    } kinds[] = {
        {"native nmethod", HOTSPOT_NATIVE_WRAPPER},
        {"I2C/C2I", HOTSPOT_ADAPTERS},
        {"DeoptimizationBlob", HOTSPOT_DEOPTIMIZER},
        {"UncommonTrapBlob", HOTSPOT_DEOPTIMIZER},
        {"continuation", HOTSPOT_THAWER},
        {"xception", HOTSPOT_THROWER},
        {"rethrow", HOTSPOT_THROWER},
    };
    if (strcmp(name, "nmethod") == 0)
        return HOTSPOT_COMPILED;
    for (size_t i = 0; i < ARRAY_SIZE(kinds); i++) {
        if (strstr(name, kinds[i].part))
            return kinds[i].kind;
    }
    return HOTSPOT_STUB;
}

/** 0 once its block has been freed. */
static uint64_t read_stamp(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
    uint64_t block = blob->address - vm->fields[HOTSPOT_BLOCK_BYTES];
    if (hotspot_read(vm, block, HOTSPOT_BLOCK_IS_USED, 1) != 1)
        return 0;
    uint64_t stamp = hotspot_word(vm, blob->address, HOTSPOT_BLOB_NAME);
    stamp ^= (uint64_t)hotspot_int(vm, blob->address, HOTSPOT_BLOB_SIZE);
    if (hotspot_blob_is_method(blob))
        stamp ^= (uint64_t)hotspot_int(vm, blob->address, HOTSPOT_NMETHOD_ID) << 32;
    return stamp;
}

bool hotspot_blob_at(const struct hotspot_code_cache *cache, uint64_t address,
                     struct hotspot_blob *blob_ret, char name_ret[static HOTSPOT_BLOB_NAME_BYTES])
{
    const struct hotspot_vm *vm = cache->vm;
    vm->remote->failed = false;
    uint64_t block = find_block(cache, address);
    if (!block)
        return false;
    uint64_t at = block + vm->fields[HOTSPOT_BLOCK_BYTES];
    remote_string(vm->remote, hotspot_word(vm, at, HOTSPOT_BLOB_NAME), name_ret,
                  HOTSPOT_BLOB_NAME_BYTES);
    struct hotspot_blob blob = {
        .address = at,
        .code = hotspot_has(vm, HOTSPOT_BLOB_CODE)
                    ? hotspot_word(vm, at, HOTSPOT_BLOB_CODE)
                    : at + hotspot_int(vm, at, HOTSPOT_BLOB_CODE_OFFSET),
        .code_end = at + hotspot_int(vm, at, HOTSPOT_BLOB_DATA_OFFSET),
        .kind = kind_called(name_ret),
    };
    /* A stub that the collector never has to walk need not have the size that it states. */
    uint32_t words = hotspot_int(vm, at, HOTSPOT_BLOB_FRAME_WORDS);
    if (words <= MAX_FRAME_WORDS &&
        (hotspot_blob_is_method(&blob) || hotspot_word(vm, at, HOTSPOT_BLOB_OOP_MAPS)))
        blob.frame_bytes = words * sizeof(uint64_t);
    blob.stamp = read_stamp(vm, &blob);
    *blob_ret = blob;
    return !vm->remote->failed && blob.stamp && blob.code > at && address >= blob.code &&
           address < blob.code_end;
}

bool hotspot_blob_is_still_there(const struct hotspot_vm *vm, const struct hotspot_blob *blob)
{
    return read_stamp(vm, blob) == blob->stamp;
}

size_t hotspot_code_read(void *opaque, uint64_t address, void *buffer, size_t size)
{
    const struct hotspot_code *code = opaque;
    if (address < code->blob->address || address >= code->blob->code_end)
        return 0;
    size = MIN(size, code->blob->code_end - address);
    return remote_read(code->remote, address, buffer, size) ? size : 0;
}

bool hotspot_code_describe(struct hotspot_code *code, uint64_t address,
                           struct code_instruction *instruction_ret)
{
    uint8_t bytes[MAX_INSTRUCTION_BYTES];
    size_t size = hotspot_code_read(code, address, bytes, sizeof(bytes));
    return size && code_arch.describe(bytes, size, instruction_ret);
}
