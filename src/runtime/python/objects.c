#include "runtime/python/objects.h"

#include "util/bytes.h"

#define WORD sizeof(uint64_t)
#define MAX_SEARCHED_KEYS 16384
#define MAX_PROBES 64

/* To each of these add the layout's `header`. */
#define DICT_KEYS 32
#define DICT_VALUES 40
#define TYPE_BASIC_SIZE 32
#define TYPE_DICT_OFFSET 288

bool python_string_shape(const struct python_layout *layout, const void *start,
                         struct python_text *text_ret)
{
    struct bytes bytes = bytes_from(start, 4 * WORD, 0);
    uint64_t type = bytes_unsigned(&bytes, WORD), length = bytes_unsigned(&bytes, WORD);
    bytes_skip(&bytes, WORD);
    unsigned flags = bytes_unsigned(&bytes, 4) >> layout->string_flags_shift;
    unsigned width = flags >> 2 & 7;
    bool is_compact = flags >> 5 & 1, is_ascii = flags >> 6 & 1;
    uint64_t offset = layout->minor < 12 ? (is_ascii ? 48 : 72) : (is_ascii ? 40 : 56);
    *text_ret = (struct python_text){layout->header + offset, length, width};
    return type == layout->string_type && is_compact && length <= REMOTE_MAX_TEXT_UNITS &&
           (width == 1 || width == 2 || width == 4);
}

char *python_string(struct python_heap heap, uint64_t string)
{
    uint64_t start[4];
    struct python_text text;
    if (!remote_read(heap.remote, string + heap.layout->header + PYTHON_TYPE, start,
                     sizeof(start)) ||
        !python_string_shape(heap.layout, start, &text))
        return NULL;
    return remote_text(heap.remote, string + text.offset, text.length, text.width);
}

static uint64_t field(struct python_heap heap, uint64_t object, uint64_t offset)
{
    return remote_word(heap.remote, object + heap.layout->header + offset);
}

/** A table of indexes by hash, and then the entries: a hash unless all keys are strings, a key and
 * a value. */
struct keys {
    uint64_t slots, indexes, index_bytes;
    uint64_t count, entries, entry_bytes;
};

static struct keys read_keys(struct python_heap heap, uint64_t address)
{
    struct remote *remote = heap.remote;
    bool is_old = heap.layout->minor < 11;
    struct keys keys = {
        .slots = is_old ? remote_word(remote, address + 8)
                        : UINT64_C(1) << remote_unsigned(remote, address + 8, 1) % 64,
        .indexes = address + (is_old ? 40 : 32),
        .entry_bytes = is_old || !remote_unsigned(remote, address + 10, 1) ? 3 * WORD : 2 * WORD,
    };
    keys.count = remote_word(remote, keys.indexes - WORD);
    keys.index_bytes = keys.slots <= 0xff ? 1 : keys.slots <= 0xffff ? 2 : 4;
    keys.entries = keys.indexes + keys.slots * keys.index_bytes;
    return keys;
}

/** Instances of a class share their keys, and each has just the @values. */
static uint64_t find_name(struct python_heap heap, uint64_t address, uint64_t values,
                          const char *name)
{
    struct keys keys = read_keys(heap, address);
    for (uint64_t i = 0; i < MIN(keys.count, MAX_SEARCHED_KEYS); i++) {
        uint64_t value_at = keys.entries + (i + 1) * keys.entry_bytes - WORD;
        uint64_t key = remote_word(heap.remote, value_at - WORD);
        if (!key || field(heap, key, PYTHON_LENGTH) != strlen(name))
            continue;
        AUTO_FREE char *text = python_string(heap, key);
        if (!text || strcmp(text, name) != 0)
            continue;
        if (!values)
            return remote_word(heap.remote, value_at);
        /* From 3.13 they begin with their capacity, and a fourth byte that says they are in use. */
        if (heap.layout->minor < 13)
            return remote_word(heap.remote, values + i * WORD);
        bool is_there = i < remote_unsigned(heap.remote, values, 1);
        return is_there ? remote_word(heap.remote, values + (i + 1) * WORD) : 0;
    }
    return 0;
}

uint64_t python_dict_by_name(struct python_heap heap, uint64_t dict, const char *name)
{
    if (field(heap, dict, PYTHON_TYPE) != heap.layout->dict_type)
        return 0;
    return find_name(heap, field(heap, dict, DICT_KEYS), field(heap, dict, DICT_VALUES), name);
}

/* A small integer is its own hash. The order of the probes is CPython's. */
uint64_t python_dict_by_number(struct python_heap heap, uint64_t dict, uint64_t number)
{
    if (field(heap, dict, PYTHON_TYPE) != heap.layout->dict_type)
        return 0;
    struct keys keys = read_keys(heap, field(heap, dict, DICT_KEYS));
    uint64_t slot = number, rest = number;
    for (int i = 0; i < MAX_PROBES && keys.entry_bytes == 3 * WORD; i++) {
        slot &= keys.slots - 1;
        uint64_t index =
            remote_unsigned(heap.remote, keys.indexes + slot * keys.index_bytes, keys.index_bytes);
        uint64_t entry = keys.entries + index * keys.entry_bytes;
        if (index == UINT64_MAX >> (64 - 8 * keys.index_bytes))
            break;
        if (index < keys.count && remote_word(heap.remote, entry) == number)
            return remote_word(heap.remote, entry + 2 * WORD);
        rest >>= 5;
        slot = 5 * slot + rest + 1;
    }
    return 0;
}

uint64_t python_attribute(struct python_heap heap, uint64_t object, const char *name)
{
    const struct python_layout *layout = heap.layout;
    uint64_t type = field(heap, object, PYTHON_TYPE), dict, values;
    if (layout->minor < 11) {
        dict = remote_word(heap.remote, object + field(heap, type, TYPE_DICT_OFFSET));
        return python_dict_by_name(heap, dict, name);
    }
    /* Until someone asks for its dictionary, an instance has only values. */
    dict = remote_word(heap.remote, object - (layout->header ? 1 : 3) * WORD);
    if (dict && !(dict & 1))
        return python_dict_by_name(heap, dict, name);
    if (layout->minor == 11)
        values = remote_word(heap.remote, object - 4 * WORD);
    else
        values = layout->minor == 12 ? dict + 1 : object + field(heap, type, TYPE_BASIC_SIZE);
    return values ? find_name(heap, field(heap, type, layout->shared_keys), values, name) : 0;
}
