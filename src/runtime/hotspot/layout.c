#include "runtime/hotspot/layout.h"

#include <stdio.h>

#define MAX_ENTRIES 8192
#define MAX_OFFSET 65536
#define MAX_ALIASES 3
#define NAME_BYTES 64

#define COUNTERS HOTSPOT_FOR_COUNTERS
#define FRAMES HOTSPOT_FOR_FRAMES

/** A field has several names if it has moved from one version to the next. */
static const struct {
    unsigned uses;
    const char *names[MAX_ALIASES];
} wanted[HOTSPOT_FIELD_COUNT] = {
    [HOTSPOT_MAJOR_VERSION_AT] = {FRAMES, {"Abstract_VM_Version::_vm_major_version"}},
    [HOTSPOT_SECURITY_VERSION_AT] = {0, {"Abstract_VM_Version::_vm_security_version"}},
    [HOTSPOT_FLAGS_AT] = {FRAMES, {"JVMFlag::flags", "Flag::flags"}},
    [HOTSPOT_FLAG_COUNT_AT] = {FRAMES, {"JVMFlag::numFlags", "Flag::numFlags"}},
    [HOTSPOT_FLAG_BYTES] = {FRAMES, {"JVMFlag", "Flag"}},
    [HOTSPOT_FLAG_NAME] = {FRAMES, {"JVMFlag::_name", "Flag::_name"}},
    [HOTSPOT_FLAG_ADDRESS] = {FRAMES, {"JVMFlag::_addr", "Flag::_addr"}},

    [HOTSPOT_THREAD_LIST_AT] = {0, {"ThreadsSMRSupport::_java_thread_list"}},
    [HOTSPOT_LIST_LENGTH] = {0, {"ThreadsList::_length"}},
    [HOTSPOT_LIST_THREADS] = {0, {"ThreadsList::_threads"}},
    [HOTSPOT_FIRST_THREAD_AT] = {0, {"Threads::_thread_list"}},
    [HOTSPOT_NEXT_THREAD] = {0, {"JavaThread::_next"}},
    [HOTSPOT_OS_THREAD] = {COUNTERS | FRAMES, {"Thread::_osthread", "JavaThread::_osthread"}},
    [HOTSPOT_THREAD_ID] = {COUNTERS | FRAMES, {"OSThread::_thread_id"}},
    [HOTSPOT_THREAD_OBJECT] = {0, {"JavaThread::_threadObj"}},
    [HOTSPOT_ALLOCATED_BYTES] = {COUNTERS, {"Thread::_allocated_bytes"}},
    [HOTSPOT_TLAB] = {COUNTERS, {"Thread::_tlab"}},
    [HOTSPOT_TLAB_START] = {COUNTERS, {"ThreadLocalAllocBuffer::_start"}},
    [HOTSPOT_TLAB_TOP] = {COUNTERS, {"ThreadLocalAllocBuffer::_top"}},
    [HOTSPOT_TLAB_END] = {COUNTERS, {"ThreadLocalAllocBuffer::_end"}},
    [HOTSPOT_STACK_BASE] = {0, {"Thread::_stack_base", "JavaThread::_stack_base"}},
    [HOTSPOT_STACK_SIZE] = {0, {"Thread::_stack_size", "JavaThread::_stack_size"}},
    [HOTSPOT_MOUNTED_OBJECT] = {0, {"JavaThread::_vthread"}},

    [HOTSPOT_PENDING_MONITOR] = {0,
                                 {"JavaThread::_current_pending_monitor",
                                  "Thread::_current_pending_monitor"}},
    [HOTSPOT_WAITING_MONITOR] = {0,
                                 {"JavaThread::_current_waiting_monitor",
                                  "Thread::_current_waiting_monitor"}},
    [HOTSPOT_OWNER_ID] = {0, {"JavaThread::_monitor_owner_id"}},
    [HOTSPOT_LOCK_STACK] = {0, {"JavaThread::_lock_stack"}},
    [HOTSPOT_LOCK_STACK_TOP] = {0, {"LockStack::_top"}},
    [HOTSPOT_LOCK_STACK_ITEMS] = {0, {"LockStack::_base[0]"}},
    [HOTSPOT_MONITOR_OBJECT] = {0, {"ObjectMonitor::_object"}},
    [HOTSPOT_MONITOR_OWNER] = {0, {"ObjectMonitor::_owner"}},
    [HOTSPOT_MONITOR_STACK_LOCKER] = {0, {"ObjectMonitor::_stack_locker"}},

    [HOTSPOT_HEAP_AT] = {FRAMES, {"Universe::_collectedHeap"}},
    [HOTSPOT_COLLECTIONS] = {FRAMES, {"CollectedHeap::_total_collections"}},
    [HOTSPOT_IS_PAUSED] = {0, {"CollectedHeap::_is_stw_gc_active", "CollectedHeap::_is_gc_active"}},
    [HOTSPOT_OOP_BASE_AT] = {0,
                             {"CompressedOops::_base", "CompressedOops::_narrow_oop._base",
                              "Universe::_narrow_oop._base"}},
    [HOTSPOT_OOP_SHIFT_AT] = {0,
                              {"CompressedOops::_shift", "CompressedOops::_narrow_oop._shift",
                               "Universe::_narrow_oop._shift"}},
    [HOTSPOT_KLASS_BASE_AT] = {0,
                               {"CompressedKlassPointers::_base",
                                "CompressedKlassPointers::_narrow_klass._base",
                                "Universe::_narrow_klass._base"}},
    [HOTSPOT_KLASS_SHIFT_AT] = {0,
                                {"CompressedKlassPointers::_shift",
                                 "CompressedKlassPointers::_narrow_klass._shift",
                                 "Universe::_narrow_klass._shift"}},
    [HOTSPOT_OBJECT_KLASS] = {0, {"oopDesc::_metadata._klass"}},
    [HOTSPOT_HANDLE_SLOT] = {0, {"OopHandle::_obj"}},
    [HOTSPOT_MIRROR_KLASS_OFFSET_AT] = {0, {"java_lang_Class::_klass_offset"}},

    [HOTSPOT_SYMBOL_LENGTH] = {FRAMES, {"Symbol::_length"}},
    [HOTSPOT_SYMBOL_BODY] = {FRAMES, {"Symbol::_body"}},
    [HOTSPOT_KLASS_NAME] = {FRAMES, {"Klass::_name"}},
    [HOTSPOT_KLASS_SUPER] = {0, {"Klass::_super"}},
    [HOTSPOT_KLASS_FIRST_SUBCLASS] = {0, {"Klass::_subklass"}},
    [HOTSPOT_KLASS_NEXT_SIBLING] = {0, {"Klass::_next_sibling"}},
    [HOTSPOT_KLASS_STATE] = {0, {"InstanceKlass::_init_state"}},
    [HOTSPOT_KLASS_LAYOUT] = {0, {"Klass::_layout_helper"}},
    [HOTSPOT_KLASS_POOL] = {0, {"InstanceKlass::_constants"}},
    [HOTSPOT_KLASS_SOURCE] = {0, {"InstanceKlass::_source_file_name_index"}},
    [HOTSPOT_KLASS_FIELDS] = {0, {"InstanceKlass::_fields"}},
    [HOTSPOT_KLASS_FIELD_COUNT] = {0, {"InstanceKlass::_java_fields_count"}},
    [HOTSPOT_KLASS_FIELD_STREAM] = {0, {"InstanceKlass::_fieldinfo_stream"}},
    [HOTSPOT_KLASS_LOADER_DATA] = {0,
                                   {"Klass::_class_loader_data",
                                    "InstanceKlass::_class_loader_data"}},
    [HOTSPOT_LOADER] = {0, {"ClassLoaderData::_class_loader"}},
    [HOTSPOT_LOADER_IS_FOR_ONE_CLASS] = {0,
                                         {"ClassLoaderData::_has_class_mirror_holder",
                                          "ClassLoaderData::_is_anonymous"}},
    [HOTSPOT_METADATA_ARRAY_ITEMS] = {0, {"Array<u1>::_data"}},
    [HOTSPOT_POOL_BYTES] = {FRAMES, {"ConstantPool"}},
    [HOTSPOT_POOL_HOLDER] = {FRAMES, {"ConstantPool::_pool_holder"}},
    [HOTSPOT_POOL_LENGTH] = {FRAMES, {"ConstantPool::_length"}},
    [HOTSPOT_POOL_SOURCE] = {0, {"ConstantPool::_source_file_name_index"}},
    [HOTSPOT_METHOD_BODY] = {FRAMES, {"Method::_constMethod"}},
    [HOTSPOT_BODY_BYTES] = {FRAMES, {"ConstMethod"}},
    [HOTSPOT_BODY_POOL] = {FRAMES, {"ConstMethod::_constants"}},
    [HOTSPOT_BODY_WORDS] = {FRAMES, {"ConstMethod::_constMethod_size"}},
    [HOTSPOT_BODY_FLAGS] = {FRAMES, {"ConstMethod::_flags._flags", "ConstMethod::_flags"}},
    [HOTSPOT_BODY_CODE_SIZE] = {FRAMES, {"ConstMethod::_code_size"}},
    [HOTSPOT_BODY_NAME] = {FRAMES, {"ConstMethod::_name_index"}},

    [HOTSPOT_CODE_HEAP_AT] = {0, {"CodeCache::_heap"}},
    [HOTSPOT_CODE_HEAPS_AT] = {0, {"CodeCache::_heaps"}},
    [HOTSPOT_GROWABLE_LENGTH] = {FRAMES, {"GrowableArrayBase::_len", "GenericGrowableArray::_len"}},
    [HOTSPOT_GROWABLE_ITEMS] = {FRAMES, {"GrowableArray<int>::_data"}},
    [HOTSPOT_CODE_HEAP_MEMORY] = {FRAMES, {"CodeHeap::_memory"}},
    [HOTSPOT_CODE_HEAP_MAP] = {FRAMES, {"CodeHeap::_segmap"}},
    [HOTSPOT_CODE_HEAP_SHIFT] = {FRAMES, {"CodeHeap::_log2_segment_size"}},
    [HOTSPOT_SPACE_START] = {FRAMES, {"VirtualSpace::_low"}},
    [HOTSPOT_SPACE_END] = {FRAMES, {"VirtualSpace::_high_boundary"}},
    [HOTSPOT_BLOCK_BYTES] = {FRAMES, {"HeapBlock"}},
    [HOTSPOT_BLOCK_IS_USED] = {FRAMES, {"HeapBlock::Header::_used"}},
    [HOTSPOT_BLOB_NAME] = {FRAMES, {"CodeBlob::_name"}},
    [HOTSPOT_BLOB_SIZE] = {FRAMES, {"CodeBlob::_size"}},
    [HOTSPOT_BLOB_FRAME_WORDS] = {FRAMES, {"CodeBlob::_frame_size"}},
    [HOTSPOT_BLOB_OOP_MAPS] = {FRAMES, {"CodeBlob::_oop_maps"}},
    [HOTSPOT_BLOB_CODE] = {0, {"CodeBlob::_code_begin"}},
    [HOTSPOT_BLOB_CODE_OFFSET] = {0, {"CodeBlob::_code_offset"}},
    [HOTSPOT_BLOB_DATA_OFFSET] = {FRAMES, {"CodeBlob::_data_offset"}},
    [HOTSPOT_BLOB_MUTABLE] = {0, {"CodeBlob::_mutable_data"}},
    [HOTSPOT_BLOB_MUTABLE_SIZE] = {0, {"CodeBlob::_mutable_data_size"}},
    [HOTSPOT_BLOB_RELOCATION_SIZE] = {0, {"CodeBlob::_relocation_size"}},
    [HOTSPOT_NMETHOD_METHOD] = {FRAMES, {"nmethod::_method", "CompiledMethod::_method"}},
    [HOTSPOT_NMETHOD_ID] = {FRAMES, {"nmethod::_compile_id"}},
    [HOTSPOT_NMETHOD_SWEEP_MARK] = {0, {"nmethod::_stack_traversal_mark"}},
    [HOTSPOT_NMETHOD_STUBS_OFFSET] = {FRAMES, {"nmethod::_stub_offset"}},
    [HOTSPOT_NMETHOD_ORIGINAL_PC] = {FRAMES, {"nmethod::_orig_pc_offset"}},
    [HOTSPOT_NMETHOD_DEOPT] = {0, {"CompiledMethod::_deopt_handler_begin"}},
    [HOTSPOT_NMETHOD_DEOPT_OFFSET] = {0,
                                      {"nmethod::_deopt_handler_offset",
                                       "nmethod::_deoptimize_offset"}},
    [HOTSPOT_NMETHOD_HANDLE_DEOPT] = {0, {"CompiledMethod::_deopt_mh_handler_begin"}},
    [HOTSPOT_NMETHOD_HANDLE_DEOPT_OFFSET] = {0,
                                             {"nmethod::_deopt_mh_handler_offset",
                                              "nmethod::_deoptimize_mh_offset"}},
    [HOTSPOT_NMETHOD_IMMUTABLE] = {0, {"nmethod::_immutable_data"}},
    [HOTSPOT_NMETHOD_IMMUTABLE_SIZE] = {0, {"nmethod::_immutable_data_size"}},
    [HOTSPOT_NMETHOD_METADATA_OFFSET] = {0, {"nmethod::_metadata_offset"}},
    [HOTSPOT_NMETHOD_SCOPES] = {0, {"CompiledMethod::_scopes_data_begin"}},
    [HOTSPOT_NMETHOD_SCOPES_OFFSET] = {0, {"nmethod::_scopes_data_offset"}},
    [HOTSPOT_NMETHOD_POINTS_OFFSET] = {FRAMES, {"nmethod::_scopes_pcs_offset"}},
    [HOTSPOT_NMETHOD_DEPENDENCIES_OFFSET] = {0, {"nmethod::_dependencies_offset"}},
    [HOTSPOT_POINT_BYTES] = {FRAMES, {"PcDesc"}},
    [HOTSPOT_POINT_PC] = {FRAMES, {"PcDesc::_pc_offset"}},
    [HOTSPOT_POINT_SCOPE] = {FRAMES, {"PcDesc::_scope_decode_offset"}},

    [HOTSPOT_CALL_STUB_RETURN_AT] = {FRAMES, {"StubRoutines::_call_stub_return_address"}},
    [HOTSPOT_INTERPRETER_AT] = {FRAMES, {"AbstractInterpreter::_code"}},
    [HOTSPOT_QUEUE_START] = {FRAMES, {"StubQueue::_stub_buffer"}},
    [HOTSPOT_QUEUE_USED] = {FRAMES, {"StubQueue::_queue_end"}},
    [HOTSPOT_CODELET_BYTES] = {FRAMES, {"InterpreterCodelet"}},
    [HOTSPOT_CODELET_SIZE] = {FRAMES, {"InterpreterCodelet::_size"}},
    [HOTSPOT_CODELET_DESCRIPTION] = {FRAMES, {"InterpreterCodelet::_description"}},
};

