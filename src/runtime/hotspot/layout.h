/* Where HotSpot keeps what we read, from the tables that it exports for its serviceability agent.
 */
#pragma once

#include "runtime/reader.h"

#define HOTSPOT_TABLE_SYMBOL "gHotSpotVMStructs"
#define HOTSPOT_ABSENT UINT64_MAX

/**
 * Each is the offset of a field, the address of a static one (named _AT) or the size of a type
 * (_BYTES). layout.c has their names in the virtual machine.
 */
enum hotspot_field {
    HOTSPOT_MAJOR_VERSION_AT,
    HOTSPOT_SECURITY_VERSION_AT,
    HOTSPOT_FLAGS_AT,
    HOTSPOT_FLAG_COUNT_AT,
    HOTSPOT_FLAG_BYTES,
    HOTSPOT_FLAG_NAME,
    HOTSPOT_FLAG_ADDRESS,

    HOTSPOT_THREAD_LIST_AT,
    HOTSPOT_LIST_LENGTH,
    HOTSPOT_LIST_THREADS,
    HOTSPOT_FIRST_THREAD_AT,
    HOTSPOT_NEXT_THREAD,
    HOTSPOT_OS_THREAD,
    HOTSPOT_THREAD_ID,
    HOTSPOT_THREAD_OBJECT,
    HOTSPOT_ALLOCATED_BYTES,
    HOTSPOT_TLAB,
    HOTSPOT_TLAB_START,
    HOTSPOT_TLAB_TOP,
    HOTSPOT_TLAB_END,
    HOTSPOT_STACK_BASE,
    HOTSPOT_STACK_SIZE,
    HOTSPOT_MOUNTED_OBJECT,

    HOTSPOT_PENDING_MONITOR,
    HOTSPOT_WAITING_MONITOR,
    HOTSPOT_OWNER_ID,
    HOTSPOT_LOCK_STACK,
    HOTSPOT_LOCK_STACK_TOP,
    HOTSPOT_LOCK_STACK_ITEMS,
    HOTSPOT_MONITOR_OBJECT,
    HOTSPOT_MONITOR_OWNER,
    HOTSPOT_MONITOR_STACK_LOCKER,

    HOTSPOT_HEAP_AT,
    HOTSPOT_COLLECTIONS,
    HOTSPOT_IS_PAUSED,
    HOTSPOT_OOP_BASE_AT,
    HOTSPOT_OOP_SHIFT_AT,
    HOTSPOT_KLASS_BASE_AT,
    HOTSPOT_KLASS_SHIFT_AT,
    HOTSPOT_OBJECT_KLASS,
    HOTSPOT_HANDLE_SLOT,
    HOTSPOT_MIRROR_KLASS_OFFSET_AT,

    HOTSPOT_SYMBOL_LENGTH,
    HOTSPOT_SYMBOL_BODY,
    HOTSPOT_KLASS_NAME,
    HOTSPOT_KLASS_SUPER,
    HOTSPOT_KLASS_FIRST_SUBCLASS,
    HOTSPOT_KLASS_NEXT_SIBLING,
    HOTSPOT_KLASS_STATE,
    HOTSPOT_KLASS_LAYOUT,
    HOTSPOT_KLASS_POOL,
    HOTSPOT_KLASS_SOURCE,
    HOTSPOT_KLASS_FIELDS,
    HOTSPOT_KLASS_FIELD_COUNT,
    HOTSPOT_KLASS_FIELD_STREAM,
    HOTSPOT_KLASS_LOADER_DATA,
    HOTSPOT_LOADER,
    HOTSPOT_LOADER_IS_FOR_ONE_CLASS,
    HOTSPOT_METADATA_ARRAY_ITEMS,
    HOTSPOT_POOL_BYTES,
    HOTSPOT_POOL_HOLDER,
    HOTSPOT_POOL_LENGTH,
    HOTSPOT_POOL_SOURCE,
    HOTSPOT_METHOD_BODY,
    HOTSPOT_BODY_BYTES,
    HOTSPOT_BODY_POOL,
    HOTSPOT_BODY_WORDS,
    HOTSPOT_BODY_FLAGS,
    HOTSPOT_BODY_CODE_SIZE,
    HOTSPOT_BODY_NAME,

