#include "runtime/dotnet/contract.h"

#include <jansson.h>
#include <stdbool.h>

#define THREAD_CONTRACT_VERSION 1
#define MAX_OFFSET 65536

/** A number that may be wrapped in arrays, as in [8, "pointer"] and [[3], "pointer"]. */
static bool read_number(const json_t *value, uint64_t *number_ret)
{
    while (json_is_array(value))
        value = json_array_get(value, 0);
    *number_ret = (uint64_t)json_integer_value(value);
    return json_is_integer(value) && *number_ret < MAX_OFFSET;
}

static struct error *read_field(const json_t *types, const char *type, const char *field,
                                uint64_t *offset_ret)
{
    if (!read_number(json_object_get(json_object_get(types, type), field), offset_ret))
        return error_new(ERROR_FAILURE, "this .NET does not describe %s.%s", type, field);
    return NULL;
}

static struct error *read_context(const json_t *types, uint64_t *offset_ret)
{
    uint64_t outer, inner = 0, pointer, limit;
    TRY(read_field(types, "RuntimeThreadLocals", "AllocContext", &outer));
    /* .NET 10 wraps the collector's context in one of its own. */
    if (json_object_get(types, "EEAllocContext"))
        TRY(read_field(types, "EEAllocContext", "GCAllocationContext", &inner));
    TRY(read_field(types, "GCAllocContext", "Pointer", &pointer));
    TRY(read_field(types, "GCAllocContext", "Limit", &limit));
    if (pointer != 0 || limit != sizeof(uint64_t))
        return error_new(ERROR_FAILURE, "this .NET has an unknown allocation context");
    *offset_ret = outer + inner;
    return NULL;
}

static struct error *load(const char *text, size_t size, json_t **root_ret)
{
    *root_ret = json_loadb(text, size, JSON_DISABLE_EOF_CHECK, NULL);
    if (!*root_ret)
        return error_new(ERROR_FAILURE, "the description of .NET's layout is damaged");
    return NULL;
}

struct error *dotnet_contract_parse(const char *text, size_t size,
                                    struct dotnet_contract *contract_ret)
{
    json_auto_t *root = NULL;
    TRY(load(text, size, &root));
    uint64_t version;
    if (!read_number(json_object_get(json_object_get(root, "contracts"), "Thread"), &version) ||
        version != THREAD_CONTRACT_VERSION)
        return error_new(ERROR_FAILURE, "this .NET keeps its threads in an unknown way");
    if (!read_number(json_object_get(json_object_get(root, "globals"), "ThreadStore"),
                     &contract_ret->store_index))
        return error_new(ERROR_FAILURE, "this .NET does not describe its ThreadStore");

    const json_t *types = json_object_get(root, "types");
    TRY(read_field(types, "ThreadStore", "FirstThreadLink", &contract_ret->first_link));
    TRY(read_field(types, "Thread", "LinkNext", &contract_ret->next_link));
    TRY(read_field(types, "Thread", "OSId", &contract_ret->os_id));
    TRY(read_field(types, "Thread", "RuntimeThreadLocals", &contract_ret->locals));
    return read_context(types, &contract_ret->context);
}

struct error *dotnet_contract_find(const char *text, size_t size, const struct dotnet_field *fields,
                                   size_t count)
{
    json_auto_t *root = NULL;
    TRY(load(text, size, &root));
    const json_t *types = json_object_get(root, "types");
    for (const struct dotnet_field *field = fields; field < fields + count; field++) {
        uint64_t offset;
        if (read_number(json_object_get(json_object_get(types, field->type), field->name), &offset))
            *field->offset = offset;
    }
    return NULL;
}
