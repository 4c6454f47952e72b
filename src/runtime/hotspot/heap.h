/*
 * Objects in the Java heap. A collector may move one while it is read, so check the class of each
 * before trusting its fields, and read twice what has to be right.
 */
#pragma once

#include "runtime/hotspot/classes.h"

/** Where a class that is never unloaded has a field. Set the names; the rest start zeroed. */
struct hotspot_member {
    const char *class_name, *name;
    uint64_t klass; /* once an object of it has been met */
    uint32_t offset;
};

struct hotspot_heap {
    const struct hotspot_vm *vm;
    bool is_opaque;      /* under ZGC, whose references are right only after a barrier has run */
    bool has_forwarding; /* under Shenandoah, where a reference may lead to an old copy */
    bool has_narrow_references, has_narrow_classes, has_compact_headers;
    struct hotspot_member string_value, string_coder;
};

struct hotspot_heap hotspot_heap_of(const struct hotspot_vm *vm);

/** How many collections have begun; or -1 during a pause, when objects may be half moved. */
int64_t hotspot_heap_collections(const struct hotspot_heap *heap);

/** The object that the virtual machine's own pointer at @slot refers to, or 0. */
uint64_t hotspot_heap_slot(const struct hotspot_heap *heap, uint64_t slot);

/** The object that @field of the virtual machine's own @record refers to, or 0. */
uint64_t hotspot_heap_root(const struct hotspot_heap *heap, uint64_t record,
                           enum hotspot_field field, bool is_handle);

uint64_t hotspot_heap_class(const struct hotspot_heap *heap, uint64_t object);

/** The address of @member in @object, or 0 if that is of another class. */
uint64_t hotspot_heap_member(const struct hotspot_heap *heap, uint64_t object,
                             struct hotspot_member *member);

/** The object that the field at @address refers to, or 0. */
uint64_t hotspot_heap_reference(const struct hotspot_heap *heap, uint64_t address);

/** The object that @member of @object refers to, or 0. */
static inline uint64_t hotspot_heap_follow(const struct hotspot_heap *heap, uint64_t object,
                                           struct hotspot_member *member)
{
    return hotspot_heap_reference(heap, hotspot_heap_member(heap, object, member));
}

/** The String @object as UTF-8, which the caller frees; or NULL. */
char *hotspot_heap_string(struct hotspot_heap *heap, uint64_t object);
