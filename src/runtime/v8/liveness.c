#include "runtime/v8/liveness.h"

#include "util/clock.h"
#include "util/hash.h"

#define SCRIPT_FUNCTIONS 88
#define PAGE_BYTES (256 * KIB)
#define PAGE_METADATA 8

/* A list has room for more than it holds. */
#define LIST_LENGTH 16
#define LIST_DATA 24

/** An isolate has its roots shortly before its heap, at a distance that depends on the build. */
#define MAX_ROOT_DISTANCE (64 * KIB)
#define SEARCH_INTERVAL_NS (100 * NS_PER_MS)
#define SAMPLED_ELEMENTS 16

#define MAX_SCRIPTS (1 << 20)
#define SCRIPTS_AT_ONCE 512

static uint64_t heap_of(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_release *release = &heap->layout.release;
    uint64_t page = object - object % PAGE_BYTES;
    if (release->page_has_metadata)
        page = remote_word(heap->remote, page + PAGE_METADATA);
    return remote_word(heap->remote, page + release->page_heap);
}

static uint32_t list_length(const struct v8_heap *heap, uint64_t list)
{
    return v8_type(heap, list) == heap->layout.types.weak_list
               ? MIN((uint32_t)v8_smi(v8_field(heap, list, LIST_LENGTH)), MAX_SCRIPTS)
               : 0;
}

static uint64_t list_element(const struct v8_heap *heap, uint64_t list, uint32_t index)
{
    return v8_field(heap, list, LIST_DATA + V8_WORD_BYTES * index) & ~V8_WEAK_BIT;
}

static uint64_t find_root_distance(const struct v8_heap *heap, uint64_t heap_address)
{
    for (uint64_t distance = MAX_ROOT_DISTANCE; distance; distance -= V8_WORD_BYTES) {
        uint64_t list = remote_word(heap->remote, heap_address - distance);
        uint32_t count = MIN(list_length(heap, list), SAMPLED_ELEMENTS);
        for (uint32_t i = 0; i < count; i++) {
            if (v8_type(heap, list_element(heap, list, i)) == heap->layout.types.script)
                return distance;
        }
    }
    return 0;
}

/** The newest scripts come last, and are the ones that are most often new to us. */
static bool is_listed(const struct v8_heap *heap, uint64_t list, uint64_t script, uint32_t *hint)
{
    uint32_t end = list_length(heap, list);
    if (*hint < end && list_element(heap, list, *hint) == script)
        return true;
    uint64_t elements[SCRIPTS_AT_ONCE];
    while (end) {
        uint32_t count = MIN(end, SCRIPTS_AT_ONCE);
        end -= count;
        if (!remote_read(heap->remote, v8_address(list) + LIST_DATA + V8_WORD_BYTES * end, elements,
                         V8_WORD_BYTES * count))
            return false;
        for (uint32_t i = 0; i < count; i++) {
            if (elements[i] == (script | V8_WEAK_BIT)) {
                *hint = end + i;
                return true;
            }
        }
    }
    return false;
}

bool v8_has_died(struct v8_liveness *liveness, const struct v8_heap *heap, uint64_t script,
                 uint32_t number, uint64_t shared)
{
    if (v8_element(heap, v8_field(heap, script, SCRIPT_FUNCTIONS), number) != shared)
        return true;
    uint64_t heap_address = heap_of(heap, script);
    if (!liveness->root_distance && clock_now_ns() >= liveness->next_search_ns) {
        liveness->root_distance = find_root_distance(heap, heap_address);
        liveness->next_search_ns = clock_now_ns() + SEARCH_INTERVAL_NS;
    }
    return !liveness->root_distance ||
           !is_listed(heap, remote_word(heap->remote, heap_address - liveness->root_distance),
                      script, &liveness->hints[hash_mix(0, script) % V8_SCRIPT_HINTS]);
}
