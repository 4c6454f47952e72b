#include "runtime/hotspot/methods.h"

#include "util/hash.h"
#include "util/text.h"

#define SIGHTINGS_TO_LAST 4
#define HAS_LINE_TABLE 0x1
#define MAX_LINE_TABLE_BYTES (256 * KIB)

enum {
    FIRST_BRANCH = 0x99,
    LAST_BRANCH = 0xa7,
    FIRST_INVOKE = 0xb6,
    LAST_INVOKE = 0xb9,
};

static bool read_method(const struct hotspot_methods *methods, uint64_t address,
                        struct hotspot_method *method_ret)
{
    const struct hotspot_vm *vm = methods->vm;
    vm->remote->failed = false;
    uint64_t body = hotspot_word(vm, address, HOTSPOT_METHOD_BODY);
    uint64_t pool = hotspot_word(vm, body, HOTSPOT_BODY_POOL);
    uint64_t klass = hotspot_word(vm, pool, HOTSPOT_POOL_HOLDER);
    uint16_t bytecode_size = hotspot_short(vm, body, HOTSPOT_BODY_CODE_SIZE);
    uint64_t size = (uint32_t)hotspot_int(vm, body, HOTSPOT_BODY_WORDS) * sizeof(uint64_t);
    uint64_t lines_offset = vm->fields[HOTSPOT_BODY_BYTES] + bytecode_size;
    bool has_lines = hotspot_short(vm, body, HOTSPOT_BODY_FLAGS) & HAS_LINE_TABLE;
    if (vm->remote->failed || size < lines_offset)
        return false;

    AUTO_FREE char *class_name = hotspot_class_name(vm, klass);
    AUTO_FREE char *name = hotspot_pool_text(vm, pool, hotspot_short(vm, body, HOTSPOT_BODY_NAME));
    AUTO_FREE char *file = hotspot_pool_text(vm, pool,
                                             hotspot_has(vm, HOTSPOT_POOL_SOURCE)
                                                 ? hotspot_short(vm, pool, HOTSPOT_POOL_SOURCE)
                                                 : hotspot_short(vm, klass, HOTSPOT_KLASS_SOURCE));
    if (!class_name || !name)
        return false;
    AUTO_FREE char *function = mem_printf("%s.%s", class_name, name);
    *method_ret = (struct hotspot_method){
        .address = address,
        .klass = klass,
        .bytecode = body + vm->fields[HOTSPOT_BODY_BYTES],
        .bytecode_size = bytecode_size,
        .line_table_size = has_lines ? MIN(size - lines_offset, MAX_LINE_TABLE_BYTES) : 0,
        .function = catalog_intern(methods->names->catalog, function),
        .file = catalog_intern(methods->names->catalog, file),
        .last_location = PROFILE_NONE,
    };
    return true;
}

static bool is_of_the_platform(const char *function)
{
    static const char *const packages[] = {"java.", "javax.", "jdk.", "sun.", "com.sun.", NULL};
    return text_starts_with_any(function, packages);
}

static bool has_built_in_loader(const struct hotspot_methods *methods, uint64_t loader_data,
                                const char *function)
{
    const struct hotspot_vm *vm = methods->vm;
    /* The boot loader is null, but so may be one in a record that has been freed. */
    if (!hotspot_word(vm, loader_data, HOTSPOT_LOADER))
        return !vm->remote->failed && is_of_the_platform(function);
    /* Java 8 has neither the field nor the handle. */
    bool is_handle = hotspot_has(vm, HOTSPOT_LOADER_IS_FOR_ONE_CLASS);
    uint64_t loader = hotspot_heap_root(methods->heap, loader_data, HOTSPOT_LOADER, is_handle);
    AUTO_FREE char *name = hotspot_class_name(vm, hotspot_heap_class(methods->heap, loader));
    return name && (text_starts_with(name, "jdk.internal.loader.ClassLoaders$") ||
                    text_starts_with(name, "sun.misc.Launcher$"));
}

bool hotspot_method_is_permanent(const struct hotspot_methods *methods,
                                 struct hotspot_method *method)
{
    const struct hotspot_vm *vm = methods->vm;
    if (method->is_permanent)
        return true;
    vm->remote->failed = false;
    uint64_t data = hotspot_word(vm, method->klass, HOTSPOT_KLASS_LOADER_DATA);
    /* A hidden class can go before its loader does, but a lambda's is held by its call site. */
    bool goes_alone = hotspot_has(vm, HOTSPOT_LOADER_IS_FOR_ONE_CLASS) &&
                      hotspot_read(vm, data, HOTSPOT_LOADER_IS_FOR_ONE_CLASS, 1) &&
                      !strstr(method->function, "$$Lambda");
    method->is_permanent = !goes_alone && has_built_in_loader(methods, data, method->function);
    return method->is_permanent;
}