/** The tables' own layout is exported too. All but the first two are places in an entry. */
struct table {
    uint64_t start, stride;
    uint64_t type_name, field_name, is_static, number, address;
    bool has_fields; /* or else sizes */
};

static uint64_t read_export(struct remote *remote, const struct loaded_module *module,
                            const char *name)
{
    struct image_symbol symbol;
    bool found = image_find_symbol(module->module->image, name, &symbol);
    return remote_word(remote, found ? module->bias + symbol.address : 0);
}

static bool is_sound(const struct table *table)
{
    return table->stride >= sizeof(uint64_t) && table->stride <= REMOTE_BLOCK_BYTES &&
           MAX(MAX(table->type_name, table->field_name), MAX(table->number, table->address)) <=
               table->stride - sizeof(uint64_t);
}

static enum hotspot_field field_called(const char *name)
{
    for (int field = 0; field < HOTSPOT_FIELD_COUNT; field++) {
        for (size_t i = 0; i < MAX_ALIASES && wanted[field].names[i]; i++) {
            if (strcmp(name, wanted[field].names[i]) == 0)
                return field;
        }
    }
    return HOTSPOT_FIELD_COUNT;
}

static void take_entries(struct hotspot_vm *vm, const struct table *table)
{
    struct remote *remote = vm->remote;
    for (size_t i = 0; i < MAX_ENTRIES; i++) {
        uint64_t entry = table->start + i * table->stride;
        uint64_t type_name = remote_word(remote, entry + table->type_name);
        if (!type_name)
            return;
        char type[NAME_BYTES], member[NAME_BYTES] = "", name[2 * NAME_BYTES + 2];
        if (!remote_string(remote, type_name, type, sizeof(type)))
            continue;
        if (table->has_fields)
            remote_string(remote, remote_word(remote, entry + table->field_name), member,
                          sizeof(member));
        snprintf(name, sizeof(name), "%s%s%s", type, table->has_fields ? "::" : "", member);
        enum hotspot_field field = field_called(name);
        if (field == HOTSPOT_FIELD_COUNT)
            continue;
        uint64_t number = remote_word(remote, entry + table->number);
        if (table->has_fields && remote_int32(remote, entry + table->is_static))
            vm->fields[field] = remote_word(remote, entry + table->address);
        else if (number < MAX_OFFSET && (table->has_fields || number))
            vm->fields[field] = number;
    }
}

