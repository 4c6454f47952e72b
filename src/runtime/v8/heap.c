#include "runtime/v8/heap.h"

#include "util/text.h"

#define MAP_INSTANCE_TYPE 12

/** The bits of a string's instance type. */
enum {
    STRING_SHAPE = 7,
    STRING_FLAT = 0,
    STRING_JOINED = 1,
    STRING_EXTERNAL = 2,
    STRING_SLICED = 3,
    STRING_THIN = 5,

    STRING_ONE_BYTE = 8,
    STRING_UNCACHED = 16, /* only a virtual call could tell where its characters are */
    FIRST_OTHER_TYPE = 128,
};

#define STRING_LENGTH 12
#define STRING_FIRST 16  /* characters, or the left part, the parent or the actual string */
#define STRING_SECOND 24 /* the right part, the offset in the parent, or external characters */

#define MAX_STRING_PARTS 256

uint64_t v8_element(const struct v8_heap *heap, uint64_t array, uint64_t index)
{
    if (index >= v8_length(heap, array))
        return 0;
    uint64_t value = v8_field(heap, array, V8_ARRAY_DATA + V8_WORD_BYTES * index);
    return value & 1 ? value & ~V8_WEAK_BIT : value;
}

int32_t v8_type(const struct v8_heap *heap, uint64_t value)
{
    uint64_t map = v8_field(heap, value, 0);
    uint16_t type;
    if (!v8_is_object(map) ||
        !remote_read(heap->remote, v8_address(map) + MAP_INSTANCE_TYPE, &type, sizeof(type)))
        return V8_NO_TYPE;
    return type;
}

static bool is_string_type(int32_t type)
{
    return type != V8_NO_TYPE && type < FIRST_OTHER_TYPE;
}

bool v8_is_string(const struct v8_heap *heap, uint64_t value)
{
    return is_string_type(v8_type(heap, value));
}

/** A run of a string's units, and where they are to go. */
struct part {
    uint64_t string;
    uint64_t first, count;
    uint16_t *units;
};

static bool copy_units(const struct v8_heap *heap, uint64_t characters, int32_t type,
                       const struct part *part)
{
    if (!(type & STRING_ONE_BYTE))
        return remote_read(heap->remote, characters + 2 * part->first, part->units,
                           2 * part->count);
    const uint8_t *bytes = (const uint8_t *)part->units;
    if (!remote_read(heap->remote, characters + part->first, part->units, part->count))
        return false;
    for (size_t i = part->count; i-- > 0;)
        part->units[i] = bytes[i];
    return true;
}

/** Put the non-empty halves of @part, which is of a joined string, into @halves. */
static size_t split(const struct v8_heap *heap, struct part part, struct part halves[static 2])
{
    uint64_t left = v8_field(heap, part.string, STRING_FIRST);
    uint64_t middle = (uint32_t)v8_int32(heap, left, STRING_LENGTH);
    uint64_t in_left = part.first < middle ? MIN(part.count, middle - part.first) : 0;
    size_t count = 0;
    if (in_left)
        halves[count++] = (struct part){left, part.first, in_left, part.units};
    if (in_left < part.count)
        halves[count++] =
            (struct part){v8_field(heap, part.string, STRING_SECOND), part.first + in_left - middle,
                          part.count - in_left, part.units + in_left};
    return count;
}

bool v8_string_units(const struct v8_heap *heap, uint64_t string, uint32_t first, uint32_t count,
                     uint16_t *units)
{
    struct part pending[MAX_STRING_PARTS + 1];
    size_t waiting = 0;
    pending[waiting++] = (struct part){string, first, count, units};
    for (size_t done = 0; waiting && done < MAX_STRING_PARTS; done++) {
        struct part part = pending[--waiting];
        int32_t type = v8_type(heap, part.string);
        if (!is_string_type(type) ||
            part.first + part.count > (uint32_t)v8_int32(heap, part.string, STRING_LENGTH))
            return false;
        switch (type & STRING_SHAPE) {
        case STRING_FLAT:
            if (!copy_units(heap, v8_address(part.string) + STRING_FIRST, type, &part))
                return false;
            break;
        case STRING_EXTERNAL:
            if (type & STRING_UNCACHED ||
                !copy_units(heap, v8_field(heap, part.string, STRING_SECOND), type, &part))
                return false;
            break;
        case STRING_JOINED:
            waiting += split(heap, part, &pending[waiting]);
            break;
        case STRING_SLICED:
            part.first += (uint32_t)v8_smi(v8_field(heap, part.string, STRING_SECOND));
            __attribute__((fallthrough));
        case STRING_THIN:
            part.string = v8_field(heap, part.string, STRING_FIRST);
            pending[waiting++] = part;
            break;
        default:
            return false;
        }
    }
    return !waiting;
}

char *v8_string_text(const struct v8_heap *heap, uint64_t string)
{
    uint16_t units[REMOTE_MAX_TEXT_UNITS];
    uint32_t count = MIN((uint32_t)v8_int32(heap, string, STRING_LENGTH), ARRAY_SIZE(units));
    return v8_string_units(heap, string, 0, count, units)
               ? text_from_units(units, count, sizeof(*units))
               : NULL;
}
