#include "runtime/hotspot/heap.h"

#define COMPACT_CLASS_SHIFT 42 /* within the first word of an object */
#define MARK_STATE UINT64_C(3)
#define MARK_FORWARDED 3 /* the rest of the first word is then the new address */
#define MAX_ANCESTORS 64

/** The bytes of an array class's layout word, from the lowest. */
enum {
    ARRAY_ITEM_SHIFT,
    ARRAY_ITEM_TYPE,
    ARRAY_HEADER_BYTES,
    ARRAY_TAG
};
#define PRIMITIVE_ARRAY_TAG 0xc0
#define CHAR_TYPE 5
#define BYTE_TYPE 8

struct hotspot_heap hotspot_heap_of(const struct hotspot_vm *vm)
{
    return (struct hotspot_heap){
        .vm = vm,
        .is_opaque = hotspot_flag(vm, "UseZGC"),
        .has_forwarding = hotspot_flag(vm, "UseShenandoahGC"),
        .has_narrow_references = hotspot_flag(vm, "UseCompressedOops"),
        .has_narrow_classes = hotspot_flag(vm, "UseCompressedClassPointers"),
        .has_compact_headers = hotspot_flag(vm, "UseCompactObjectHeaders"),
        .string_value = {.class_name = "java.lang.String", .name = "value"},
        .string_coder = {.class_name = "java.lang.String", .name = "coder"},
    };
}

static uint64_t widen(const struct hotspot_vm *vm, uint64_t narrow, enum hotspot_field base,
                      enum hotspot_field shift)
{
    return narrow ? hotspot_word(vm, 0, base) + (narrow << (hotspot_int(vm, 0, shift) & 31)) : 0;
}

int64_t hotspot_heap_collections(const struct hotspot_heap *heap)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t record = hotspot_word(vm, 0, HOTSPOT_HEAP_AT);
    if (hotspot_read(vm, record, HOTSPOT_IS_PAUSED, 1))
        return -1;
    return (uint32_t)hotspot_int(vm, record, HOTSPOT_COLLECTIONS);
}

/** The program writes only to the new copy of an object, so the old one goes out of date. */
static uint64_t newest_copy(const struct hotspot_heap *heap, uint64_t object)
{
    uint64_t mark = heap->has_forwarding && object ? remote_word(heap->vm->remote, object) : 0;
    return (mark & MARK_STATE) == MARK_FORWARDED && mark > MARK_STATE ? mark & ~MARK_STATE : object;
}

uint64_t hotspot_heap_slot(const struct hotspot_heap *heap, uint64_t slot)
{
    return heap->is_opaque ? 0 : newest_copy(heap, remote_word(heap->vm->remote, slot));
}

uint64_t hotspot_heap_root(const struct hotspot_heap *heap, uint64_t record,
                           enum hotspot_field field, bool is_handle)
{
    if (!hotspot_has(heap->vm, field))
        return 0;
    return hotspot_heap_slot(heap, is_handle ? hotspot_word(heap->vm, record, field)
                                             : record + heap->vm->fields[field]);
}

uint64_t hotspot_heap_class(const struct hotspot_heap *heap, uint64_t object)
{
    const struct hotspot_vm *vm = heap->vm;
    if (!heap->has_narrow_classes)
        return hotspot_word(vm, object, HOTSPOT_OBJECT_KLASS);
    uint64_t narrow = heap->has_compact_headers
                          ? remote_word(vm->remote, object) >> COMPACT_CLASS_SHIFT
                          : (uint32_t)hotspot_int(vm, object, HOTSPOT_OBJECT_KLASS);
    return widen(vm, narrow, HOTSPOT_KLASS_BASE_AT, HOTSPOT_KLASS_SHIFT_AT);
}

uint64_t hotspot_heap_member(const struct hotspot_heap *heap, uint64_t object,
                             struct hotspot_member *member)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t klass = hotspot_heap_class(heap, object);
    if (!member->offset) {
        member->klass = hotspot_class_ancestor(vm, klass, member->class_name);
        member->offset = member->klass ? hotspot_class_field(vm, member->klass, member->name) : 0;
    }
    for (int i = 0; member->offset && klass && i < MAX_ANCESTORS; i++) {
        if (klass == member->klass)
            return object + member->offset;
        klass = hotspot_word(vm, klass, HOTSPOT_KLASS_SUPER);
    }
    return 0;
}

uint64_t hotspot_heap_reference(const struct hotspot_heap *heap, uint64_t address)
{
    const struct hotspot_vm *vm = heap->vm;
    if (!heap->has_narrow_references)
        return hotspot_heap_slot(heap, address);
    uint32_t narrow = remote_int32(vm->remote, address);
    return newest_copy(heap, widen(vm, narrow, HOTSPOT_OOP_BASE_AT, HOTSPOT_OOP_SHIFT_AT));
}

/** It follows the object's header. */
static uint32_t array_length(const struct hotspot_heap *heap, uint64_t array)
{
    size_t class_bytes = heap->has_compact_headers  ? 0
                         : heap->has_narrow_classes ? sizeof(uint32_t)
                                                    : sizeof(uint64_t);
    return remote_int32(heap->vm->remote, array + sizeof(uint64_t) + class_bytes);
}

char *hotspot_heap_string(struct hotspot_heap *heap, uint64_t object)
{
    const struct hotspot_vm *vm = heap->vm;
    uint64_t array = hotspot_heap_follow(heap, object, &heap->string_value);
    uint32_t word = hotspot_int(vm, hotspot_heap_class(heap, array), HOTSPOT_KLASS_LAYOUT);
    uint8_t layout[sizeof(word)];
    memcpy(layout, &word, sizeof(word));
    if (layout[ARRAY_TAG] != PRIMITIVE_ARRAY_TAG)
        return NULL;

    uint64_t items = array + layout[ARRAY_HEADER_BYTES], length = array_length(heap, array);
    if (layout[ARRAY_ITEM_TYPE] == CHAR_TYPE)
        return remote_text(vm->remote, items, length, sizeof(uint16_t));
    uint64_t coder = hotspot_heap_member(heap, object, &heap->string_coder);
    if (layout[ARRAY_ITEM_TYPE] != BYTE_TYPE || !coder)
        return NULL;
    size_t width = remote_unsigned(vm->remote, coder, 1) ? sizeof(uint16_t) : 1;
    return remote_text(vm->remote, items, length / width, width);
}