struct error *hotspot_layout_read(struct hotspot_vm *vm, const struct loaded_module *module,
                                  enum hotspot_use use)
{
    struct remote *remote = vm->remote;
    remote->failed = false;
    struct table fields = {
        .start = read_export(remote, module, HOTSPOT_TABLE_SYMBOL),
        .stride = read_export(remote, module, "gHotSpotVMStructEntryArrayStride"),
        .type_name = read_export(remote, module, "gHotSpotVMStructEntryTypeNameOffset"),
        .field_name = read_export(remote, module, "gHotSpotVMStructEntryFieldNameOffset"),
        .is_static = read_export(remote, module, "gHotSpotVMStructEntryIsStaticOffset"),
        .number = read_export(remote, module, "gHotSpotVMStructEntryOffsetOffset"),
        .address = read_export(remote, module, "gHotSpotVMStructEntryAddressOffset"),
        .has_fields = true,
    };
    struct table types = {
        .start = read_export(remote, module, "gHotSpotVMTypes"),
        .stride = read_export(remote, module, "gHotSpotVMTypeEntryArrayStride"),
        .type_name = read_export(remote, module, "gHotSpotVMTypeEntryTypeNameOffset"),
        .number = read_export(remote, module, "gHotSpotVMTypeEntrySizeOffset"),
    };
    if (remote->failed || !is_sound(&fields) || !is_sound(&types))
        return error_new(ERROR_FAILURE, "HotSpot's table of fields is damaged, or not set up yet");