/** Read what is at @address now into its place @slot in the cache. */
static bool refresh(const struct hotspot_methods *methods, uint64_t address,
                    struct hotspot_method *slot)
{
    struct hotspot_history *history = methods->history;
    struct hotspot_method method;
    uint64_t epoch = history->epoch;
    if (!read_method(methods, address, &method))
        return false;
    method.was_alive = hotspot_history_is_quiet(history);
    method.epoch = epoch;
    method.since_ns = method.was_alive ? history->snapshot_ns : history->now_ns;
    if (slot->address == address) {
        bool is_same = slot->function == method.function && slot->bytecode == method.bytecode;
        history->has_seen_reuse |= !is_same;
        /*
         * It takes two collections for another to come between two methods of one name, or one if
         * the first may have been freed already. Beyond that, a method must have been met again
         * often, and no address at all seen to be reused.
         */
        method.survived = is_same ? slot->survived + (history->epoch != slot->epoch) : 0;
        bool is_lasting = !history->has_seen_reuse && method.survived > SIGHTINGS_TO_LAST;
        if (is_same && (is_lasting || history->epoch - slot->epoch < (slot->was_alive ? 2U : 1U)))
            method.since_ns = MIN(method.since_ns, slot->since_ns);
        method.is_permanent = is_same && slot->is_permanent;
    }
    *slot = method;
    return true;
}

struct hotspot_method *hotspot_method_at(struct hotspot_methods *methods, uint64_t address)
{
    struct hotspot_history *history = methods->history;
    struct hotspot_method *slot = &methods->cached[hash_mix(0, address) % HOTSPOT_CACHED_METHODS];
    bool is_current = slot->address == address && slot->epoch == history->epoch &&
                      (slot->was_alive || slot->is_permanent);
    if (!address || address % sizeof(uint64_t) || (!is_current && !refresh(methods, address, slot)))
        return NULL;
    bool was_there = slot->since_ns <= history->snapshot_ns || hotspot_history_was_quiet(history) ||
                     hotspot_method_is_permanent(methods, slot) ||
                     hotspot_history_is_quiet(history);
    return was_there ? slot : NULL;
}

struct profile_frame hotspot_method_call(const struct hotspot_methods *methods,
                                         const struct hotspot_method *method, uint32_t bci)
{
    struct profile_frame call = {method->function, method->file, .line = PROFILE_UNKNOWN};
    if (bci >= method->bytecode_size || !method->line_table_size)
        return call;
    AUTO_FREE void *table =
        remote_copy(methods->vm->remote, method->bytecode + method->bytecode_size,
                    method->line_table_size, MAX_LINE_TABLE_BYTES);
    if (table) {
        struct hotspot_stream lines =
            hotspot_stream_of(methods->vm, table, method->line_table_size);
        call.line = hotspot_stream_line(&lines, bci);
    }
    return call;
}

uint32_t hotspot_method_location(const struct hotspot_methods *methods,
                                 struct hotspot_method *method, uint32_t bci)
{
    if (method->last_location == PROFILE_NONE || method->last_bci != bci) {
        struct profile_frame call = hotspot_method_call(methods, method, bci);
        method->last_location = frame_names_add(methods->names, PROFILE_NONE, &call, 1);
        method->last_bci = bci;
    }
    return method->last_location;
}

/* It only decides on a note, so it may take an operand for an instruction now and then. */
bool hotspot_method_makes_calls(const struct hotspot_methods *methods,
                                const struct hotspot_method *method, uint32_t bci)
{
    size_t start = 0, end = method->bytecode_size;
    AUTO_FREE uint8_t *code = remote_copy(methods->vm->remote, method->bytecode, end, UINT16_MAX);
    if (!code)
        return false;
    if (bci + (size_t)2 < end && code[bci] >= FIRST_BRANCH && code[bci] <= LAST_BRANCH) {
        int back = -(int16_t)(code[bci + 1] << 8 | code[bci + 2]);
        if (back > 0 && (uint32_t)back <= bci) {
            start = bci - back;
            end = bci;
        }
    }
    for (size_t at = start; at < end; at++) {
        bool ends_short_jump = at && code[at - 1] == UINT8_MAX;
        if (code[at] >= FIRST_INVOKE && code[at] <= LAST_INVOKE && !ends_short_jump)
            return true;
    }
    return false;
}