    HOTSPOT_CODE_HEAP_AT,
    HOTSPOT_CODE_HEAPS_AT,
    HOTSPOT_GROWABLE_LENGTH,
    HOTSPOT_GROWABLE_ITEMS,
    HOTSPOT_CODE_HEAP_MEMORY,
    HOTSPOT_CODE_HEAP_MAP,
    HOTSPOT_CODE_HEAP_SHIFT,
    HOTSPOT_SPACE_START,
    HOTSPOT_SPACE_END,
    HOTSPOT_BLOCK_BYTES,
    HOTSPOT_BLOCK_IS_USED,
    HOTSPOT_BLOB_NAME,
    HOTSPOT_BLOB_SIZE,
    HOTSPOT_BLOB_FRAME_WORDS,
    HOTSPOT_BLOB_OOP_MAPS,
    HOTSPOT_BLOB_CODE,
    HOTSPOT_BLOB_CODE_OFFSET,
    HOTSPOT_BLOB_DATA_OFFSET,
    HOTSPOT_BLOB_MUTABLE,
    HOTSPOT_BLOB_MUTABLE_SIZE,
    HOTSPOT_BLOB_RELOCATION_SIZE,
    HOTSPOT_NMETHOD_METHOD,
    HOTSPOT_NMETHOD_ID,
    HOTSPOT_NMETHOD_SWEEP_MARK,
    HOTSPOT_NMETHOD_STUBS_OFFSET,
    HOTSPOT_NMETHOD_ORIGINAL_PC,
    HOTSPOT_NMETHOD_DEOPT,
    HOTSPOT_NMETHOD_DEOPT_OFFSET,
    HOTSPOT_NMETHOD_HANDLE_DEOPT,
    HOTSPOT_NMETHOD_HANDLE_DEOPT_OFFSET,
    HOTSPOT_NMETHOD_IMMUTABLE,
    HOTSPOT_NMETHOD_IMMUTABLE_SIZE,
    HOTSPOT_NMETHOD_METADATA_OFFSET,
    HOTSPOT_NMETHOD_SCOPES,
    HOTSPOT_NMETHOD_SCOPES_OFFSET,
    HOTSPOT_NMETHOD_POINTS_OFFSET,
    HOTSPOT_NMETHOD_DEPENDENCIES_OFFSET,
    HOTSPOT_POINT_BYTES,
    HOTSPOT_POINT_PC,
    HOTSPOT_POINT_SCOPE,

    HOTSPOT_CALL_STUB_RETURN_AT,
    HOTSPOT_INTERPRETER_AT,
    HOTSPOT_QUEUE_START,
    HOTSPOT_QUEUE_USED,
    HOTSPOT_CODELET_BYTES,
    HOTSPOT_CODELET_SIZE,
    HOTSPOT_CODELET_DESCRIPTION,
    HOTSPOT_FIELD_COUNT,
};

/** What a field is needed for. One that only some versions have is needed for nothing. */
enum hotspot_use {
    HOTSPOT_FOR_COUNTERS = 1,
    HOTSPOT_FOR_FRAMES = 2,
};

struct hotspot_vm {
    struct remote *remote; /* borrowed */
    uint64_t fields[HOTSPOT_FIELD_COUNT];
};

/** Fill in the fields from the libjvm @module. Fails until its initializers have run. */
struct error *hotspot_layout_read(struct hotspot_vm *vm, const struct loaded_module *module,
                                  enum hotspot_use use);

/** The version of Java, such as 8 or 21. */
int hotspot_version(const struct hotspot_vm *vm);

/** Whether the option -XX:+@name is in effect. This searches, so keep the result. */
bool hotspot_flag(const struct hotspot_vm *vm, const char *name);

static inline bool hotspot_has(const struct hotspot_vm *vm, enum hotspot_field field)
{
    return vm->fields[field] != HOTSPOT_ABSENT;
}

/** Reads as remote_unsigned() does, and fails for an absent field. A static one's @object is 0. */
static inline uint64_t hotspot_read(const struct hotspot_vm *vm, uint64_t object,
                                    enum hotspot_field field, size_t size)
{
    return remote_unsigned(vm->remote, hotspot_has(vm, field) ? object + vm->fields[field] : 0,
                           size);
}

static inline uint64_t hotspot_word(const struct hotspot_vm *vm, uint64_t object,
                                    enum hotspot_field field)
{
    return hotspot_read(vm, object, field, sizeof(uint64_t));
}

static inline int32_t hotspot_int(const struct hotspot_vm *vm, uint64_t object,
                                  enum hotspot_field field)
{
    return (int32_t)hotspot_read(vm, object, field, sizeof(int32_t));
}

static inline uint16_t hotspot_short(const struct hotspot_vm *vm, uint64_t object,
                                     enum hotspot_field field)
{
    return hotspot_read(vm, object, field, sizeof(uint16_t));
}
