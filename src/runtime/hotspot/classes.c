#include "runtime/hotspot/classes.h"

#define MAX_FIELD_TABLE_BYTES MIB
#define MAX_ANCESTORS 64

struct hotspot_stream hotspot_stream_of(const struct hotspot_vm *vm, const void *bytes, size_t size)
{
    /* Both changes came between Java 17 and 21. */
    return (struct hotspot_stream){bytes_from(bytes, size, 0),
                                   hotspot_has(vm, HOTSPOT_KLASS_FIELD_STREAM)};
}

static char *symbol_text(const struct hotspot_vm *vm, uint64_t symbol)
{
    size_t size = hotspot_short(vm, symbol, HOTSPOT_SYMBOL_LENGTH);
    AUTO_FREE void *bytes = remote_copy(vm->remote, symbol + vm->fields[HOTSPOT_SYMBOL_BODY], size,
                                        REMOTE_MAX_TEXT_UNITS);
    return bytes ? hotspot_decode_name(bytes, size) : NULL;
}

char *hotspot_pool_text(const struct hotspot_vm *vm, uint64_t pool, uint32_t index)
{
    if (!index || index >= (uint32_t)hotspot_int(vm, pool, HOTSPOT_POOL_LENGTH))
        return NULL;
    uint64_t entry = pool + vm->fields[HOTSPOT_POOL_BYTES] + index * sizeof(uint64_t);
    return symbol_text(vm, remote_word(vm->remote, entry));
}

char *hotspot_class_name(const struct hotspot_vm *vm, uint64_t klass)
{
    char *name = symbol_text(vm, hotspot_word(vm, klass, HOTSPOT_KLASS_NAME));
    if (name)
        hotspot_tidy_class_name(name);
    return name;
}

uint32_t hotspot_class_field(const struct hotspot_vm *vm, uint64_t klass, const char *name)
{
    bool is_stream = hotspot_has(vm, HOTSPOT_KLASS_FIELD_STREAM);
    uint64_t array =
        hotspot_word(vm, klass, is_stream ? HOTSPOT_KLASS_FIELD_STREAM : HOTSPOT_KLASS_FIELDS);
    size_t size = (uint32_t)remote_int32(vm->remote, array) * (is_stream ? 1 : sizeof(uint16_t));
    AUTO_FREE void *table = remote_copy(
        vm->remote, array + vm->fields[HOTSPOT_METADATA_ARRAY_ITEMS], size, MAX_FIELD_TABLE_BYTES);
    if (!table)
        return 0;

    /* The fields that the virtual machine has added come last, and are counted apart. */
    struct hotspot_stream stream = hotspot_stream_of(vm, table, size);
    uint16_t count = is_stream ? hotspot_stream_number(&stream)
                               : hotspot_short(vm, klass, HOTSPOT_KLASS_FIELD_COUNT);
    if (is_stream)
        hotspot_stream_number(&stream);
    uint64_t pool = hotspot_word(vm, klass, HOTSPOT_KLASS_POOL);
    while (count--) {
        struct hotspot_java_field field =
            is_stream ? hotspot_stream_field(&stream) : hotspot_array_field(&stream.bytes);
        if (stream.bytes.overrun)
            break;
        AUTO_FREE char *found = field.is_static ? NULL : hotspot_pool_text(vm, pool, field.name);
        if (found && strcmp(found, name) == 0)
            return field.offset;
    }
    return 0;
}

uint64_t hotspot_class_ancestor(const struct hotspot_vm *vm, uint64_t klass, const char *name)
{
    for (int i = 0; klass && i < MAX_ANCESTORS; i++) {
        AUTO_FREE char *found = hotspot_class_name(vm, klass);
        if (found && strcmp(found, name) == 0)
            return klass;
        klass = hotspot_word(vm, klass, HOTSPOT_KLASS_SUPER);
    }
    return 0;
}
