#include "runtime/v8/code.h"

#include "util/hash.h"

#define HEADER_CODE 8
#define CODE_HEADER 32
#define CODE_KIND_MASK 15
#define REGEXP_KIND 3

#define INSTRUCTION_ALIGNMENT 32
#define SEARCH_BYTES 4096 /* at a time: a page, since the one before may be a guard */
#define MAX_CODE_BYTES (1 << 20)

static enum v8_code_kind kind_of(const struct v8_heap *heap, uint64_t object)
{
    const struct v8_release *release = &heap->layout.release;
    int32_t kind = v8_int32(heap, object, release->code_flags) & CODE_KIND_MASK;
    int32_t tier = kind - release->baseline_kind;
    if (tier >= 0 && tier <= V8_CODE_TURBOFAN - V8_CODE_BASELINE)
        return V8_CODE_BASELINE + tier;
    return kind == REGEXP_KIND ? V8_CODE_REGEXP : V8_CODE_STUB;
}

static bool read_code(const struct v8_heap *heap, uint64_t header, struct v8_code *code_ret)
{
    const struct v8_release *release = &heap->layout.release;
    uint64_t stream = header + 1;
    uint64_t object = release->code_is_header ? stream : v8_field(heap, stream, HEADER_CODE);
    if (v8_type(heap, object) != heap->layout.types.code ||
        (!release->code_is_header && v8_field(heap, object, CODE_HEADER) != stream))
        return false;
    *code_ret = (struct v8_code){object, header + release->header_bytes,
                                 v8_int32(heap, object, release->code_size), kind_of(heap, object)};
    return true;
}

/** The nearest header at or before @highest. */
static bool search(const struct v8_heap *heap, uint64_t highest, uint64_t lowest,
                   struct v8_code *code_ret)
{
    uint64_t words[SEARCH_BYTES / V8_WORD_BYTES], page = 0;
    for (uint64_t header = highest; header >= lowest && header <= highest;
         header -= INSTRUCTION_ALIGNMENT) {
        if (header - page >= SEARCH_BYTES) {
            page = header - header % SEARCH_BYTES;
            if (!remote_read(heap->remote, page, words, sizeof(words)))
                return false;
        }
        const uint64_t *fields = &words[(header - page) / V8_WORD_BYTES];
        if (v8_is_object(fields[0]) && v8_is_object(fields[1]) && read_code(heap, header, code_ret))
            return true;
    }
    return false;
}

bool v8_code_find(struct v8_code_hints *hints, const struct v8_heap *heap, uint64_t address,
                  uint64_t lowest, struct v8_code *code_ret)
{
    uint64_t header_bytes = heap->layout.release.header_bytes;
    uint64_t aligned = address - address % INSTRUCTION_ALIGNMENT;
    if (aligned <= MAX_CODE_BYTES)
        return false;
    struct v8_code_hint *hint = &hints->slots[hash_mix(0, aligned) % V8_CODE_HINTS];
    if (hint->address == aligned && read_code(heap, hint->header, code_ret) &&
        address - code_ret->start < code_ret->size)
        return true;
    if (!search(heap, aligned - header_bytes, MAX(lowest, aligned - MAX_CODE_BYTES), code_ret) ||
        address - code_ret->start >= code_ret->size)
        return false;
    *hint = (struct v8_code_hint){aligned, code_ret->start - header_bytes};
    return true;
}