    for (int field = 0; field < HOTSPOT_FIELD_COUNT; field++)
        vm->fields[field] = HOTSPOT_ABSENT;
    take_entries(vm, &fields);
    take_entries(vm, &types);
    for (int field = 0; field < HOTSPOT_FIELD_COUNT; field++) {
        if (wanted[field].uses & use && !hotspot_has(vm, field))
            return error_new(ERROR_FAILURE, "this HotSpot does not describe %s",
                             wanted[field].names[0]);
    }
    return NULL;
}

int hotspot_version(const struct hotspot_vm *vm)
{
    /* Until Java 9 the virtual machine had numbers of its own: 24 for Java 7, and 25 for 8. */
    enum {
        OLD_NUMBERING_LEAD = 17
    };
    int major = hotspot_short(vm, 0, HOTSPOT_MAJOR_VERSION_AT);
    return hotspot_has(vm, HOTSPOT_SECURITY_VERSION_AT) ? major : major - OLD_NUMBERING_LEAD;
}

bool hotspot_flag(const struct hotspot_vm *vm, const char *name)
{
    uint64_t flags = hotspot_word(vm, 0, HOTSPOT_FLAGS_AT);
    uint64_t count = MIN(hotspot_word(vm, 0, HOTSPOT_FLAG_COUNT_AT), MAX_ENTRIES);
    for (uint64_t i = 0; i < count; i++) {
        uint64_t flag = flags + i * vm->fields[HOTSPOT_FLAG_BYTES];
        char found[NAME_BYTES];
        remote_string(vm->remote, hotspot_word(vm, flag, HOTSPOT_FLAG_NAME), found, sizeof(found));
        if (strcmp(found, name) == 0)
            return remote_unsigned(vm->remote, hotspot_word(vm, flag, HOTSPOT_FLAG_ADDRESS), 1);
    }
    return false;
}
