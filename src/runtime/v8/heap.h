/*
 * Objects in V8's heap. A value is a word: an object's address plus 1, or else a small integer
 * (Smi) in the upper half. An object starts with its map, which gives its instance type.
 */
#pragma once

#include "runtime/v8/layout.h"

#define V8_WORD_BYTES UINT64_C(8)
#define V8_WEAK_BIT UINT64_C(2) /* in a reference that keeps nothing alive */
#define V8_NO_TYPE (-1)

/** Arrays of values and of bytes both have a length, and then their contents. */
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16

#define V8_SCRIPT_ID 64 /* no two scripts of an isolate share it */

struct v8_heap {
    struct remote *remote;
    struct frame_names names;
    struct v8_layout layout;
    int64_t snapshot_ns; /* when the one that is being walked was taken */
};

static inline bool v8_is_object(uint64_t value)
{
    return (value & 7) == 1 && value >> 56 == 0;
}

static inline uint64_t v8_address(uint64_t object)
{
    return object - 1;
}

static inline int32_t v8_smi(uint64_t value)
{
    return (int32_t)(value >> 32);
}

/** 0 if @object is none, or cannot be read. */
static inline uint64_t v8_field(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? remote_word(heap->remote, v8_address(object) + offset) : 0;
}

static inline int32_t v8_int32(const struct v8_heap *heap, uint64_t object, uint64_t offset)
{
    return v8_is_object(object) ? remote_int32(heap->remote, v8_address(object) + offset) : 0;
}

static inline uint32_t v8_length(const struct v8_heap *heap, uint64_t array)
{
    return v8_smi(v8_field(heap, array, V8_ARRAY_LENGTH));
}

/** 0 beyond the end. A weak reference is given as a strong one. */
uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index);

/** The instance type, or V8_NO_TYPE. */
int32_t v8_type(const struct v8_heap *heap, uint64_t value);

bool v8_is_string(const struct v8_heap *heap, uint64_t value);

/** Copy @count UTF-16 units of @string, from number @first on. */
bool v8_string_units(const struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *units);

/** As UTF-8, which the caller frees, and cut at REMOTE_MAX_TEXT_UNITS. NULL if unreadable. */
char *v8_string_text(const struct v8_heap *heap, uint64_t string);
