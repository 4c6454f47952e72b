#include "runtime/hotspot/layout.h"

#define MAX_ENTRIES 8192
#define MAX_ENTRY_BYTES 256
#define MAX_OFFSET 65536
#define NAME_BYTES 32
#define NOT_FOUND UINT64_MAX

static const struct {
    const char *type, *name;
    enum hotspot_field field;
} wanted[] = {
    {"ThreadsSMRSupport", "_java_thread_list", HOTSPOT_THREAD_LIST},
    {"ThreadsList", "_length", HOTSPOT_LIST_LENGTH},
    {"ThreadsList", "_threads", HOTSPOT_LIST_THREADS},
    {"JavaThread", "_osthread", HOTSPOT_OS_THREAD},
    {"Thread", "_osthread", HOTSPOT_OS_THREAD},
    {"OSThread", "_thread_id", HOTSPOT_THREAD_ID},
    {"Thread", "_allocated_bytes", HOTSPOT_ALLOCATED_BYTES},
    {"Thread", "_tlab", HOTSPOT_TLAB},
    {"ThreadLocalAllocBuffer", "_start", HOTSPOT_TLAB_START},
    {"ThreadLocalAllocBuffer", "_top", HOTSPOT_TLAB_TOP},
    {"ThreadLocalAllocBuffer", "_end", HOTSPOT_TLAB_END},
};

/** The table's own layout is exported too. */
struct table {
    uint64_t start, stride;
    uint64_t type_name, field_name, offset, address; /* where these are in an entry */
};

static bool read_export(struct process *process, const struct loaded_module *module,
                        const char *name, uint64_t *value_ret)
{
    struct image_symbol symbol;
    return image_find_symbol(module->module->image, name, &symbol) &&
           process_read(process, module->bias + symbol.address, value_ret, sizeof(*value_ret));
}

static bool read_table(struct process *process, const struct loaded_module *module,
                       struct table *table)
{
    return read_export(process, module, HOTSPOT_TABLE_SYMBOL, &table->start) &&
           read_export(process, module, "gHotSpotVMStructEntryArrayStride", &table->stride) &&
           read_export(process, module, "gHotSpotVMStructEntryTypeNameOffset", &table->type_name) &&
           read_export(process, module, "gHotSpotVMStructEntryFieldNameOffset",
                       &table->field_name) &&
           read_export(process, module, "gHotSpotVMStructEntryOffsetOffset", &table->offset) &&
           read_export(process, module, "gHotSpotVMStructEntryAddressOffset", &table->address) &&
           table->stride >= sizeof(uint64_t) && table->stride <= MAX_ENTRY_BYTES &&
           MAX(MAX(table->type_name, table->field_name), MAX(table->offset, table->address)) <=
               table->stride - sizeof(uint64_t);
}

static uint64_t word_at(const unsigned char *entry, uint64_t offset)
{
    uint64_t word;
    memcpy(&word, entry + offset, sizeof(word));
    return word;
}

static void take_entry(struct process *process, const struct table *table,
                       const unsigned char *entry, uint64_t *fields)
{
    char type[NAME_BYTES] = "", name[NAME_BYTES] = "";
    process_read_some(process, word_at(entry, table->type_name), type, sizeof(type) - 1);
    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        if (strcmp(type, wanted[i].type) != 0)
            continue;
        if (!name[0])
            process_read_some(process, word_at(entry, table->field_name), name, sizeof(name) - 1);
        if (strcmp(name, wanted[i].name) != 0)
            continue;
        if (wanted[i].field == HOTSPOT_THREAD_LIST)
            fields[wanted[i].field] = word_at(entry, table->address);
        else if (word_at(entry, table->offset) < MAX_OFFSET)
            fields[wanted[i].field] = word_at(entry, table->offset);
    }
}

struct error *hotspot_layout_read(struct process *process, const struct loaded_module *module,
                                  uint64_t fields[static HOTSPOT_FIELD_COUNT])
{
    struct table table;
    if (!read_table(process, module, &table))
        return error_new(ERROR_FAILURE, "HotSpot's table of fields is damaged, or not set up yet");
    AUTO_FREE unsigned char *entries = mem_alloc(MAX_ENTRIES, table.stride);
    size_t size = process_read_some(process, table.start, entries, MAX_ENTRIES * table.stride);

    for (int field = 0; field < HOTSPOT_FIELD_COUNT; field++)
        fields[field] = NOT_FOUND;
    for (size_t at = 0; at + table.stride <= size && word_at(entries + at, table.type_name);
         at += table.stride)
        take_entry(process, &table, entries + at, fields);

    for (size_t i = 0; i < ARRAY_SIZE(wanted); i++) {
        if (fields[wanted[i].field] == NOT_FOUND)
            return error_new(ERROR_FAILURE, "this HotSpot does not describe %s::%s", wanted[i].type,
                             wanted[i].name);
    }
    return NULL;
}
